// Draws the page on an alignment.
"use strict";

const VALUE_ROWS = 8;

/** A law's transitions make triangles with it. A state is joined to the laws that leave or reach it. */
function dictionaryLinks({ kind, token }) {
  const rows = data.dictionary.rows.filter(([law, source, target]) =>
    kind === "law" ? law === token && target !== null : source === token || target === token,
  );
  const links = rows.map(([law, source, target, , confidence]) => {
    const [from, to] = [source === null ? "start" : pointOf("state", source), pointOf("state", target)];
    const transition = [from, " → ", to];
    if (law === null) return { parts: ["automatic: ", ...transition], confidence, ends: [] };
    const point = pointOf("law", law);
    if (kind === "state") return { parts: [point, ": ", ...transition], confidence, ends: [point] };
    return { parts: transition, confidence, ends: source === null || from === to ? [to] : [from, to] };
  });
  return { heading: kind === "law" ? "Transitions" : "Laws", links };
}

function showValues() {
  const formats = Object.fromEntries(data.values.columns.map((name) => [name, { heading: name.replace("_", " ") }]));
  showTable(
    "values",
    data.values,
    { ...formats, cases: { text: countText }, share: DECIMAL },
    { pageRows: VALUE_ROWS },
  );
}

function showCaseMap(figure) {
  for (const label of figure.querySelectorAll("text")) label.textContent = shortened(label.textContent);
  const key = [...figure.querySelectorAll(".legend > span")].map(({ firstElementChild: mark, lastChild: name }) => ({
    mark: mark.textContent,
    colour: mark.style.color,
    text: name.textContent.trim(),
  }));
  const drawing = () => new XMLSerializer().serializeToString(figure.querySelector("svg"));
  offerPictures(figure, () => ({ drawing: drawing(), caption: "Cases, coloured by how they ended", key }));
}

async function showAlignment() {
  showQuestions();
  if (data.values) showValues();
  document.querySelectorAll("#case-map").forEach(showCaseMap);
  const spaces = showSpaces(dictionaryLinks, "state or law");
  const machine = await showMachine(data.dictionary);

  /** A name in a table leads to the machine. The spaces show it too, for a reader who goes on to them. */
  function follow(item) {
    showInMachine(machine, item);
    machine.heir().focus({ preventScroll: true });
    spaces.choose(item, { step: false });
  }

  const state = tokenColumn("state", follow);
  const duration = { text: (seconds) => durations.get(seconds), saved: DECIMAL.saved };
  showTable("dictionary", data.dictionary, {
    law: { ...tokenColumn("law", follow), blank: () => "automatic" },
    from: { ...state, blank: ([, , target]) => (target === null ? null : "start") },
    to: { ...state, blank: (row) => row.at(-1) },
    count: { heading: "events", text: countText, saved: roundedCount },
    confidence: CONFIDENCE,
    lag: duration,
    lag_spread: { ...duration, heading: "lag spread" },
    dwell: duration,
    remark: { hidden: true },
  });
  for (const button of document.querySelectorAll("button[data-kind]")) {
    const token = JSON.parse(button.value);
    button.replaceChildren(...breakable(token));
    button.addEventListener("click", () => follow({ kind: button.dataset.kind, token }));
  }
  await spaces.text.restore();
}

whenDrawn(showAlignment());
