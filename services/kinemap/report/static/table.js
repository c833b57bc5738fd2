// A table that can be searched, sorted and downloaded, a page at a time.
"use strict";

const PAGE_ROWS = 15;
const collator = new Intl.Collator("en", { numeric: true });

const absent = (text) => element("span", { className: "absent" }, text);
const marked = (text) => element("span", { className: "doubtful" }, text);
const confidenceCell = (value) => (value < data.confident ? marked(decimal(value)) : decimal(value));

/** Empty cells go last in either direction. */
function byColumn(column, sign) {
  return (first, second) => {
    const [a, b] = [first[column], second[column]];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
}

/** The rows that hold every word of the query in some text cell. */
function matching(rows, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const holds = (row, word) => row.some((cell) => typeof cell === "string" && cell.toLowerCase().includes(word));
  return rows.filter((row) => words.every((word) => holds(row, word)));
}

/** `formats` has, by column name, what to show for a value in a row. */
function showTable(id, { columns, rows, csv }, formats, pageRows = PAGE_ROWS) {
  const part = document.getElementById(id);
  const [search, previous, next] = ["input", ".previous", ".next"].map((selector) => part.querySelector(selector));
  const classes = columns.map((_, i) => (rows.some((row) => typeof row[i] === "number") ? "number" : ""));
  const headings = columns.map((name, i) => element("th", { className: classes[i] }, element("button", {}, name)));
  let [sorted, start] = [rows, 0];

  function cell(row, i) {
    const content = (formats[columns[i]] ?? ((value) => value))(row[i], row);
    return element("td", { className: classes[i] }, content ?? absent("–"));
  }

  function show(from) {
    const found = matching(sorted, search.value);
    const page = found.slice((start = from), start + pageRows);
    const lines = page.map((row) => element("tr", {}, ...row.map((_, i) => cell(row, i))));
    part.querySelector("tbody").replaceChildren(...lines);
    part.querySelector(".status").textContent = found.length
      ? `Rows ${whole(start + 1)} to ${whole(start + page.length)} of ${whole(found.length)}`
      : "No rows";
    previous.disabled = start === 0;
    next.disabled = start + pageRows >= found.length;
    previous.parentElement.hidden = found.length <= pageRows;
  }

  headings.forEach((heading, i) =>
    heading.addEventListener("click", () => {
      const order = heading.ariaSort === "ascending" ? "descending" : "ascending";
      for (const other of headings) other.ariaSort = other === heading ? order : null;
      sorted = [...rows].sort(byColumn(i, order === "ascending" ? 1 : -1));
      show(0);
    }),
  );
  search.addEventListener("input", () => show(0));
  previous.addEventListener("click", () => show(start - pageRows));
  next.addEventListener("click", () => show(start + pageRows));
  offerDownloads(part, () => new Blob([csv], { type: "text/csv" }));
  part.querySelector("thead").append(element("tr", {}, ...headings));
  show(0);
}
