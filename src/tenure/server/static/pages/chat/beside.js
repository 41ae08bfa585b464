// The pane beside the conversation, which holds the canvas once there is something on it.

import { mountCanvas } from "../../canvas/index.js";
import { fill, h } from "../../lib/dom.js";
import { keep, recall } from "../../lib/settings.js";
import { button, iconButton } from "../../lib/ui.js";

const [NARROWEST, WIDEST] = [30, 70]; // percent of the page

function splitter(frame, pane) {
  const bar = h("div.splitter", {
    role: "separator",
    tabindex: 0,
    "aria-label": "Width of the canvas",
    "aria-orientation": "vertical",
    "aria-valuemin": NARROWEST,
    "aria-valuemax": WIDEST,
  });
  function resize(share) {
    bar.ariaValueNow = Math.round(Math.min(WIDEST, Math.max(NARROWEST, share)));
    pane.style.setProperty("--share", `${bar.ariaValueNow}%`);
    keep("canvas", bar.ariaValueNow);
  }
  bar.addEventListener("pointerdown", (event) => (event.preventDefault(), bar.setPointerCapture(event.pointerId)));
  bar.addEventListener("pointermove", (event) => {
    const { right, width } = frame.getBoundingClientRect();
    if (bar.hasPointerCapture(event.pointerId)) resize((100 * (right - event.clientX)) / width);
  });
  bar.addEventListener("keydown", (event) =>
    resize(+bar.ariaValueNow + ({ ArrowLeft: 4, ArrowRight: -4 }[event.key] ?? 0)),
  );
  resize(+recall("canvas") || 48);
  return bar;
}

/** @param {HTMLElement} frame The whole page. @param {string} conversation @param {AbortSignal} signal */
export function canvasPane(frame, conversation, signal) {
  const [surface, count] = [h("div.canvas-surface"), h("span.count")];
  const toggle = button(["Canvas", count], {
    icon: "canvas",
    kind: "ghost",
    small: true,
    hidden: true,
    onclick: () => show(pane.hidden),
  });
  const close = iconButton("x", "Close the canvas", { small: true, onclick: () => (show(false), toggle.focus()) });
  const pane = h(
    "aside.canvas-pane",
    { hidden: true, "aria-label": "Canvas" },
    h("header.pane-header", h("h2.grow", "Canvas"), close),
    surface,
  );
  pane.prepend(splitter(frame, pane));
  const invitation = h(
    "div.invitation",
    { hidden: true },
    h("p", "Ask about what is on the canvas. The agent sees what you select and edit there."),
    button("Open the canvas", { icon: "canvas", onclick: () => show(true) }),
  );
  let known = new Set();

  function show(open) {
    pane.hidden = !open;
    toggle.ariaPressed = String(open);
    frame.classList.toggle("with-canvas", open);
  }

  function onBlocks(blocks) {
    const fresh = blocks.some(({ id }) => !known.has(id));
    known = new Set(blocks.map(({ id }) => id));
    toggle.hidden = invitation.hidden = !blocks.length;
    fill(count, blocks.length).classList.toggle(
      "urgent",
      blocks.some((block) => block.waiting),
    );
    if (!blocks.length) show(false);
    else if (fresh && matchMedia("(min-width: 1001px)").matches) show(true); // narrower, it would cover the conversation
  }

  const canvas = mountCanvas(surface, conversation, { signal, onBlocks });
  return { pane, toggle, invitation, reveal: (block) => (show(true), canvas.reveal(block)) };
}
