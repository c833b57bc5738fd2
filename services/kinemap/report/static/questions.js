// The rows to confirm. The reader's answers fill the last column of the file that `--known` takes.
"use strict";

function showQuestions() {
  const part = document.getElementById("questions");
  if (!part) return;
  const [menus, status] = [[...part.querySelectorAll("select")], part.querySelector(".status")]; // a menu a row
  const { columns, rows, escapes } = data.sheet; // with the answers that this run was given
  const show = (given) => {
    const all = rows.map((row, i) => given[i] ?? row.at(-1) ?? "");
    menus.forEach((menu, i) => menu.classList.toggle("answered", Boolean((menu.value = all[i]))));
    const count = all.filter(Boolean).length;
    status.textContent = count
      ? `${plural(count, "answer")} so far.`
      : "No answers yet. You can also fill in the file.";
  };
  const answers = new Remembered("answers", {}, show, { lasting: true });
  menus.forEach((menu, i) => menu.addEventListener("change", () => answers.update({ [i]: menu.value })));
  const filled = (row, i) => [
    ...row.slice(0, -1).map((cell) => (typeof cell === "number" ? roundedConfidence(cell) : cell)),
    answers.value[i] ?? row.at(-1),
  ];
  offerDownloads(part, () => csvFile([columns, ...rows.map(filled)], escapes));
  answers.restore();
}
