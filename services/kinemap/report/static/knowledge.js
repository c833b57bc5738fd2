// Draws the page on a knowledge base.
"use strict";

const VAGUENESS_ROWS = 16; // as tall as the figure beside it

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const clouds = data.vagueness.rows.map(([token], number) => {
  const members = data.clouds[number];
  return {
    number,
    token,
    members,
    xy: [0, 1].map((axis) => mean(members.map((xy) => xy[axis]))),
    colour: colour("ink"),
  };
});
const cloudPlot = new Plot("clouds", data.clouds.flat(), null, drawClouds);

/** Each model's point, on a spoke from the cloud's centre. */
function cloudTraces(some, color, opacity) {
  const members = some.flatMap((cloud) => cloud.members.map((xy) => ({ ...cloud, xy })));
  const spokes = some.flatMap((cloud) => cloud.members.map((xy) => [cloud.xy, xy]));
  return [
    paths(spokes, { line: { color, width: 1 }, opacity: opacity / 2 }),
    markers(members, { color, size: 4, opacity }),
    markers(some, { color, size: 8 }),
  ];
}

function drawClouds(number) {
  const chosen = clouds.filter((cloud) => cloud.number === number);
  const rest = clouds.filter((cloud) => cloud.number !== number);
  const traces = [...cloudTraces(rest, colour("first"), 0.45), ...cloudTraces(chosen, colour("second"), 1)];
  return cloudPlot.draw(traces, [...chosen.map((cloud) => ({ ...cloud, colour: colour("second") })), ...rest]);
}

function termCell(term) {
  const { number } = clouds.find((cloud) => cloud.token === term);
  return element("button", { className: "link", onclick: () => drawClouds(number) }, term);
}

const standingCell = (word) => element("span", { className: `standing ${word.replace(" ", "-")}` }, word);
showTable("statements", data.statements, { standing: standingCell });
showTable("vagueness", data.vagueness, { term: termCell, vagueness: decimal }, VAGUENESS_ROWS);
whenDrawn(drawClouds(null));
