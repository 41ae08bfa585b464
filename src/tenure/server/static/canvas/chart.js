// A chart. Points are selected by pointer in the plot, or by keyboard in the list of its data.

import { fill, h } from "../lib/dom.js";
import { button, notice, plural, segmented } from "../lib/ui.js";
import { byTouch, colour, figure, figures, nameOf, rowsOf, xOf } from "./figure.js";
import { region, selection } from "./parts.js";

const PAGE = 100; // points in the list
const CONFIG = {
  displayModeBar: false,
  doubleClick: false,
  showTips: false,
  showAxisDragHandles: false,
  typesetMath: false,
};

/** @type {Promise<any> | null} */
let library = null;

function plotly() {
  return (library ??= new Promise((resolve, reject) => {
    const onerror = () => (
      (library = null),
      reject(new Error("The chart could not be loaded. Its data can still be read."))
    );
    // As it loads, Plotly adds an inline style sheet for maps, which the page's policy would refuse with an error.
    document.head.appendChild = (node) =>
      node instanceof HTMLStyleElement && node.textContent ? node : (document.head.append(node), node);
    document.head.append(
      h("script", { src: "/static/plotly.min.js", onload: () => resolve(window["Plotly"]), onerror }),
    );
  }).finally(() => delete document.head.appendChild));
}

/** @param {import("./shared.js").Shared} shared @param {{signal: AbortSignal, kept: any}} context */
export function chart(shared, { signal, kept }) {
  const { content, title } = shared.block;
  const isPie = content.kind === "pie";
  const plot = h("div");
  const frame = h(
    "div.canvas-plot",
    {
      style: { "--rows": rowsOf(content) },
      role: "img",
      "aria-label": `${title}: a ${content.kind} chart. Data lists its points.`,
    },
    plot,
  );
  const [fault, data] = [h("div"), list(shared, toggle)];
  const hint = byTouch()
    ? "Tap a value to point the agent at it."
    : isPie
      ? "Click a slice to point the agent at it."
      : "Click or drag to point the agent at values.";
  const selected = selection(hint, () => shared.look({ points: [] }));
  const key = region("div.canvas-legend");
  let [drawn, drawing, listening] = ["", Promise.resolve(), false];

  function toggle(series, at) {
    const points = content.series.map((_, each) => shared.view.points[each] ?? []);
    points[series] = points[series].includes(at)
      ? points[series].filter((each) => each !== at)
      : [...points[series], at];
    shared.look({ points });
  }

  function hide(series) {
    const { hidden } = shared.view;
    shared.look({ hidden: hidden.includes(series) ? hidden.filter((each) => each !== series) : [...hidden, series] });
  }

  function boxed(event) {
    if (!event?.range) return; // a click, or the end of a redraw
    const points = content.series.map((_, series) =>
      event.points.filter((each) => each.curveNumber === series).map((each) => each.pointIndex),
    );
    drawn = ""; // to take the box away
    shared.look({ points });
  }

  async function draw() {
    const size = { width: frame.clientWidth, height: frame.clientHeight };
    const { points, hidden } = shared.view;
    const facts = JSON.stringify([size, points, hidden, document.documentElement.dataset.theme]);
    if (!size.width || facts === drawn || signal.aborted) return;
    const Plotly = await plotly();
    if (signal.aborted) return;
    drawn = facts;
    await Plotly.react(plot, { ...figure(content, { points, hidden }, size), config: CONFIG });
    fill(fault);
    frame.dataset.drawn = "";
    if (listening) return;
    listening = true;
    // Plotly reports a click when a touch ends, even a scroll, and again for the mouse events that follow a tap.
    let touching = false;
    frame.addEventListener("touchstart", () => (touching = byTouch()), { capture: true, passive: true });
    frame.addEventListener("mousedown", () => (touching = false), { capture: true });
    plot.on("plotly_click", ({ points: [point] }) => touching || toggle(point.curveNumber, point.pointNumber));
    plot.on("plotly_selected", boxed);
    signal.addEventListener("abort", () => Plotly.purge(plot));
  }

  const entries = isPie
    ? xOf(content, content.series[0]).map(String)
    : content.series.length > 1
      ? content.series.map((_, at) => nameOf(content, at))
      : [];
  const buttons = entries.map((name, at) =>
    h(
      "button",
      { type: "button", title: isPie ? "Select" : "Show or hide", onclick: () => (isPie ? toggle(0, at) : hide(at)) },
      h("i"),
      h("span.truncate", name),
    ),
  );

  function update() {
    const { points, hidden } = shared.view;
    const count = points.flat().length;
    [frame.hidden, key.element.hidden, data.element.hidden] = [!!kept.data, !!kept.data, !kept.data];
    key.show(0, () => buttons);
    buttons.forEach((each, at) => {
      each.ariaPressed = String(isPie ? !!points[0]?.includes(at) : !hidden.includes(at));
      each.classList.toggle("off", isPie ? count > 0 && !points[0].includes(at) : hidden.includes(at));
      each.style.setProperty("--swatch", colour(at));
    });
    selected.update(count ? `${plural(count, isPie ? "slice" : "point")} selected` : "");
    if (kept.data) data.update();
    else
      drawing = drawing.then(draw).catch((error) => void (signal.aborted || fill(fault, notice("bad", error.message))));
  }

  const watcher = new ResizeObserver(() => requestAnimationFrame(update));
  watcher.observe(frame);
  signal.addEventListener("abort", () => watcher.disconnect());
  addEventListener("themechange", update, { signal });
  const onchange = (mode) => ((kept.data = mode === "Data"), update());
  const actions = segmented({
    label: "Show as",
    options: ["Chart", "Data"],
    value: kept.data ? "Data" : "Chart",
    onchange,
  });
  return {
    element: h("div", fault, key.element, frame, data.element, h("footer", selected.element)),
    update,
    actions,
  };
}

