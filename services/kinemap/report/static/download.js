// Saving tables and figures.
"use strict";

const PNG_SCALE = 2;
const NARROWEST_PICTURE = 480;
const PICTURE_MARGIN = 12;
const MARK_WIDTH = 30;
const PNG_PIXELS = 16e6; // the largest canvas that every browser allows

/** `make(format)` gives the Blob for each download button in `part`. */
function offerDownloads(part, make) {
  for (const button of part.querySelectorAll("[data-format]")) {
    button.addEventListener("click", async () => {
      const href = URL.createObjectURL(await make(button.dataset.format));
      const download = button.dataset.file ?? `${data.title}-${part.id}.${button.dataset.format}`;
      element("a", { href, download }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }
}

/** As kinemap writes CSV. `escapes` pairs each text that a spreadsheet would run with its safe spelling. */
function csvFile(rows, escapes) {
  const safe = new Map(escapes);
  const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = rows.map((row) => `${row.map((cell) => quoted(String(safe.get(cell) ?? cell ?? ""))).join(",")}\r\n`);
  return new Blob(["\ufeff", ...lines], { type: "text/csv" });
}

/** `figure()` gives the text of an SVG document, its caption, and its key: items with a text, a colour and a mark. */
function offerPictures(part, figure) {
  offerDownloads(part, async (format) => {
    const svg = new Blob([captioned(await figure())], { type: "image/svg+xml" });
    return format === "svg" ? svg : rasterised(svg);
  });
}

/** A saved picture stands alone, so it gets the run's name and verdict above it, and its key below. */
function captioned({ drawing, caption, key }) {
  const inner = new DOMParser().parseFromString(drawing, "image/svg+xml").documentElement;
  const [innerWidth, innerHeight] = [inner.width.baseVal.value, inner.height.baseVal.value];
  const width = Math.ceil(Math.max(innerWidth, NARROWEST_PICTURE));
  const verdict = document.querySelector(".verdict");
  const [word, meaning] = ["strong", ".lead"].map((selector) => verdict.querySelector(selector));
  const svg = svgElement(
    "svg",
    { "font-family": FONT },
    svgElement("rect", { width: "100%", height: "100%", fill: "white" }),
  );
  let y = 6;

  function write(text, size, fill, mark = null) {
    const indent = PICTURE_MARGIN + (mark ? MARK_WIDTH : 0);
    if (mark)
      svg.append(
        svgElement("text", { x: PICTURE_MARGIN, y: y + 1.4 * size, "font-size": size, fill: mark.colour }, mark.mark),
      );
    for (const line of linesOf(shortened(text, Infinity), size, width - indent - PICTURE_MARGIN))
      svg.append(svgElement("text", { x: indent, y: (y += 1.4 * size), "font-size": size, fill }, line));
  }

  write(`${shortened(data.title, HOVER_CHARACTERS)}: ${caption}`, 15, colour("ink"));
  write(`Verdict: ${word.textContent.toLowerCase()}. ${meaning.textContent}`, 12, getComputedStyle(word).color);
  const place = { x: (width - innerWidth) / 2, y: y + PICTURE_MARGIN, width: innerWidth, height: innerHeight };
  for (const [name, value] of Object.entries(place)) inner.setAttribute(name, value);
  svg.append(inner);
  y += innerHeight + PICTURE_MARGIN;
  for (const item of key) write(item.text, 12, colour("muted"), item.mark && item);
  svg.setAttribute("width", width);
  svg.setAttribute("height", Math.ceil(y + PICTURE_MARGIN));
  return new XMLSerializer().serializeToString(svg);
}

function linesOf(text, size, width) {
  ruler.font = `${size}px ${FONT}`;
  const lines = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && ruler.measureText(longer).width <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

async function rasterised(svg) {
  const image = element("img", { src: URL.createObjectURL(svg) });
  await image.decode();
  const scale = Math.min(PNG_SCALE, Math.sqrt(PNG_PIXELS / (image.width * image.height)));
  const canvas = element("canvas", { width: image.width * scale, height: image.height * scale });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
