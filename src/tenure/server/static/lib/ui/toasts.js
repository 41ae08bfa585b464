// Passing messages, for the eye and for screen readers.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { worded } from "./format.js";

const ICONS = { good: "check-circle", bad: "alert", warn: "alert" };

/** @param {string} text @param {string} [tone] */
export function toast(text, tone = "good") {
  const shelf = document.getElementById("toasts");
  const close = h(
    "button.button.ghost.square.small",
    { "aria-label": "Dismiss", onclick: () => note.remove() },
    icon("x"),
  );
  const note = h(
    "div.toast",
    { class: tone, role: tone === "bad" ? "alert" : null },
    icon(ICONS[tone] ?? "info"),
    h("span", worded(String(text))),
    close,
  );
  shelf.append(note);
  if (shelf.children.length > 3) shelf.firstElementChild.remove();
  shelf.hidePopover(); // showing it again puts it above any dialog
  shelf.showPopover();
  setTimeout(() => note.remove(), tone === "bad" ? 10000 : 4000);
}

/** Says something to screen readers alone. @param {string} text */
export function announce(text) {
  document.getElementById("announcer").replaceChildren(h("p", text));
}
