// Lines on a pair of axes, for a signal and for the learning curve.

import { shape } from "./elements.js";

// The report's colours, which colour-blind people can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const MARGIN = { left: 50, right: 14, top: 8, bottom: 24 };
const CAPTION_HEIGHT = 16;
// In pixels, between two ticks.
const TICK_ROOM = { across: 70, up: 40 };

export function figure(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: Math.abs(value) < 1000 ? 3 : 7 });
}

// Puts these values between two pixels, with ticks at round numbers.
function axis(values, from, to, room, leastStep = 0) {
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  if (low === high) {
    const padding = Math.abs(low) / 10 || 1;
    low -= padding;
    high += padding;
  }
  const rough = Math.max(leastStep, ((high - low) * room) / Math.abs(to - from));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.7 * rough);
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  return {
    ticks: Array.from({ length: count }, (_, place) => Number(((first + place) * step).toPrecision(12))),
    place: (value) => (from + ((value - low) / (high - low)) * (to - from)).toFixed(1),
  };
}

// `lines` are lists of [x, y], and `band` is the outline of an area behind them.
export function plot({ lines, band = [], width, height, title, caption, hasDots = false, format = String }) {
  const all = [...lines.flat(), ...band];
  const floor = height - MARGIN.bottom - (caption ? CAPTION_HEIGHT : 0);
  const xs = all.map(([x]) => x);
  const ys = all.map(([, y]) => y);
  const across = axis(xs, MARGIN.left, width - MARGIN.right, TICK_ROOM.across, xs.every(Number.isInteger) ? 1 : 0);
  const up = axis(ys, floor, MARGIN.top, TICK_ROOM.up);
  const path = (points) => points.map(([x, y]) => `${across.place(x)},${up.place(y)}`).join(" ");
  const rule = (y) => [
    shape("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: up.place(y), y2: up.place(y), stroke: "#e3e7ec" }),
    shape("text", { x: MARGIN.left - 6, y: up.place(y), dy: "0.35em", "text-anchor": "end" }, format(y)),
  ];
  const below = (text, x, y) => shape("text", { x, y, "text-anchor": "middle" }, text);
  const line = (points, position) => {
    const colour = COLOURS[position % COLOURS.length];
    return [
      shape("polyline", { points: path(points), fill: "none", stroke: colour, "stroke-width": 1.6, "stroke-linejoin": "round" }),
      hasDots && points.map(([x, y]) => shape("circle", { cx: across.place(x), cy: up.place(y), r: 3, fill: colour })),
    ];
  };
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    up.ticks.map(rule),
    across.ticks.map((x) => below(String(x), across.place(x), floor + 17)),
    caption && below(caption, (MARGIN.left + width) / 2, height - 4),
    shape("polygon", { points: path(band), fill: COLOURS[0], "fill-opacity": 0.14, stroke: COLOURS[0], "stroke-opacity": 0.2 }),
    lines.map(line),
  );
}
