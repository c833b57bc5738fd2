// A scatter plot of tokens, drawn by plotly.
"use strict";

const MARGIN = { l: 30, r: 10, t: 6, b: 30 };
// Plotly follows a resize and counts clicks by timers of its own. The browser's events do both here.
const PLOT_SETTINGS = { displayModeBar: false, showTips: false, doubleClick: false, doubleClickDelay: 0 };
const LABEL_RADIUS = 5; // a label stands this far off its point

/** Markers for points, each with a token, xy and a number that a click reports. */
function markers(points, marker, name) {
  return {
    type: "scatter",
    mode: "markers",
    name,
    marker,
    x: points.map((point) => point.xy[0]),
    y: points.map((point) => point.xy[1]),
    customdata: points.map((point) => point.number),
    hovertext: points.map((point) => withEntities(shortened(point.token, HOVER_CHARACTERS))),
    hoverinfo: "text",
  };
}

/** A trace that only decorates. Each path is a list of positions. */
function paths(lists, style) {
  const along = (axis) => lists.flatMap((list) => [...list.map((xy) => xy[axis]), null]);
  return { type: "scatter", mode: "lines", x: along(0), y: along(1), hoverinfo: "skip", ...style };
}

/** Its area is `aria-busy` from a change until the drawing shows it. */
class Plot {
  /** `extent` has every position that may be drawn, and `variance` each axis's share, or null. `key` is for a download. */
  constructor(id, extent, variance, choose, key) {
    const figure = document.getElementById(id);
    this.area = figure.querySelector(".plot");
    this.fontSize = parseFloat(getComputedStyle(this.area).fontSize);
    this.whole = [0, 1].map((i) => padded(extent.map((xy) => xy[i])));
    const share = (i) => (variance ? ` · ${Math.round(100 * variance[i])}% of the spread` : "");
    const axis = (i) => ({
      title: { text: `direction ${i + 1}${share(i)}`, standoff: 6, font: { size: 11 } },
      range: [...this.whole[i]],
      showticklabels: false,
      showgrid: false,
      zerolinecolor: colour("rule"),
    });
    const layout = {
      margin: MARGIN,
      font: { family: FONT, size: this.fontSize, color: colour("muted") },
      xaxis: axis(0),
      yaxis: axis(1),
      hovermode: "closest",
      showlegend: false,
    };
    this.ready = Plotly.newPlot(this.area, [], layout, PLOT_SETTINGS).then(() => {
      this.area.on("plotly_click", (event) => choose(event.points[0].customdata));
      this.area.on("plotly_clickannotation", (event) => choose(Number(event.annotation.name)));
      this.area.on("plotly_relayout", () => this.redraw());
    });
    const catchUp = () => this.isStale && this.paint();
    this.watcher = new IntersectionObserver((changes) => changes.at(-1).isIntersecting && catchUp());
    addEventListener("beforeprint", catchUp);
    const isResized = () => Object.entries(this.size).some(([side, pixels]) => this.area.layout[side] !== pixels);
    new ResizeObserver(() => this.area.data.length && isResized() && this.redraw()).observe(this.area);
    // A double click in a zoomed plot zooms out, and takes back what its first click chose.
    let wasZoomed = false;
    const zoomOut = ({ detail: clicks, target }) => {
      if (clicks === 1) wasZoomed = this.area.contains(target) && this.isZoomed;
      if (clicks !== 2 || !wasZoomed) return;
      if (clickMadeStep) history.back();
      this.zoom(Infinity);
    };
    addEventListener("mousedown", zoomOut, { capture: true });
    // Plotly would take a swipe for a drag. Without the touch the page scrolls, and a tap arrives as a click.
    this.area.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
    for (const button of figure.querySelectorAll("[data-zoom]"))
      button.addEventListener("click", () => this.zoom(Number(button.dataset.zoom)));
    offerPictures(figure, async () => {
      await catchUp();
      const drawing = await Plotly.toImage(this.area, { format: "svg", imageDataOnly: true, ...this.size });
      return { drawing, caption: figure.querySelector("figcaption b").textContent, key };
    });
  }

  get size() {
    return { width: this.area.clientWidth, height: this.area.clientHeight };
  }

