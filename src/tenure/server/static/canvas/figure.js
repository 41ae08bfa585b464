// A chart block as a figure for Plotly, which reads tags in its labels. So every text is escaped, and none is a template.

const DATE = /^\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?)?$/;
const COLOURS = 6;
const MOST_MARKED = 60; // points on a line, beyond which they show only when selected
const MOST_LABELLED = 40; // categories, beyond which Plotly chooses those to label
const FADED = 0.25;

const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

export const byTouch = () => matchMedia("(pointer: coarse)").matches;
export const figures = (value) => (value == null ? "" : value.toLocaleString("en", { maximumSignificantDigits: 12 }));
export const xOf = (content, series) => (series.x.length ? series.x : content.x);
export const nameOf = (content, at) =>
  content.series[at].name || (content.series.length > 1 ? `Series ${at + 1}` : content.y_label || "Value");

/** Past the theme's colours, each comes again in another shade. @param {number} at */
export function colour(at) {
  const base = token(`--chart-${(at % COLOURS) + 1}`);
  const [towards, share] = [
    [0, 0],
    [255, 0.5],
    [0, 0.4],
    [255, 0.72],
    [0, 0.62],
  ][Math.floor(at / COLOURS) % 5];
  const channel = (from) => Math.round(parseInt(base.slice(from, from + 2), 16) * (1 - share) + towards * share);
  return `#${[1, 3, 5].map((from) => channel(from).toString(16).padStart(2, "0")).join("")}`;
}

function scaleOf(content) {
  const xs = content.series.flatMap((series) => xOf(content, series));
  if (xs.every((x) => typeof x === "number"))
    return content.kind === "bar" && new Set(xs).size <= 30 ? "category" : "linear";
  return xs.every((x) => DATE.test(x) && !Number.isNaN(Date.parse(x))) ? "date" : "category";
}

const categories = (content) => [...new Set(content.series.flatMap((series) => xOf(content, series).map(String)))];

/** Bars whose labels would not fit side by side lie down. How many rows that takes, or else 0. */
export function rowsOf(content) {
  const names = content.kind === "bar" && scaleOf(content) === "category" ? categories(content) : [];
  const longest = Math.max(0, ...names.map((name) => name.length));
  return longest > 8 && longest * names.length > 64 && names.length <= MOST_LABELLED ? names.length : 0;
}

/** A long label loses its middle. The whole of it shows on hover. */
function ticks(content, most) {
  const names = categories(content);
  if (names.length > MOST_LABELLED || names.every((name) => name.length <= most)) return {};
  const short = (letters) =>
    (letters.length > most ? [...letters.slice(0, most - 7), "…", ...letters.slice(-6)] : letters).join("");
  return { tickvals: names.map((_, at) => at), ticktext: names.map((name) => plain(short([...name]))) };
}

function hover(content, at) {
  const series = content.series[at];
  const xs = xOf(content, series);
  return series.y.map(
    (y, i) =>
      `${plain(series.labels[i] || xs[i])}<br>${series.labels[i] ? `${plain(content.x_label || "x")}: ${plain(xs[i])}<br>` : ""}${plain(nameOf(content, at))}: ${figures(y)}`,
  );
}

function pie(content, { points }) {
  const [series] = content.series;
  const chosen = new Set(points[0]);
  const total = series.y.reduce((sum, y) => sum + y, 0);
  return {
    type: "pie",
    labels: series.y.map((_, i) => `slice ${i}`),
    values: series.y,
    text: series.y.map((y) => (y / total >= 0.03 ? `${Math.round((y / total) * 100)}%` : "")),
    textinfo: "text",
    textposition: "outside",
    hovertext: hover(content, 0),
    hoverinfo: "text",
    hole: 0.6,
    sort: false,
    direction: "clockwise",
    marker: {
      colors: series.y.map((_, i) => colour(i) + (chosen.size && !chosen.has(i) ? "40" : "")),
      line: { color: token("--surface"), width: 2 },
    },
  };
}

function trace(content, { points, hidden }, scale, at) {
  const { kind, stacked } = content;
  const [series, color] = [content.series[at], colour(at)];
  const any = points.some((each) => each.length);
  const dense = kind !== "scatter" && kind !== "bar" && series.y.length > MOST_MARKED;
  const common = {
    x: scale === "category" ? xOf(content, series).map(plain) : xOf(content, series),
    y: series.y,
    hovertext: hover(content, at),
    hoverinfo: "text",
    visible: !hidden.includes(at),
    selectedpoints: any ? (points[at] ?? []) : null,
    selected: { marker: { opacity: 1, ...(kind !== "bar" && { size: dense ? 6 : 10 }) } },
    unselected: { marker: { opacity: dense ? 0 : FADED } },
  };
  if (kind === "bar")
    return {
      ...common,
      type: "bar",
      marker: { color },
      ...(rowsOf(content) && { orientation: "h", x: common.y, y: common.x }),
    };
  return {
    ...common,
    type: "scatter",
    mode: kind === "scatter" ? "markers" : "lines+markers",
    cliponaxis: false,
    line: { color: color + (any ? "80" : ""), width: 2 },
    marker: { color, size: kind === "scatter" ? 8 : 6, opacity: dense ? 0 : kind === "scatter" ? 0.8 : 1 },
    ...(kind === "area" && { fillcolor: `${color}30`, ...(stacked ? { stackgroup: "all" } : { fill: "tozeroy" }) }),
  };
}

/** @param {any} content @param {any} view @param {{width: number, height: number}} size */
export function figure(content, view, size) {
  const scale = scaleOf(content);
  const [grid, text] = [token("--border"), token("--text-3")];
  const axis = (title) => ({
    title: { text: plain(title), standoff: 10, font: { size: 12 } },
    automargin: true,
    gridcolor: grid,
    zerolinecolor: token("--border-strong"),
    ticklabelstandoff: 6,
  });
  const lying = rowsOf(content) > 0;
  const labels = scale === "category" && ticks(content, lying ? Math.max(16, Math.round(size.width / 17)) : 20);
  const across = {
    ...axis(content.x_label),
    ...labels,
    type: scale,
    showgrid: content.kind === "scatter",
    zeroline: false,
  };
  const up = { ...axis(content.y_label), type: "linear" };
  const layout = {
    ...size,
    margin: content.kind === "pie" ? { t: 24, r: 32, b: 24, l: 32 } : { t: 10, r: 14, b: 10, l: 10 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: token("--sans"), size: 11.5, color: text },
    xaxis: lying ? up : across,
    yaxis: lying ? { ...across, autorange: "reversed" } : up,
    barmode: content.stacked ? "relative" : "group",
    bargap: 0.3,
    bargroupgap: 0.08,
    barcornerradius: 3,
    showlegend: false,
    hovermode: "closest",
    hoverlabel: {
      bgcolor: token("--raised"),
      bordercolor: token("--border-strong"),
      align: "left",
      font: { family: token("--sans"), size: 12, color: token("--text") },
    },
    dragmode: byTouch() ? false : "select", // a finger that drags is scrolling
    selections: [],
    newselection: { line: { color: token("--accent") } },
  };
  return {
    data:
      content.kind === "pie" ? [pie(content, view)] : content.series.map((_, at) => trace(content, view, scale, at)),
    layout,
  };
}
