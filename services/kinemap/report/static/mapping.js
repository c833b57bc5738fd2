// Draws the page on a map.
"use strict";

const MOVED_ROWS = 10;

function matchLinks({ kind, token }) {
  const [own, other, otherKind] = kind === "source" ? [0, 1, "target"] : [1, 0, "source"];
  // A token that moved far may be too doubtful to be among the dictionary's rows here.
  const rows = [...data.dictionary.rows, ...data.moved.rows].filter((row) => row[own] === token);
  const links = [...new Map(rows.map((row) => [row[other], row[2]]))].map(([match, confidence]) => {
    const point = pointOf(otherKind, match);
    return { parts: [point], confidence, ends: [point] };
  });
  return { heading: "Matches", links };
}

const spaces = showSpaces(matchLinks, "token");

function follow(item) {
  spaces.choose(item);
  reveal(document.querySelector(".explorer"));
  spaces.heir().focus({ preventScroll: true });
}

// Without pairs, each counterpart is the target, and its column would only repeat that.
const arePaired = (table) => table.rows.some((row) => row[table.columns.indexOf("counterpart")] !== row[1]);
const matchFormats = {
  source: tokenColumn("source", follow),
  target: tokenColumn("target", follow),
  confidence: CONFIDENCE,
  moved: DECIMAL,
  counterpart: { ...tokenColumn("target", follow), heading: "from its counterpart" },
};
showTable("dictionary", data.dictionary, {
  ...matchFormats,
  counterpart: { ...matchFormats.counterpart, hidden: !arePaired(data.dictionary) },
});
showTable(
  "moved",
  data.moved,
  { ...matchFormats, target: { ...matchFormats.target, heading: "now matches", hidden: !arePaired(data.moved) } },
  {
    pageRows: MOVED_ROWS,
    order: ["source", "moved", "counterpart", "target", "confidence"],
  },
);
whenDrawn(spaces.text.restore());
