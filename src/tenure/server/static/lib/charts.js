// Small charts. Each stretches to its container, answers the pointer and the arrow keys, and holds its figures as a table.

import { fill, h, svg } from "./dom.js";
import { number } from "./ui/format.js";

/**
 * @typedef {object} Chart
 * @property {string} label What it shows, for screen readers.
 * @property {string[]} labels One for each place along the bottom.
 * @property {{name: string, values: (number | null)[], color?: number}[]} series `color` is 1 to 6.
 * @property {(value: number) => string} [format]
 * @property {number} [max] The top of the scale, if it is fixed.
 * @property {boolean} [log] For positive values that span powers of ten.
 * @property {{value: number, label: string, tone?: string}[]} [limits] Lines across it.
 * @property {{at: number, label: string, detail?: string}[]} [flags] Events, each at a place, which may be a fraction.
 * @property {number} [height] Of the plot, in pixels.
 */

const X_LABELS = 5;
const MOST_DOTS = 16;

const colorOf = (series, i) => ({ "--series": `var(--chart-${series.color ?? (i % 6) + 1})` });
const percent = (fraction) => `${(fraction * 100).toFixed(2)}%`;
const known = (values) => values.filter((value) => value != null);

/** A missing value is stepped over. @param {Chart} chart */
export function lineChart(chart) {
  const { labels, series } = chart;
  const scale = scaleOf(
    series.flatMap((each) => known(each.values)),
    chart,
  );
  const x = (i) => (labels.length > 1 ? i / (labels.length - 1) : 0.5);
  const marks = series.map((each, n) => {
    const points = each.values.flatMap((value, i) => (value == null ? [] : [[x(i), scale.y(value), i]]));
    const dot = ([left, top, i]) => svg("circle", { cx: percent(left), cy: percent(top), r: 3, dataset: { at: i } });
    return svg(
      "g.chart-series",
      { class: points.length > MOST_DOTS && "dense", style: colorOf(each, n) },
      curve(points, series.length === 1),
      points.map(dot),
    );
  });
  return frame(chart, scale, x, marks);
}

/** Several series are stacked. @param {Chart} chart */
export function barChart(chart) {
  const { labels, series } = chart;
  const sum = (i, count = series.length) =>
    series.slice(0, count).reduce((total, each) => total + (each.values[i] ?? 0), 0);
  const scale = scaleOf(
    labels.map((_, i) => sum(i)),
    chart,
  );
  const x = (i) => (i + 0.5) / labels.length;
  const width = Math.min(0.7 / labels.length, 0.08);
  const bar = (n) => (value, i) => {
    const [top, bottom] = [scale.y(sum(i, n + 1)), scale.y(sum(i, n))];
    const box = { x: percent(x(i) - width / 2), y: percent(top), width: percent(width), height: percent(bottom - top) };
    return value > 0 && svg("rect", { ...box, rx: series.length > 1 ? 0 : 2, dataset: { at: i } });
  };
  return frame(
    chart,
    scale,
    x,
    series.map((each, n) => svg("g.chart-series", { style: colorOf(each, n) }, each.values.map(bar(n)))),
  );
}

/**
 * A trend with no axes. Its `label` must say in words what it shows.
 * @param {(number | null)[]} values
 * @param {{label: string, color?: number, max?: number}} options
 */
export function sparkline(values, { label, color = 1, max = Math.max(...known(values)) }) {
  const row = values.length === 1 ? [values[0], values[0]] : values;
  const points = row.flatMap((value, i) => (value == null ? [] : [[i / (row.length - 1), 1 - value / (max || 1)]]));
  const last = points.at(-1);
  const end = last && svg("circle", { cx: percent(last[0]), cy: percent(last[1]), r: 2.5 });
  return svg(
    "svg.sparkline.chart-series",
    { role: "img", "aria-label": label, style: colorOf({ color }, 0) },
    curve(points, true),
    end,
  );
}

function curve(points, shaded) {
  if (points.length < 2) return null;
  const line = `M${points.map(([x, y]) => `${(x * 100).toFixed(2)},${(y * 100).toFixed(2)}`).join("L")}`;
  const area = shaded && svg("path.area", { d: `${line}V100H${points[0][0] * 100}Z` });
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, area, svg("path.stroke", { d: line }));
}

/**
 * Round ticks that take in the values and the limits, and each value's distance from the top as a fraction.
 * @param {number[]} values @param {Chart} chart
 */
