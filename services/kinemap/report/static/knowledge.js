// Draws the page on a knowledge base.
"use strict";

const VAGUENESS_ROWS = 16; // as tall as the figure beside it

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const clouds = data.terms.map((token, number) => {
  const members = data.clouds[number];
  return {
    number,
    token,
    members,
    xy: [0, 1].map((axis) => mean(members.map((xy) => xy[axis]))),
    colour: colour("ink"),
  };
});
nameApart(data.terms);
const chosenCloud = new Remembered("cloud", -1, drawClouds);
const cloudPlot = new Plot("clouds", data.clouds.flat(), null, (number) => chosenCloud.set(number, { step: true }), [
  { mark: "●", colour: colour("first"), text: "a term, with its point in each model" },
]);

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
  const singled = chosen.map((cloud) => ({ ...cloud, colour: colour("second"), required: true }));
  return cloudPlot.draw(traces, [...singled, ...rest], chosen[0]?.xy);
}

function follow({ token }) {
  chosenCloud.set(clouds.find((cloud) => cloud.token === token).number, { step: true });
  reveal(document.getElementById("clouds"));
}

const standingCell = (word) => element("span", { className: `standing ${word.replace(" ", "-")}` }, word);
showTable("statements", data.statements, { standing: { cell: standingCell } });
if (data.vagueness.rows.length)
  showTable(
    "vagueness",
    data.vagueness,
    { term: tokenColumn("term", follow), vagueness: DECIMAL },
    { pageRows: VAGUENESS_ROWS },
  );
whenDrawn(chosenCloud.restore());