  get isZoomed() {
    return this.axes.some(({ range }, i) => range.some((end, side) => end !== this.whole[i][side]));
  }

  get axes() {
    return [this.area.layout.xaxis, this.area.layout.yaxis];
  }

  /**
   * `labelled` are points with a colour, the most wanted first; zooming in makes room for more of them. A point that
   * `isPale` is drawn again, solid and with its `symbol`, if it gets a label. `centre` is the position of the chosen
   * point, if there is one. The view widens until it holds every point that is `required`.
   */
  async draw(traces, labelled, centre) {
    Object.assign(this, { traces, labelled, centre });
    this.area.ariaBusy = "true";
    await this.ready;
    this.axes.forEach((axis, i) => {
      const [[low, high], [least, most]] = [axis.range, this.whole[i]];
      const outside = labelled.filter(({ required, xy }) => required && (xy[i] < low || xy[i] > high));
      if (!outside.length) return;
      const [from, to] = padded([low, high, ...outside.map(({ xy }) => xy[i])]);
      axis.range = [Math.max(from, least), Math.min(to, most)];
    });
    await this.redraw();
  }

  /** Widens the view by a factor, about the chosen point or the middle, up to the whole plot. */
  zoom(factor) {
    this.axes.forEach((axis, i) => {
      const [[low, high], [least, most]] = [axis.range, this.whole[i]];
      const [middle, half] = [this.centre?.[i] ?? (low + high) / 2, (factor * (high - low)) / 2];
      axis.range = half >= 0.499 * (most - least) ? [least, most] : [middle - half, middle + half];
    });
    return this.redraw();
  }

  /** A crowded plot takes a fifth of a second, so after its first drawing it waits until it is in the window. */
  redraw() {
    const { top, bottom } = this.area.getBoundingClientRect();
    this.isStale = this.area.data.length > 0 && (bottom < 0 || top > innerHeight);
    this.area.ariaBusy = "true";
    if (!this.isStale) return this.paint();
    // Observing afresh also reports a plot that leaves the window and returns within one frame.
    this.watcher.disconnect();
    this.watcher.observe(this.area);
  }

  async paint() {
    this.isStale = false;
    const placed = this.placedLabels();
    const named = placed.map(({ point }) => point).filter((point) => point.isPale);
    const solid = { size: 6, color: named.map((point) => point.colour), symbol: named.map((point) => point.symbol) };
    const traces = [...this.traces, markers(named, solid)];
    const layout = { ...this.area.layout, ...this.size, autosize: false, annotations: placed.map(annotation) };
    await Plotly.react(this.area, traces, layout, PLOT_SETTINGS);
    this.area.ariaBusy = String(this.isStale);
  }

  placedLabels() {
    const width = this.area.clientWidth - MARGIN.l - MARGIN.r;
    const height = this.area.clientHeight - MARGIN.t - MARGIN.b;
    const share = (value, { range: [low, high] }) => (value - low) / (high - low);
    ruler.font = `${this.fontSize}px ${FONT}`;
    const inPixels = this.labelled.map((point) => ({
      radius: LABEL_RADIUS,
      ...point,
      x: width * share(point.xy[0], this.axes[0]),
      y: height * (1 - share(point.xy[1], this.axes[1])),
      width: ruler.measureText(shortened(point.token)).width,
    }));
    return placeLabels(inPixels, width, height);
  }
}

/** An annotation takes its own clicks. A click on a trace's text would go to the nearest point instead. */
const annotation = ({ point, x, y, leader }) => ({
  name: String(point.number),
  text: withEntities(shortened(point.token)),
  x: point.xy[0],
  y: point.xy[1],
  ...(leader
    ? { ax: x - point.x, ay: y - point.y, arrowhead: 0, arrowwidth: 0.7, arrowcolor: colour("arrow"), standoff: 4 }
    : { xshift: x - point.x, yshift: point.y - y, showarrow: false }),
  font: { color: point.colour },
  bgcolor: "rgba(255, 255, 255, 0.8)",
  borderpad: 0,
  borderwidth: 0,
  captureevents: true,
});

function padded(values) {
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? 0));
  const room = 0.1 * (high - low) || 1;
  return [low - room, high + room];
}
