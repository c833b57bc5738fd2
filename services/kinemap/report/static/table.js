// A table that can be searched, sorted and downloaded, a page at a time.
"use strict";

const PAGE_ROWS = 15;
const ARROW_ENDS = ["to", "target"];
const collator = new Intl.Collator("en", { numeric: true });

// A column's format may have a `heading`, and functions of a value and its row: `text` is what the cell says and a
// search reads, `cell` an element to show it in, and `saved` the value in a download. `blank` is the word for null.
// A `hidden` column is only downloaded.
const CONFIDENCE = { text: confidenceText, cell: confidenceMark, saved: roundedConfidence };
const DECIMAL = { text: decimal, saved: (value) => Number(decimal(value)) };
const tokenColumn = (kind, follow) => ({ cell: (token) => link(token, () => follow({ kind, token })) });

/** Empty cells go last in either direction. */
function byColumn(column, sign) {
  return (first, second) => {
    const [a, b] = [first[column], second[column]];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
}

/** How well a row's words match: 3 if one is the whole query, down to 0. It is -1 if some word is missing. */
function relevance(cells, query) {
  if (!query) return 3;
  const words = query.split(/\s+/);
  const all = (test) => words.every((word) => cells.some((cell) => test(cell, word)));
  if (!all((cell, word) => cell.includes(word))) return -1;
  if (cells.includes(query)) return 3;
  return all((cell, word) => cell === word) ? 2 : Number(all((cell, word) => cell.startsWith(word)));
}

function showTable(id, { columns, rows, escapes }, formatsByName, { pageRows = PAGE_ROWS, order = columns } = {}) {
  const part = document.getElementById(id);
  const [search, filter, previous, next] = ["input", "select", ".previous", ".next"].map((s) => part.querySelector(s));
  const formats = columns.map((name) => ({ heading: name, text: String, ...formatsByName[name] }));
  const isNumber = columns.map((_, i) => rows.some((row) => typeof row[i] === "number"));
  const className = (i) => (isNumber[i] ? "number" : "");
  const text = (row, i) => (row[i] === null ? (formats[i].blank?.(row) ?? "–") : formats[i].text(row[i], row));
  const words = new Map(rows.map((row) => [row, row.flatMap((_, i) => (isNumber[i] ? [] : folded(text(row, i))))]));
  const shown = order.map((name) => columns.indexOf(name)).filter((i) => !formats[i].hidden);
  const headings = formats.map(({ heading }, i) =>
    element("th", { className: className(i), scope: "col" }, element("button", {}, heading)),
  );
  let found = rows;

  /** In a query with an arrow, what follows it is sought in the column of targets, and the rest in those before it. */
  function rowRelevance(row, query) {
    const [cells, at] = [words.get(row), query.lastIndexOf(ARROW)];
    const end = columns.findIndex((name) => ARROW_ENDS.includes(name));
    const asText = relevance(cells, query);
    if (at < 0 || end < 0) return asText;
    const [before, after] = [query.slice(0, at).replace(":", " ").trim(), query.slice(at + 1).trim()];
    const start = Math.max(
      relevance(cells.slice(end - 1, end), before),
      Math.min(relevance(cells.slice(0, end), before), 0),
    );
    return Math.max(asText, Math.min(start, relevance([cells[end]], after)));
  }

  /** Typing puts the best matches first, until a heading is clicked. */
  function select({ query, ranked, standing, column, sign }) {
    const confidence = columns.indexOf("confidence");
    const standingOf = (value) => (value === null ? "" : isDoubtful(value) ? "doubtful" : "settled");
    const kept = rows.filter((row) => !standing || standingOf(row[confidence]) === standing);
    if (column !== null) kept.sort(byColumn(column, sign));
    const wanted = folded(query);
    if (!wanted) return kept;
    const scored = kept.map((row) => [rowRelevance(row, wanted), row]).filter(([score]) => score >= 0);
    return (ranked ? scored.sort(([a], [b]) => b - a) : scored).map(([, row]) => row);
  }

  function cell(row, i) {
    const content = row[i] === null ? absent(text(row, i)) : (formats[i].cell?.(row[i], row) ?? text(row, i));
    const made = element("td", { className: className(i) }, content);
    made.classList.toggle("empty", text(row, i) === "–" && row[i] === null);
    made.dataset.label = formats[i].heading;
    return made;
  }

  function show(view) {
    const { query, standing, column, sign, start } = view;
    if (search.value !== query) search.value = query;
    if (filter) filter.value = standing;
    headings.forEach((one, i) => (one.ariaSort = i !== column ? null : sign > 0 ? "ascending" : "descending"));
    found = select(view);
    const page = found.slice(start, start + pageRows);
    const lines = page.map((row) => element("tr", {}, ...shown.map((i) => cell(row, i))));
    part.querySelector("tbody").replaceChildren(...lines);
    part.querySelector(".status").textContent = found.length
      ? `Rows ${whole(start + 1)} to ${whole(start + page.length)} of ${whole(found.length)}`
      : "No rows";
    // A disabled button would lose the keyboard's focus.
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = start + pageRows >= found.length;
    previous.parentElement.hidden = found.length <= pageRows;
  }

  const view = new Remembered(id, { query: "", ranked: true, standing: "", column: null, sign: 1, start: 0 }, show);
  const turn = (button, by) => button.ariaDisabled === "true" || view.update({ start: view.value.start + by });
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () =>
      view.update({ column, sign: heading.ariaSort === "ascending" ? -1 : 1, ranked: false, start: 0 }),
    ),
  );
  search.addEventListener("input", () => view.update({ query: search.value, ranked: true, start: 0 }));
  filter?.addEventListener("change", () => view.update({ standing: filter.value, start: 0 }));
  previous.addEventListener("click", () => turn(previous, -pageRows));
  next.addEventListener("click", () => turn(next, pageRows));
  const saved = (row) => row.map((value, i) => (value === null ? null : (formats[i].saved?.(value) ?? value)));
  offerDownloads(part, () => csvFile([columns, ...found.map(saved)], escapes));
  part.querySelector("thead").append(element("tr", {}, ...shown.map((i) => headings[i])));
  view.restore();
}
