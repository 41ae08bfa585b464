// A status panel: figures at a glance, and the state of each step or check.

import { h } from "../lib/dom.js";
import { icon, meter, percent } from "../lib/ui.js";

const STATES = {
  info: { tone: "neutral", mark: "info" },
  ok: { tone: "good", mark: "check-circle" },
  warning: { tone: "warn", mark: "alert" },
  error: { tone: "bad", mark: "x-circle" },
  running: { tone: "accent" },
  pending: { tone: "neutral", mark: "clock" },
};

const isFigure = (item) => item.state === "info" && item.value && item.value.length <= 16 && item.progress == null;

/** @param {import("./shared.js").Shared} shared */
export function statusPanel(shared) {
  const { items } = shared.block.content;
  const [figures, steps] = [items.filter(isFigure), items.filter((item) => !isFigure(item))];
  const element = h(
    "div.canvas-status",
    figures.length > 0 &&
      h(
        "dl.canvas-figures",
        figures.map(({ label, value, detail }) =>
          h("div", h("dt", label), h("dd", value), detail && h("dd.hint", detail)),
        ),
      ),
    steps.length > 0 && h("ul", steps.map(step)),
  );
  return { element, update() {} };
}

function step({ label, value, state, detail, progress }) {
  const { tone, mark } = STATES[state];
  return h(
    "li",
    { class: tone },
    h("span.canvas-state", { role: "img", "aria-label": state }, mark ? icon(mark) : h("span.spinner")),
    h("span.canvas-step", label),
    h("span.canvas-value", value || (progress != null && percent(progress))),
    detail && h("p.hint.prewrap", detail),
    progress != null && meter(progress, { tone: state === "info" ? "accent" : tone, label }),
  );
}