function scaleOf(values, { max, log, limits = [] }) {
  const all = [...values, ...limits.map((limit) => limit.value)];
  if (log) {
    const powers = all.filter((value) => value > 0).map(Math.log10);
    const low = Math.floor(Math.min(0, ...powers));
    const step = Math.ceil((Math.max(1, ...powers) - low) / 4);
    const count = Math.ceil((Math.max(1, ...powers) - low) / step);
    const ticks = Array.from({ length: count + 1 }, (_, i) => 10 ** (low + i * step));
    return { ticks, y: (value) => Math.min(1, 1 - (Math.log10(value) - low) / (count * step)) };
  }
  const highest = max ?? (Math.max(0, ...all) || 1);
  const unit = 10 ** Math.floor(Math.log10(highest / 4));
  const step = max ? max / 4 : unit * [1, 2, 5, 10].find((each) => each * unit * 4.001 >= highest);
  const count = Math.ceil(highest / step - 1e-9);
  const ticks = Array.from({ length: count + 1 }, (_, i) => +(i * step).toPrecision(12));
  return { ticks, y: (value) => 1 - value / (count * step) };
}

function frame(chart, { ticks, y }, x, marks) {
  const { label, labels, series, format = number, limits = [], flags = [], height = 150 } = chart;
  const across = (name, value, tone) =>
    svg(`line.${name}`, { class: tone, x1: 0, x2: "100%", y1: percent(y(value)), y2: percent(y(value)) });
  const down = (name, i) => svg(`line.${name}`, { x1: percent(x(i)), x2: percent(x(i)), y1: 0, y2: "100%" });
  const drawing = svg(
    "svg",
    { "aria-hidden": true },
    ticks.map((tick) => across("chart-rule", tick)),
    flags.map((flag) => down("chart-pole", flag.at)),
    marks,
    limits.map((limit) => across("chart-limit", limit.value, limit.tone ?? "neutral")),
  );
  const plot = h(
    "div.chart-plot",
    {
      tabindex: 0,
      role: "group",
      "aria-label": `${label}. The arrow keys step through it.`,
      style: { height: `${height}px` },
    },
    drawing,
    limits.map((limit) =>
      h(
        "span.chart-limit-label",
        { class: limit.tone ?? "neutral", style: { top: percent(y(limit.value)) } },
        limit.label,
      ),
    ),
    flags.map((flag) => h("span.chart-flag", { title: flag.detail, style: { left: percent(x(flag.at)) } }, flag.label)),
  );
  explore(plot, chart, x);
  const every = Math.ceil(labels.length / X_LABELS);
  const named = labels.flatMap((text, i) => (i % every || text === labels[i - every] ? [] : [[text, x(i)]]));
  const key = (each, n) => h("span.chart-key", { style: colorOf(each, n) }, each.name);
  const row = (text, i) =>
    h(
      "tr",
      h("th", { scope: "row" }, text),
      series.map(({ values }) => h("td", values[i] == null ? "" : format(values[i]))),
    );
  return h(
    "figure.chart",
    { class: flags.length > 0 && "flagged" },
    h(
      "div.chart-y",
      { "aria-hidden": true },
      ticks.toReversed().map((tick) => h("span", format(tick))),
    ),
    plot,
    h(
      "div.chart-x",
      { "aria-hidden": true },
      named.map(([text, at]) =>
        h("span", { style: { left: percent(at), "--shift": at < 0.02 ? 0 : at > 0.95 ? 1 : 0.5 } }, text),
      ),
    ),
    series.length > 1 && h("figcaption", series.map(key)),
    h(
      "div.unseen",
      h(
        "table",
        h("caption", label),
        h(
          "tr",
          h("td"),
          series.map((each) => h("th", { scope: "col" }, each.name)),
        ),
        labels.map(row),
      ),
    ),
  );
}

/** Shows the figures at the place that is pointed at, or stepped to. */
function explore(plot, { labels, series, format = number }, x) {
  const [cursor, tip] = [h("span.chart-cursor"), h("div.chart-tip", { role: "status" })];
  let at = -1;
  function show(i) {
    if (i === at || i >= labels.length) return;
    at = i;
    plot.classList.toggle("explored", i >= 0);
    for (const mark of plot.querySelectorAll("[data-at]")) mark.classList.toggle("chosen", +mark.dataset.at === i);
    if (i < 0) return void fill(tip);
    const line = (each, n) =>
      each.values[i] != null &&
      h("div.spread", h("span.chart-key", { style: colorOf(each, n) }, each.name), h("strong", format(each.values[i])));
    fill(tip, h("div.muted", labels[i]), series.map(line));
    cursor.style.left = percent(x(i));
    Object.assign(tip.style, x(i) > 0.5 ? { left: "", right: percent(1 - x(i)) } : { left: percent(x(i)), right: "" });
  }
  function point(event) {
    const box = plot.getBoundingClientRect();
    const distances = labels.map((_, i) => Math.abs(x(i) - (event.clientX - box.left) / box.width));
    show(distances.indexOf(Math.min(...distances)));
  }
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(-1));
  plot.addEventListener("focus", () => at < 0 && show(labels.length - 1));
  plot.addEventListener("blur", () => show(-1));
  plot.addEventListener("keydown", (event) => {
    const to = { ArrowLeft: Math.max(at - 1, 0), ArrowRight: at + 1, Home: 0, End: labels.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    show(to);
  });
  plot.append(cursor, tip);
}
