// The state machine, and its controls.
"use strict";

const LAWS_IN_TOOLTIP = 12;
const USUAL_SCALE = 0.85; // Graphviz measures in points, which makes its text larger than the page's
const SMALLEST_SCALE = 0.62; // below this labels cannot be read, so the drawing scrolls instead
const DWELL_COLOURS = ["#fff4d6", "#fedb8b", "#fdb062", "#f07c4a", "#c73e3a"]; // from the shortest stay to the longest

const durations = new Map(data.durations);
const stays = new Map(data.stays);

/** Returns the finder, whose choice the machine shows. */
async function showMachine(dictionary) {
  const viz = await Viz.instance();
  const part = document.getElementById("machine");
  const [drawing, reset, status] = [".drawing", ".reset", ".status"].map((selector) => part.querySelector(selector));
  const menus = [...part.querySelectorAll("select")];
  const transitions = transitionsOf(dictionary);
  const heir = () => drawing.querySelector(".chosen") ?? status;
  const finder = new Finder("state", [...points, ...changesIn(transitions)], {
    what: "state, law or transition",
    draw,
    heir,
  });
  const options = new Remembered("machine", { arrows: "30", colour: "" }, () => draw(finder.chosen));
  let figure;

  function draw(chosen) {
    for (const menu of menus) menu.value = options.value[menu.name];
    reset.hidden = !chosen;
    const candidates = chosen ? involving(transitions, chosen) : transitions;
    const shown = frequentPart(candidates, Number(options.value.arrows));
    const states = [...statesOf(shown)];
    const chosenState = chosen?.kind === "state" ? chosen.token : null;
    const look = options.value.colour ? dwellLook(states, chosenState) : plainLook(chosenState);
    const svg = bestLayout(viz, machineGraph(states, shown, look), drawing.clientWidth);
    drawing.replaceChildren(svg);
    raiseLabels(svg, states, shown);
    addTooltips(svg, states, shown);
    status.textContent = coverage(shown, candidates, chosen);
    const key = [...keyOfMachine(shown), ...(look.key ?? []), { text: status.textContent }];
    figure = { drawing: new XMLSerializer().serializeToString(svg), caption: "What each law does", key };
    svg.style.width = `${USUAL_SCALE * svg.width.baseVal.value}px`;
    svg.style.minWidth = `${SMALLEST_SCALE * svg.width.baseVal.value}px`;
    states.forEach((token, i) => makeButton(svg.getElementById(`state${i}`), token, token === chosenState));
    const busiest = svg.getElementById("state0")?.getBoundingClientRect();
    if (busiest) drawing.scrollLeft += busiest.x + busiest.width / 2 - innerWidth / 2;
    noteOverflow();
    part.querySelector(".dwell")?.replaceChildren(...(look.legend ?? []));
  }

  /** A phone shows no scroll bar, so a cut picture would look complete. */
  function noteOverflow() {
    part.querySelector(".overflow").hidden = drawing.scrollWidth <= drawing.clientWidth;
  }

  function makeButton(node, token, isChosen) {
    Object.assign(node, { role: "button", tabIndex: 0, ariaLabel: shortened(token, HOVER_CHARACTERS) });
    node.classList.toggle("chosen", isChosen);
    node.addEventListener("click", () => showInMachine(finder, { kind: "state", token }));
    node.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      showInMachine(finder, { kind: "state", token });
    });
  }

  for (const menu of menus) menu.addEventListener("change", () => options.update({ [menu.name]: menu.value }));
  addEventListener("resize", noteOverflow);
  reset.addEventListener("click", () => finder.choose(null));
  offerPictures(part, () => figure);
  finder.text.restore();
  return finder;
}

/** The new drawing may be much shorter than the one that was clicked, or far from the link that was followed. */
function showInMachine(finder, item) {
  finder.choose(item);
  reveal(document.getElementById("machine"));
  document.querySelector("#machine .chosen")?.scrollIntoView({ block: "nearest", inline: "center" });
}

