// Draws the page on a map.
"use strict";

const MOVED_ROWS = 10;

function matchLinks({ kind, token }) {
  const [own, other, otherKind] = kind === "source" ? [0, 1, "target"] : [1, 0, "source"];
  // A token that moved far may be too doubtful to be among the dictionary's rows here.
  const rows = [...data.dictionary.rows, ...data.moved.rows].filter((row) => row[own] === token);
  const links = [...new Map(rows.map((row) => [row[other], row[2]]))].map(([text, confidence]) => {
    return { text, confidence, ends: [pointOf(otherKind, text)] };
  });
  return { heading: "Matches", links };
}

const matchFormats = {
  confidence: confidenceCell,
  moved: (distance) => (distance === null ? null : decimal(distance)),
};
showTable("dictionary", data.dictionary, matchFormats);
showTable("moved", data.moved, matchFormats, MOVED_ROWS);
whenDrawn(showSpaces(matchLinks));
