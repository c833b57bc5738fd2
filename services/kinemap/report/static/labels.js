// Chooses which points get a label, and on which side, so that no two labels overlap.
"use strict";

const LABEL_HEIGHT = 14;
const PIXELS_A_LABEL = 4500; // of a figure's area; denser labels bury the points
const FEWEST_LABELS = 24;
const SIDES = {
  "top center": [0, -1],
  "bottom center": [0, 1],
  "middle right": [1, 0],
  "middle left": [-1, 0],
  "top right": [1, -1],
  "bottom left": [-1, 1],
  "top left": [-1, -1],
  "bottom right": [1, 1],
};

const overlap = (a, b) => Math.abs(a.x - b.x) < a.across + b.across && Math.abs(a.y - b.y) < a.down + b.down;

/** Takes points with x, y, a radius and their label's width in pixels, the most wanted first. Gives a side for some of them. */
function placeLabels(points, width, height) {
  const inside = ({ x, y, across = 0, down = 0 }) =>
    x >= across && x <= width - across && y >= down && y <= height - down;
  const most = Math.max(FEWEST_LABELS, Math.round((width * height) / PIXELS_A_LABEL));
  const visible = points.filter(inside);
  // Among many points a label must cover some, so only the most wanted ones are kept clear.
  const taken = visible.slice(0, most).map(({ x, y }) => ({ x, y, across: 3, down: 3 }));
  const placed = [];
  for (const point of visible) {
    const [across, down] = [point.width / 2 + 1, LABEL_HEIGHT / 2];
    const boxes = Object.entries(SIDES).map(([side, [right, below]]) => {
      return {
        side,
        across,
        down,
        x: point.x + right * (across + point.radius),
        y: point.y + below * (down + point.radius),
      };
    });
    const free = boxes.find((box) => inside(box) && !taken.some((other) => overlap(box, other)));
    if (free) {
      taken.push(free);
      placed.push({ point, side: free.side });
    }
    if (placed.length === most) break;
  }
  return placed;
}