/** Only the marks that these transitions have. */
function keyOfMachine(transitions) {
  const laws = transitions.flatMap((transition) => transition.laws);
  const items = [
    [true, "——", "arrow", "settled; a wider arrow has more events"],
    [
      laws.some(({ confidence }) => isDoubtful(confidence)),
      "– – –",
      "doubt",
      "in doubt, as is a law with a question mark",
    ],
    [laws.some(({ law }) => law === null), "· · · ·", "automatic", "automatic: no logged action causes it"],
    [transitions.some(isLoop), "↻", "ink", "happens in that state, and changes nothing"],
    [laws.some(({ lag }) => lag !== null), "·", "ink", "after a law: the usual lag from the action to its change"],
    [true, "●", "ink", "cases often start here, and usually end at a double border"],
  ];
  return items.filter(([isUsed]) => isUsed).map(([, mark, tone, text]) => ({ mark, colour: colour(tone), text }));
}

const plainLook = (chosen) => ({
  state: (state) => (state === chosen ? { fillcolor: colour("first"), fontcolor: "white" } : {}),
  arrow: () => ({}),
});

/** Colours states by how long cases stay, on a logarithmic scale, and notes on each arrow the wait before it. */
function dwellLook(states, chosen) {
  const dwell = new Map(states.map((state) => [state, stays.get(state) ?? null]));
  const known = [...dwell.values()].filter((seconds) => seconds !== null);
  const [shortest, longest] = [Math.min(...known), Math.max(...known)];
  const share = (seconds) =>
    (Math.log1p(seconds) - Math.log1p(shortest)) / (Math.log1p(longest) - Math.log1p(shortest));
  const step = (seconds) => Math.round((share(seconds) || 0) * (DWELL_COLOURS.length - 1));
  const swatches = DWELL_COLOURS.map((one) => element("i", { style: `background: ${one}` }));
  return {
    state(state) {
      const [seconds, border] = [dwell.get(state), { color: colour("muted"), penwidth: state === chosen ? 3 : 1 }];
      if (seconds === null) return { ...border, fillcolor: "white" };
      const fontcolor = step(seconds) === DWELL_COLOURS.length - 1 ? "white" : colour("ink");
      return { ...border, note: durations.get(seconds), fillcolor: DWELL_COLOURS[step(seconds)], fontcolor };
    },
    arrow: ({ dwell: seconds }) => (seconds === null ? {} : { note: `after ${durations.get(seconds)}` }),
    key: (known.length ? [shortest, longest] : []).map((seconds) => ({
      mark: "■",
      colour: DWELL_COLOURS[step(seconds)],
      text: `a usual stay of ${durations.get(seconds)}`,
    })),
    legend: known.length ? [`Usual stay: ${durations.get(shortest)} `, ...swatches, ` ${durations.get(longest)}`] : [],
  };
}

/** Replaces Graphviz's tooltips, which are its own names for things. */
function addTooltips(svg, states, transitions) {
  const named = (token, otherwise) => shortened(token ?? otherwise, HOVER_CHARACTERS);
  const line = ({ law, count, confidence, lag }) =>
    `${named(law, "automatic")}: ${countText(count)} events, confidence ${confidenceText(confidence)}` +
    (lag === null ? "" : `, lag ${durations.get(lag)}`);
  for (const title of svg.querySelectorAll("title")) title.textContent = "";
  states.forEach((state, i) => (svg.querySelector(`#state${i} title`).textContent = named(state)));
  transitions.forEach(({ source, target, laws }, i) => {
    const lines = [`${named(source, "start")} → ${named(target)}`, ...laws.slice(0, LAWS_IN_TOOLTIP).map(line)];
    const titles = source === target ? `#state${states.indexOf(source)} title` : `#arrow${i} title, #label${i} title`;
    for (const title of svg.querySelectorAll(titles)) title.textContent = lines.join("\n");
  });
}

function coverage(shown, candidates, chosen) {
  const { rows, total } = data.dictionary;
  const name = chosen && shortened(chosen.token, HOVER_CHARACTERS);
  const of = chosen
    ? ({ state: ` from or to ${name}`, law: ` of ${name}`, change: ` with automatic changes` }[chosen.kind] ??
      ` ${name}`)
    : "";
  const scope = of + (rows.length < total ? ` in the dictionary's first ${whole(rows.length)} rows` : "");
  if (!shown.length) return `There is no transition${scope}.`;
  if (candidates.length === 1) return `The only transition${scope}.`;
  if (shown.length === candidates.length) return `All ${whole(shown.length)} transitions${scope}.`;
  const percent = Math.floor((100 * eventsOf(shown)) / (eventsOf(candidates) || 1));
  const some = `${whole(shown.length)} of ${whole(candidates.length)} transitions`;
  return `The most frequent ${some}${scope}, with ${percent}% of their events.`;
}
