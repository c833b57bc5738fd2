// The page's data, and how its text and numbers are shown. Users' text only ever becomes text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const LABEL_CHARACTERS = 28;
const UNBROKEN_CHARACTERS = 16; // a name this short fits any column
const WRAPPED_CHARACTERS = 72;
const ARROW = "→";
const HOVER_CHARACTERS = 120;
const FONT = "Helvetica, Arial, sans-serif";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const whole = (value) => Math.round(value).toLocaleString("en");
const decimal = (value) => value.toFixed(3);
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const isDoubtful = (confidence) => confidence < data.confident;

/** An expected number of events. Below 10 the fraction matters, and rounding it away would show 0. */
const roundedCount = (count) => (count >= 10 ? Math.round(count) : Number(count.toPrecision(2)));
const countText = (count) => (count > 0 && count < 0.1 ? "<0.1" : roundedCount(count).toLocaleString("en"));

/** Three decimals, which never round a doubtful row up to a settled one. */
const roundedConfidence = (value) =>
  Number(decimal(isDoubtful(value) ? Math.min(value, data.confident - 0.001) : value));
const confidenceText = (value) => decimal(roundedConfidence(value));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const ruler = element("canvas", {}).getContext("2d");
const absent = (text) => element("span", { className: "absent" }, text);
const link = (text, onclick) => element("button", { className: "link", onclick }, ...breakable(text));
const confidenceMark = (value) =>
  element("span", { className: isDoubtful(value) ? "number doubtful" : "number" }, confidenceText(value));

/** A name in pieces, between which a line may break: after punctuation or a space, and inside camelCase. */
const pieces = (name) => name.split(/(?<=[\s_.\/:-])(?=[^\s_.\/:-])|(?<=\p{Ll})(?=\p{Lu})/u);
const breakable = (name) =>
  name.length > UNBROKEN_CHARACTERS
    ? pieces(name).flatMap((piece, i) => (i ? [element("wbr", {}), piece] : piece))
    : [name];

const names = new Set();
const shortNames = new Map(); // by the most characters: each long name's short form

/** These names get short forms that differ from each other. */
function nameApart(tokens) {
  for (const token of tokens) names.add(token);
  shortNames.clear();
}

/** A token for a drawing: one short line, without the characters that an SVG file may not hold. */
function shortened(token, most = LABEL_CHARACTERS) {
  if (!shortNames.has(most)) shortNames.set(most, shortForms(most));
  return (shortNames.get(most).get(token) ?? cut([...token], most)).replace(/[\p{Cc}\ufffe\uffff]/gu, "\ufffd");
}

const cut = (characters, most) =>
  characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");

/** Names that start alike lose their shared middle instead of their end. Any that are still alike are numbered. */
function shortForms(most) {
  const groups = new Map();
  for (const name of [...names].filter((one) => [...one].length > most)) {
    const start = cut([...name], most);
    groups
      .set(start, groups.get(start) ?? [])
      .get(start)
      .push(name);
  }
  const [forms, uses, head] = [new Map(), new Map(), Math.floor(most / 3)];
  for (const group of [...groups.values()].filter((some) => some.length > 1)) {
    const sorted = group.sort().map((name) => [...name]);
    sorted.forEach((own, i) => {
      const shared = (other) => (other ? [...own, null].findIndex((character, at) => character !== other[at]) : 0);
      const differs = Math.max(shared(sorted[i - 1]), shared(sorted[i + 1]));
      const room = most - head - 1;
      const from = Math.min(differs - Math.floor(room / 2), own.length - room);
      const form = `${own.slice(0, head).join("")}…${cut(own.slice(from), room)}`;
      const use = uses.set(form, (uses.get(form) ?? 0) + 1).get(form);
      forms.set(group[i], use > 1 ? `${form} #${use}` : form);
    });
  }
  return forms;
}

/** A token on a few lines, broken between its words. */
function wrapped(token) {
  const lines = [""];
  for (const piece of pieces(shortened(token, WRAPPED_CHARACTERS))) {
    if (lines.at(-1) && (lines.at(-1) + piece).trimEnd().length > LABEL_CHARACTERS) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines.length > 1 ? lines.map((line) => line.trimEnd()) : lines;
}

/** Plotly and Graphviz both read entities in a label, and plotly reads tags too. */
function withEntities(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Text as a search compares it: without letter case or accents, and with one way to write an arrow. */
const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/\s*(?:→|[-=]+>)\s*/g, ` ${ARROW} `)
    .toLowerCase()
    .trim();

/** Marks the page as ready once its parts are drawn. */
async function whenDrawn(...parts) {
  await Promise.all(parts);
  document.querySelector("main").ariaBusy = "false";
}
