// Draws the page on an alignment.
"use strict";

/** A law's transitions make triangles with it. A state is joined to the laws that leave or reach it. */
function dictionaryLinks({ kind, token }) {
  const rows = data.dictionary.rows.filter(([law, source, target]) =>
    kind === "law" ? law === token && target !== null : source === token || target === token,
  );
  const links = rows.map(([law, source, target, , confidence]) => {
    const transition = `${source ?? "(start)"} → ${target}`;
    if (kind === "state") return { text: `${law}: ${transition}`, confidence, ends: [pointOf("law", law)] };
    const states = [...new Set([source ?? target, target])];
    return { text: transition, confidence, ends: states.map((state) => pointOf("state", state)) };
  });
  return { heading: kind === "law" ? "Transitions" : "Laws", links };
}

showTable("dictionary", data.dictionary, {
  from: (source, [, , target]) => source ?? (target === null ? null : absent("start")),
  to: (target) => target ?? absent("unmatched"),
  count: whole,
  confidence: confidenceCell,
});
whenDrawn(showMachine(transitionsOf(data.dictionary.rows)), showSpaces(dictionaryLinks));
