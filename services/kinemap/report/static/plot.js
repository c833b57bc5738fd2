// A scatter plot of tokens, drawn by plotly.
"use strict";

const FONT = "Helvetica, Arial, sans-serif";
const MARGIN = { l: 30, r: 10, t: 6, b: 30 };
const PLOT_SETTINGS = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset" };
const HOVER_CHARACTERS = 120;
const LABEL_RADIUS = 5; // a label stands this far off its point
const LEGEND_WIDTH = 500; // in a narrower figure the legend would cover the axis's title
const ruler = element("canvas", {}).getContext("2d");

/** Markers for points, each with a token, xy and a number that a click reports. */
function markers(points, marker, name) {
  return {
    type: "scatter",
    mode: "markers",
    name,
    showlegend: Boolean(name),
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
  return { type: "scatter", mode: "lines", x: along(0), y: along(1), hoverinfo: "skip", showlegend: false, ...style };
}

class Plot {
  /** `extent` has every position that must be in view, and `variance` each axis's share, or null. */
  constructor(id, extent, variance, choose) {
    const figure = document.getElementById(id);
    this.area = figure.querySelector(".plot");
    this.fontSize = parseFloat(getComputedStyle(this.area).fontSize);
    const share = (i) => (variance ? ` · ${Math.round(100 * variance[i])}%` : "");
    const axis = (i) => ({
      title: { text: `component ${i + 1}${share(i)}`, standoff: 6, font: { size: 11 } },
      range: padded(extent.map((xy) => xy[i])),
      showticklabels: false,
      showgrid: false,
      zerolinecolor: colour("rule"),
    });
    this.layout = {
      margin: MARGIN,
      font: { family: FONT, size: this.fontSize, color: colour("muted") },
      xaxis: axis(0),
      yaxis: axis(1),
      hovermode: "closest",
      showlegend: this.area.clientWidth >= LEGEND_WIDTH,
      legend: {
        orientation: "h",
        x: 1,
        xanchor: "right",
        y: 0,
        yanchor: "top",
        itemclick: false,
        itemdoubleclick: false,
      },
    };
    this.ready = Plotly.newPlot(this.area, [], this.layout, PLOT_SETTINGS).then(() => {
      this.area.on("plotly_click", (event) => choose(event.points[0].customdata));
      this.area.on("plotly_relayout", () => this.draw(this.traces, this.labelled));
    });
    offerPictures(figure, async () => {
      const size = { width: this.area.clientWidth, height: this.area.clientHeight };
      return Plotly.toImage(this.area, { format: "svg", imageDataOnly: true, ...size });
    });
  }

  /** `labelled` are points with a colour, the most wanted first. Zooming in makes room for more of them. */
  async draw(traces, labelled) {
    Object.assign(this, { traces, labelled });
    await this.ready;
    await Plotly.react(this.area, [...traces, this.labels(labelled)], this.area.layout, PLOT_SETTINGS);
  }

  labels(points) {
    const width = this.area.clientWidth - MARGIN.l - MARGIN.r;
    const height = this.area.clientHeight - MARGIN.t - MARGIN.b;
    const share = (value, { range: [low, high] }) => (value - low) / (high - low);
    ruler.font = `${this.fontSize}px ${FONT}`;
    const inPixels = points.map((point) => ({
      radius: LABEL_RADIUS,
      ...point,
      x: width * share(point.xy[0], this.area.layout.xaxis),
      y: height * (1 - share(point.xy[1], this.area.layout.yaxis)),
      width: ruler.measureText(shortened(point.token)).width,
    }));
    const placed = placeLabels(inPixels, width, height);
    return {
      ...markers(
        placed.map(({ point }) => point),
        { size: placed.map(({ point }) => 2 * point.radius - 3), opacity: 0 },
      ),
      mode: "markers+text", // plotly sets text off from a point only by its marker's size
      hoverinfo: "skip",
      text: placed.map(({ point }) => withEntities(shortened(point.token))),
      textposition: placed.map(({ side }) => side),
      textfont: {
        color: placed.map(({ point }) => point.colour),
        shadow: "0 0 2px white, 0 0 2px white, 0 0 2px white",
      },
    };
  }
}

function padded(values) {
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const room = 0.1 * (high - low) || 1;
  return [low - room, high + room];
}
