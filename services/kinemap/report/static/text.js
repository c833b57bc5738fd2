// The page's data, and how its text and numbers are shown. Users' text only ever becomes text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const LABEL_CHARACTERS = 28;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const whole = (value) => Math.round(value).toLocaleString("en");
const decimal = (value) => value.toFixed(3);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A token for a drawing: one short line, without the characters that an SVG file may not hold. */
function shortened(token, most = LABEL_CHARACTERS) {
  const characters = [...token.replace(/[\p{Cc}\ufffe\uffff]/gu, "\ufffd")];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}

/** Plotly and Graphviz both read entities in a label, and plotly reads tags too. */
function withEntities(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Offers the keys of `choices` in a text box. Calls `choose` with a key's value, or with null once it is empty. */
function picker(id, choices, choose) {
  const input = document.getElementById(id);
  input.list.replaceChildren(...[...choices.keys()].map((value) => element("option", { value })));
  input.addEventListener("input", () => {
    if (choices.has(input.value)) choose(choices.get(input.value));
    else if (!input.value) choose(null);
  });
  return input;
}

/** Marks the page as ready once its parts are drawn. */
async function whenDrawn(...parts) {
  await Promise.all(parts);
  document.querySelector("main").ariaBusy = "false";
}
