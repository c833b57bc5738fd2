// The state machine, laid out by Graphviz.
"use strict";

const LAWS_ON_ARROW = 3;
const LAWS_IN_TOOLTIP = 12;
const MINOR_SHARE = 0.05; // of an arrow's events; a rarer law is only counted in its label
const THINNEST = 0.7;
const WIDEST = 3.6;
const WIDEST_ACROSS = 1550; // pixels; labels read best from left to right, until the drawing must shrink much
const SMALLEST_SCALE = 0.62; // below this labels cannot be read, so the drawing scrolls instead

const graphvizText = (token) => withEntities(shortened(token)).replaceAll("\\", "\\\\");
const isDoubtful = ({ confidence }) => confidence < data.confident;

async function showMachine(transitions) {
  const viz = await Viz.instance();
  const part = document.getElementById("machine");
  const [drawing, arrows, reset] = [".drawing", "select", ".reset"].map((selector) => part.querySelector(selector));
  const input = picker("state", new Map([...statesOf(transitions)].map((state) => [state, state])), draw);
  let [chosen, file] = [null, ""];

  function draw(state) {
    chosen = state;
    input.value = state ?? "";
    reset.hidden = state === null;
    const candidates = state === null ? transitions : around(transitions, state);
    const shown = frequentPart(candidates, Number(arrows.value));
    const states = [...statesOf(shown)];
    const svg = bestLayout(viz, machineGraph(states, shown, state));
    describe(svg, states, shown, draw);
    file = new XMLSerializer().serializeToString(svg);
    svg.style.minWidth = `${SMALLEST_SCALE * svg.width.baseVal.value}px`;
    drawing.replaceChildren(svg);
    part.querySelector(".status").textContent = coverage(shown, candidates, state);
  }

  arrows.addEventListener("change", () => draw(chosen));
  reset.addEventListener("click", () => draw(null));
  offerPictures(part, () => file);
  draw(null);
}

/** Nodes are named by number, so a token reaches Graphviz only as a label. */
function machineGraph(states, transitions, chosen) {
  const name = (state) => (state === null ? "start" : `state${states.indexOf(state)}`);
  const busiest = Math.max(...transitions.map(({ count }) => count));
  const nodes = states.map((state) => ({
    name: name(state),
    attributes: {
      id: name(state),
      label: graphvizText(state),
      peripheries: data.stops.includes(state) ? 2 : 1,
      ...(state === chosen && { fillcolor: colour("first"), fontcolor: "white" }),
    },
  }));
  // Left alone, Graphviz breaks cycles wherever it meets them, so a rare way back can turn the main path around.
  const [against, before] = [againstTheFlow(transitions), leavesBeforeHubs(transitions)];
  const isBackwards = (transition) => {
    if (before.has(transition.target)) return before.get(transition.target);
    return before.has(transition.source) ? !before.get(transition.source) : against.has(transition);
  };
  const edges = transitions.map((transition, i) => {
    const [tail, head] = [name(transition.source), name(transition.target)];
    const attributes = { id: `arrow${i}`, ...arrowStyle(transition, busiest) };
    return isBackwards(transition)
      ? { tail: head, head: tail, attributes: { ...attributes, dir: "back" } }
      : { tail, head, attributes };
  });
  for (const state of states.filter((one) => data.starts.includes(one)))
    edges.push({ tail: "start", head: name(state) });
  if (edges.some(({ tail }) => tail === "start")) {
    nodes.unshift({
      name: "start",
      attributes: { shape: "point", width: 0.12, height: 0.12, color: colour("ink"), fillcolor: colour("ink") },
    });
  }
  const font = { fontname: "Helvetica,Arial,sans-serif", fontcolor: colour("ink") };
  return {
    nodes,
    edges,
    graphAttributes: { nodesep: 0.25, ranksep: before.size ? 1.2 : 0.3, pad: 0.15 },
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

function arrowStyle({ count, laws }, busiest) {
  const named = laws.filter((law, i) => i === 0 || (i < LAWS_ON_ARROW && law.count >= MINOR_SHARE * count));
  const lines = named.map((law) => graphvizText(law.law) + (isDoubtful(law) ? "?" : ""));
  if (laws.length > named.length) lines.push(`+${laws.length - named.length} more`);
  const share = Math.sqrt(count / busiest);
  return {
    label: lines.map((line) => `\u00a0\u00a0${line}\u00a0`).join("\\n"),
    penwidth: (THINNEST + (WIDEST - THINNEST) * share).toFixed(2),
    weight: Math.ceil(10 * share), // keeps the main path straight
    ...(isDoubtful(laws[0]) && { style: "dashed", color: colour("doubt"), fontcolor: colour("doubt") }),
  };
}

function bestLayout(viz, graph) {
  const layout = (rankdir) => viz.renderSVGElement(graph, { graphAttributes: { rankdir } });
  const across = layout("LR");
  if (across.width.baseVal.value <= WIDEST_ACROSS) return across;
  const down = layout("TB");
  return down.width.baseVal.value < across.width.baseVal.value ? down : across;
}

/** Replaces Graphviz's tooltips, which are its own names for things, and makes the states clickable. */
function describe(svg, states, transitions, choose) {
  for (const title of svg.querySelectorAll("title")) title.textContent = "";
  states.forEach((state, i) => {
    const node = svg.getElementById(`state${i}`);
    node.querySelector("title").textContent = shortened(state, HOVER_CHARACTERS);
    node.addEventListener("click", () => choose(state));
  });
  transitions.forEach(({ laws }, i) => {
    const line = ({ law, count, confidence }) =>
      `${shortened(law, HOVER_CHARACTERS)}: ${whole(count)} events, confidence ${decimal(confidence)}`;
    svg.querySelector(`#arrow${i} title`).textContent = laws.slice(0, LAWS_IN_TOOLTIP).map(line).join("\n");
  });
}

function coverage(shown, candidates, state) {
  const which = state === null ? "transitions" : `transitions from or to ${shortened(state)}`;
  const { rows, total } = data.dictionary;
  const scope = rows.length < total ? ` in the dictionary's first ${whole(rows.length)} rows` : "";
  if (!shown.length) return "No law was placed on a transition.";
  if (shown.length === candidates.length) return `All ${whole(shown.length)} ${which}${scope}.`;
  const percent = Math.floor((100 * eventsOf(shown)) / eventsOf(candidates));
  return `The most frequent part: ${whole(shown.length)} of ${whole(candidates.length)} ${which}${scope}, with ${percent}% of their events.`;
}
