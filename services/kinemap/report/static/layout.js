// Has Graphviz lay out some transitions.
"use strict";

const LAWS_ON_ARROW = 3;
const MINOR_SHARE = 0.05; // of an arrow's events; a rarer law is only counted in its label
const THINNEST = 0.7;
const WIDEST = 3.6;
const LEGIBLE_SCALE = 0.72; // labels read best from left to right, until the drawing must shrink below this

/** A label of several lines, of which some may be missing. */
const graphvizLabel = (lines, margin = "") =>
  lines
    .filter((line) => line !== undefined)
    .map((line) => margin + withEntities(line).replaceAll("\\", "\\\\") + margin)
    .join("\\n");

const isLoop = ({ source, target }) => source === target;

/** The lines of an arrow's label, each with its text and the name of its colour. */
function arrowLines({ count, laws }) {
  const named = laws.filter((law, i) => i === 0 || (i < LAWS_ON_ARROW && law.count >= MINOR_SHARE * count));
  const lines = named.flatMap(({ law, confidence, lag }) => {
    const texts = wrapped(law ?? "automatic");
    texts[texts.length - 1] += (isDoubtful(confidence) ? "?" : "") + (lag === null ? "" : ` · ${durations.get(lag)}`);
    const tone = isDoubtful(confidence) ? "doubt" : law === null ? "automatic" : "ink";
    return texts.map((text, line) => ({ text, tone, isAutomatic: law === null, isFirst: line === 0 }));
  });
  const others = laws.length - named.length;
  return others ? [...lines, { text: `+${others} more`, tone: "muted", isFirst: true }] : lines;
}

/**
 * Nodes are named by number, so a token reaches Graphviz only as a label. `look.state(state)` and
 * `look.arrow(transition)` may give Graphviz attributes, and a `note` for a further line.
 */
function machineGraph(states, transitions, look) {
  const name = (state) => (state === null ? "start" : `state${states.indexOf(state)}`);
  const busiest = Math.max(...transitions.map(({ count }) => count)) || 1;
  const nodes = states.map((state) => {
    const { note, ...style } = look.state(state);
    const loops = transitions.filter((transition) => isLoop(transition) && transition.source === state);
    const idle = loops.flatMap(arrowLines).map(({ text, isFirst }) => (isFirst ? `↻ ${text}` : text));
    const [label, peripheries] = [
      graphvizLabel([...wrapped(state), note, ...idle]),
      data.stops.includes(state) ? 2 : 1,
    ];
    return { name: name(state), attributes: { id: name(state), label, peripheries, ...style } };
  });
  // Left alone, Graphviz breaks cycles wherever it meets them, so a rare way back can turn the main path around.
  const [against, before] = [againstTheFlow(transitions), leavesBeforeHubs(transitions)];
  const isBackwards = (transition) => {
    if (before.has(transition.target)) return before.get(transition.target);
    return before.has(transition.source) ? !before.get(transition.source) : against.has(transition);
  };
  const edges = transitions.flatMap((transition, i) => {
    if (isLoop(transition)) return []; // its label would lie in the way of the state's other arrows
    const [tail, head] = [name(transition.source), name(transition.target)];
    const { note, ...style } = look.arrow(transition);
    const label = graphvizLabel([...arrowLines(transition).map(({ text }) => text), note], "\u00a0\u00a0");
    const attributes = { id: `arrow${i}`, label, ...arrowStyle(transition, busiest), ...style };
    return isBackwards(transition)
      ? { tail: head, head: tail, attributes: { ...attributes, dir: "back" } }
      : { tail, head, attributes };
  });
  const isOpened = (state) => transitions.some(({ source, target }) => source === null && target === state);
  for (const state of states.filter((one) => data.starts.includes(one) && !isOpened(one)))
    edges.push({ tail: "start", head: name(state) });
  if (edges.some(({ tail }) => tail === "start")) {
    nodes.unshift({
      name: "start",
      attributes: { shape: "point", width: 0.12, height: 0.12, color: colour("ink"), fillcolor: colour("ink") },
    });
  }
  const font = { fontname: "Helvetica", fontcolor: colour("ink") }; // Graphviz knows this font's widths by name
  return {
    nodes,
    edges,
    graphAttributes: { nodesep: 0.28, ranksep: before.size ? 1.2 : 0.3, pad: 0.15 },
    nodeAttributes: {
      ...font,
      fontsize: 12,
      shape: "box",
      style: "rounded,filled",
      height: 0.38,
      width: 0.5,
      color: colour("first"),
      fillcolor: colour("tint"),
    },
    edgeAttributes: { ...font, fontsize: 11, arrowsize: 0.55, color: colour("arrow") },
  };
}

function arrowStyle({ count, laws: [commonest] }, busiest) {
  const share = Math.sqrt(count / busiest);
  return {
    penwidth: (THINNEST + (WIDEST - THINNEST) * share).toFixed(2),
    weight: Math.max(1, Math.ceil(10 * share)), // keeps the main path straight
    ...(commonest.law === null && { style: "dotted", color: colour("automatic") }),
    ...(isDoubtful(commonest.confidence) && { style: "dashed", color: colour("doubt") }),
  };
}

/** From left to right if that is legible in `room` pixels, and else whichever way is narrower. */
function bestLayout(viz, graph, room) {
  const layout = (rankdir) => viz.renderSVGElement(graph, { graphAttributes: { rankdir } });
  const across = layout("LR");
  if (LEGIBLE_SCALE * across.width.baseVal.value <= room) return across;
  const down = layout("TB");
  return down.width.baseVal.value < across.width.baseVal.value ? down : across;
}

/** Graphviz lets arrows cross labels, so each label moves above all arrows, onto a plate. `svg` must be on the page. */
function raiseLabels(svg, states, transitions) {
  states.forEach((state, i) => {
    const notes = [...svg.querySelectorAll(`#state${i} text`)].slice(wrapped(state).length);
    for (const text of notes) text.setAttribute("font-size", 10.5);
  });
  const labels = transitions.flatMap((transition, i) => {
    if (isLoop(transition)) return [];
    const [arrow, label, lines] = [
      svg.getElementById(`arrow${i}`),
      svgElement("g", { class: "label" }),
      arrowLines(transition),
    ];
    arrow.querySelectorAll("text").forEach((text, line) => {
      text.textContent = text.textContent.trim();
      text.setAttribute("fill", colour(lines[line]?.tone ?? "muted"));
      if (lines[line]?.isAutomatic) text.setAttribute("font-style", "italic");
      label.append(text);
    });
    label.id = `label${i}`;
    label.append(svgElement("title", {}));
    return svg.querySelector(".graph").appendChild(label);
  });
  const boxes = labels.map((label) => label.getBBox());
  boxes.forEach(({ x, y, width, height }, i) =>
    labels[i].prepend(svgElement("rect", { x: x - 1.5, y, width: width + 3, height, rx: 2, fill: "white" })),
  );
}