function list(shared, toggle) {
  const { content } = shared.block;
  const all = content.series.flatMap((series, at) =>
    series.y.map((y, i) => ({ at, i, y, x: xOf(content, series)[i], label: series.labels[i] })),
  );
  const [several, labelled] = [content.series.length > 1, all.some((each) => each.label)];
  const heads = [several && "Series", labelled && "Label", content.x_label || "Name"]
    .filter(Boolean)
    .map((text) => h("th", { scope: "col" }, text));
  const [body, rows] = [h("tbody"), []];
  const more = button("Show more", { kind: "ghost", small: true, onclick: () => (extend()[0].box.focus(), update()) });

  function extend() {
    const added = all.slice(rows.length, rows.length + PAGE).map(({ at, i, x, y, label }) => {
      const box = h("input", {
        type: "checkbox",
        "aria-label": `Select ${nameOf(content, at)} at ${x}`,
        onchange: () => toggle(at, i),
      });
      return {
        at,
        i,
        box,
        row: h(
          "tr",
          h("td.pick", h("label", box)),
          several && h("td", nameOf(content, at)),
          labelled && h("td", label),
          h("td", String(x)),
          h("td.numeric", figures(y)),
        ),
      };
    });
    rows.push(...added);
    body.append(...added.map((each) => each.row));
    more.hidden = rows.length === all.length;
    return added;
  }

  function update() {
    if (!rows.length) extend();
    const chosen = shared.view.points.map((each) => new Set(each));
    for (const { at, i, box, row } of rows) row.classList.toggle("chosen", (box.checked = !!chosen[at]?.has(i)));
  }

  const head = h(
    "tr",
    h("th.pick", h("span.unseen", "Selected")),
    heads,
    h("th.numeric", { scope: "col" }, content.y_label || "Value"),
  );
  return { element: h("div.canvas-grid", h("table", h("thead", head), body), more), update };
}
