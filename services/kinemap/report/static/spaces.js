// The four figures of two spaces, and the panel on the chosen token.
"use strict";

const MOST_LINKS = 6;
const LIKELY = 0.5; // a less confident link is listed, but drawn only if it is the first
const CROWDED = 60; // points, beyond which markers are small and pale
const SYMBOLS = ["circle", "diamond"];
const MARKS = ["●", "◆"];
const RING = 18; // the diameter of the mark on the chosen token

// Every token that the page names has a point. Only the frequent ones are drawn while nothing is chosen.
const { kinds, figures } = data.spaces;
const points = kinds.flatMap(({ name, tokens, frequent, near }, side) =>
  tokens.map((token, rank) => ({ kind: name, token, side, rank, isFrequent: rank < frequent, near: near[rank] })),
);
const pointsByKind = new Map(kinds.map(({ name }) => [name, new Map()]));
points.forEach((point, number) => pointsByKind.get(point.kind).set(point.token, Object.assign(point, { number })));

nameApart(points.map(({ token }) => token));
const pointOf = (kind, token) => pointsByKind.get(kind).get(token);
const sideColour = (side) => colour(side ? "second" : "first");

/** For each kind, the point's nearest ones with their cosines. */
const neighboursOf = ({ near }) =>
  (near ?? []).map((list, side) =>
    list.map(([rank, cosine]) => [points[side * kinds[0].tokens.length + rank], cosine]),
  );

/**
 * `linksOf(point)` gives what the dictionary says of a token: a heading, and links that each have `parts` (texts and
 * points) to list, a `confidence` and the `ends` to join it to. Two ends make a triangle. Returns the finder.
 */
function showSpaces(linksOf, what) {
  const panel = document.getElementById("chosen");
  const finder = new Finder("token", points, { what, draw, heir: () => panel.querySelector("h4") ?? panel });
  const views = Object.entries(figures).map(([name, { xy, variance }]) => ({
    plot: new Plot(`space-${name}`, xy.flat(), variance, (number) => finder.choose(points[number]), keyOf(xy)),
    position: ({ side, rank }) => xy[side][rank],
  }));

  function draw(point) {
    const { heading, links } = point ? linksOf(point) : { links: [] };
    panel.replaceChildren(...(point ? description(point, heading, links, (other) => finder.choose(other)) : hint()));
    const drawn = links.slice(0, MOST_LINKS).filter((one, i) => i === 0 || one.confidence >= LIKELY);
    return Promise.all(views.map((view) => drawSpace(view, point, drawn)));
  }
  return finder;
}

const keyOf = (xy) =>
  kinds.flatMap(({ name }, side) =>
    xy[side].length ? { mark: MARKS[side], colour: sideColour(side), text: name } : [],
  );

function drawSpace({ plot, position }, chosen, links) {
  const colours = kinds.map((_, side) => sideColour(side));
  const here = (some) =>
    some.filter((point) => point && position(point)).map((p) => ({ ...p, xy: position(p), colour: colours[p.side] }));
  const background = here(points.filter((point) => point.isFrequent)).sort((a, b) => a.rank - b.rank);
  const related = chosen && [
    chosen,
    ...links.flatMap((one) => one.ends),
    ...neighboursOf(chosen)
      .flat()
      .map(([p]) => p),
  ];
  const singled = here([...new Set(related ?? [])]);
  const crowded = background.length > CROWDED;
  const [size, opacity] = [crowded ? 5 : 8, chosen ? 0.22 : crowded ? 0.3 : 0.9];
  const bySide = (some, style) =>
    kinds.map(({ name }, side) =>
      markers(
        some.filter((point) => point.side === side),
        { color: colours[side], symbol: SYMBOLS[side], ...style },
        name,
      ),
    );
  const shapes = links.map(({ ends }) => here([chosen, ...ends])).filter((all, i) => all.length > links[i].ends.length);
  const traces = [
    ...bySide(background, { size, opacity }),
    ...linkTraces(shapes.map((corners) => corners.map((corner) => corner.xy))),
    ...bySide(singled, { size: 9 }),
    markers(here([chosen]), { symbol: "circle-open", size: RING, color: colour("ink"), line: { width: 1.5 } }),
  ];
  if (!chosen)
    return plot.draw(
      traces,
      background.map((p) => ({ ...p, isPale: crowded, symbol: SYMBOLS[p.side] })),
    );
  const others = crowded ? [] : background.filter((point) => !related.includes(points[point.number]));
  const labelled = [
    ...singled.map((point) => ({ ...point, required: true, ...(point.number === chosen.number && { radius: 11 }) })),
    ...others.map((point) => ({ ...point, colour: colour("arrow") })),
  ];
  return plot.draw(traces, labelled, position(chosen));
}

/** Lines and triangles, with a cross at the midpoint of each triangle's base. */
function linkTraces(shapes) {
  const triangles = shapes.filter((corners) => corners.length === 3);
  const midpoints = triangles.map(([, a, b]) => [[(a[0] + b[0]) / 2, (a[1] + b[1]) / 2]]);
  const line = { color: colour("muted"), width: 1 };
  const filled = { line, fill: "toself", fillcolor: colour("wash"), name: "triangle" };
  const lines = shapes.filter((corners) => corners.length === 2);
  return [
    paths(lines, { line }),
    ...triangles.map((corners) => paths([[...corners, corners[0]]], filled)), // in one trace, overlaps would cancel
    paths(midpoints, { mode: "markers", marker: { symbol: "x-thin", size: 6, line: { ...line, width: 1.5 } } }),
  ];
}

const hint = () => [element("p", { className: "absent" }, "Click a point or its label, or type a name.")];

function description(point, heading, links, choose) {
  const shown = (part) => (typeof part === "string" ? part : link(part.token, () => choose(part)));
  const entry = (parts, value) => element("li", {}, element("span", {}, ...parts.map(shown)), value);
  const list = (title, unit, entries) => [
    element("h5", {}, title, element("span", {}, unit)),
    element("ul", {}, ...entries),
  ];
  const entries = links.slice(0, MOST_LINKS).map(({ parts, confidence }) => entry(parts, confidenceMark(confidence)));
  if (links.length > MOST_LINKS)
    entries.push(element("li", {}, absent(`and ${whole(links.length - MOST_LINKS)} more`)));
  const neighbours = neighboursOf(point).flatMap((near, side) =>
    list(
      `Nearest ${kinds[side].name}s`,
      "similarity",
      near.map(([other, cosine]) => entry([other], element("span", { className: "number" }, decimal(cosine)))),
    ),
  );
  const unlisted = point.near
    ? "It has no vector to compare, so it has no neighbours."
    : "This page does not hold its neighbours; the command kinemap nearest gives them.";
  return [
    element("p", { className: "kind" }, point.kind),
    element("h4", { style: `color: ${sideColour(point.side)}`, tabIndex: -1 }, ...breakable(point.token)),
    ...(links.length ? list(heading, "confidence", entries) : []),
    ...(neighbours.length ? neighbours : [element("p", { className: "absent" }, unlisted)]),
  ];
}
