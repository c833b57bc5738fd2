// The four figures of two spaces, and the panel on the chosen token.
"use strict";

const MOST_LINKS = 6;
const LIKELY = 0.5; // a less confident link is listed, but drawn only if it is the first
const CROWDED = 60; // points, beyond which markers are small and pale
const RING = 18; // the diameter of the mark on the chosen token

const { kinds, points, figures } = data.spaces;
const numbers = new Map(kinds.map(({ name }) => [name, new Map()]));
points.forEach(({ kind, token }, number) => numbers.get(kind).set(token, number));

/** A token's point, or undefined if it is not drawn. */
const pointOf = (kind, token) => numbers.get(kind).get(token);
const kindColour = (kind) => colour(kind === kinds[0].name ? "first" : "second");

/**
 * `linksOf(point)` gives what the dictionary says of a token: a heading, and links that each have a `text`, a
 * `confidence` and the `ends` to join it to. Two ends make a triangle.
 */
function showSpaces(linksOf) {
  const views = Object.entries(figures).map(([name, { first, xy, variance }]) => ({
    plot: new Plot(`space-${name}`, xy, variance, choose),
    placed: new Map(xy.map((position, i) => [first + i, placedPoint(first + i, position)])),
  }));
  const input = picker("token", new Map(points.map(({ kind, token }, i) => [`${token} (${kind})`, i])), choose);

  function choose(number) {
    const point = points[number];
    const { heading, links } = point ? linksOf(point) : { links: [] };
    input.value = point ? `${point.token} (${point.kind})` : "";
    document.getElementById("chosen").replaceChildren(...(point ? panel(point, heading, links, choose) : hint()));
    const drawn = links.slice(0, MOST_LINKS).filter((link, i) => i === 0 || link.confidence >= LIKELY);
    return Promise.all(views.map((view) => drawSpace(view, number, drawn)));
  }
  return choose(null);
}

function placedPoint(number, xy) {
  const { kind, token } = points[number];
  return {
    number,
    xy,
    kind,
    token,
    colour: kindColour(kind),
    rank: number - (kind === kinds[0].name ? 0 : kinds[0].drawn),
  };
}

function drawSpace({ plot, placed }, number, links) {
  const all = [...placed.values()];
  const here = (wanted) => wanted.map((one) => placed.get(one)).filter(Boolean);
  const near = Object.values(points[number]?.near ?? {}).flatMap((list) => list.map(([one]) => one));
  const singled = [...new Set(here([number, ...links.flatMap((link) => link.ends), ...near]))];
  const crowded = all.length > CROWDED;
  const [size, opacity] = [crowded ? 5 : 8, number !== null ? 0.22 : crowded ? 0.4 : 0.9];
  const shown = kinds.map(({ name }) => name).filter((kind) => all.some((point) => point.kind === kind));
  const symbol = (kind) => (kind === kinds[0].name ? "circle" : "diamond");
  const ofKind = (some, kind, style, name) =>
    markers(
      some.filter((point) => point.kind === kind),
      { color: kindColour(kind), symbol: symbol(kind), ...style },
      name,
    );
  const shapes = links
    .map((link) => here([number, ...link.ends]))
    .filter((corners, i) => corners.length > links[i].ends.length);
  const traces = [
    ...shown.map((kind) => ofKind(all, kind, { size, opacity }, kind)),
    ...linkTraces(shapes.map((corners) => corners.map((corner) => corner.xy))),
    ...shown.map((kind) => ofKind(singled, kind, { size: 9 })),
    markers(here([number]), { symbol: "circle-open", size: RING, color: colour("ink"), line: { width: 1.5 } }),
  ];
  if (number === null)
    return plot.draw(
      traces,
      all.sort((a, b) => a.rank - b.rank),
    );
  const others = crowded ? [] : all.filter((point) => !singled.includes(point));
  return plot.draw(traces, [
    ...singled.map((point) => (point.number === number ? { ...point, radius: RING / 2 + 2 } : point)),
    ...others.map((point) => ({ ...point, colour: colour("arrow") })),
  ]);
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

const hint = () => [element("p", { className: "absent" }, "Click a point, or find a token by name.")];

function panel(point, heading, links, choose) {
  const list = (title, entries) => [
    element("h5", {}, title),
    element(
      "ul",
      {},
      ...entries.map(([name, value]) => element("li", {}, name, element("span", { className: "number" }, value))),
    ),
  ];
  const neighbour = (one) =>
    typeof one === "string"
      ? element("span", {}, one)
      : element("button", { className: "link", onclick: () => choose(one) }, points[one].token);
  const entries = links
    .slice(0, MOST_LINKS)
    .map((link) => [element("span", {}, link.text), confidenceCell(link.confidence)]);
  if (links.length > MOST_LINKS) entries.push([absent(`and ${whole(links.length - MOST_LINKS)} more`), ""]);
  return [
    element("h4", { style: `color: ${kindColour(point.kind)}` }, point.token),
    ...(links.length ? list(`${heading}, with confidence`, entries) : []),
    ...Object.entries(point.near).flatMap(([kind, near]) =>
      list(
        `Nearest ${kind}s, with cosine`,
        near.map(([one, score]) => [neighbour(one), decimal(score)]),
      ),
    ),
  ];
}
