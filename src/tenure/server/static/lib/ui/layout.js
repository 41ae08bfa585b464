// The frame of a page, and the small things that sit in it.

import { onChange } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { icon, logo } from "../icons.js";
import { setQuery } from "../router.js";
import { arrowKeys } from "./buttons.js";
import { sentence, worded } from "./format.js";

/** @typedef {import("../dom.js").Child} Child */

/** @param {string} title */
export function setTitle(title) {
  document.title = `${title} · Tenure`;
}

/** @param {{title: string, description?: Child, actions?: Child, badges?: Child, back?: {href: string, label: string}}} parts */
export function pageHeader({ title, description, actions, badges, back }) {
  setTitle(title);
  return h(
    "header.page-header",
    back && h("a.back", { href: back.href }, icon("chevron-left"), back.label),
    h("div.heading", h("div.row.wrap", h("h1", title), badges), description && h("p", description)),
    actions && h("div.row.wrap", actions),
  );
}

/**
 * @param {{title?: Child, description?: Child, actions?: Child, flush?: boolean}} parts `flush` leaves out the padding.
 * @param {...Child} children
 */
export function card({ title, description, actions, flush }, ...children) {
  const heading = h("div.grow", h("h2", title), description && h("p", description));
  return h(
    "section.card",
    title && h("header", heading, actions && h("div.row", actions)),
    h("div.card-body", { class: flush && "flush" }, children),
  );
}

/** @param {Child} title @param {...Child} children */
export const section = (title, ...children) => h("section.section", h("h2", title), children);

/** @param {({label: string, value: Child, hint?: Child} | null | false)[]} items */
export const stats = (items) =>
  h(
    "dl.stats",
    items.map(
      (item) => item && h("div", h("dt", item.label), h("dd", item.value), item.hint && h("dd.hint", item.hint)),
    ),
  );

/** Labelled values; those that are empty are left out. @param {any[]} pairs */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(
      (pair) => pair && pair[1] != null && pair[1] !== "" && pair[1] !== false && [h("dt", pair[0]), h("dd", pair[1])],
    ),
  );

/** @param {Child} text @param {string} [tone] neutral, accent, good, warn, bad or info */
export const badge = (text, tone = "neutral") => h("span.badge", { class: tone }, text);

const STATES = {
  good: "done ok passed approved active enabled proven succeeded delivered allow good",
  info: "running working",
  warn: "waiting pending probation paused stopped interrupted ask unknown retrying",
  bad: "failed error denied rejected invalid deny bad expired",
};

/** A state, coloured by what it means. @param {string} state */
export function status(state) {
  const tone = Object.keys(STATES).find((each) => STATES[each].split(" ").includes(state)) ?? "neutral";
  return h("span.badge.status", { class: [tone, tone === "info" && "pulsing"] }, sentence(state));
}

/** @param {number} fraction @param {{tone?: string, label?: string}} [options] */
export function meter(fraction, { tone = "accent", label = "Progress" } = {}) {
  const value = Math.round(Math.min(1, Math.max(0, fraction || 0)) * 100);
  const bar = h("span", { style: { width: `${value}%` } });
  return h("span.meter", { class: tone, role: "meter", "aria-label": label, "aria-valuenow": value }, bar);
}

/** A name's initial, on a colour that is always that name's. @param {string} name */
export function avatar(name) {
  if (name === "assistant") return logo();
  const letters = [...name];
  const hue = letters.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7) % 360;
  return h("span.avatar", { style: { "--hue": hue }, "aria-hidden": true }, letters[0]?.toUpperCase());
}

/** @param {string} tone @param {...Child} children */
export const notice = (tone, ...children) =>
  h(
    "div.notice",
    { class: tone },
    icon({ good: "check-circle", warn: "alert", bad: "alert" }[tone] ?? "info"),
    h("div.grow", children),
  );

/** @param {{icon?: string, title: string, text?: Child, action?: Child}} parts */
export function empty({ icon: name = "inbox", title, text, action }) {
  return h(
    "div.empty",
    h("span.empty-icon", icon(name)),
    h("h2", title),
    text && h("p", text),
    action && h("div.row.wrap", action),
  );
}

/** @param {Error} error */
export const problem = (error) => h("div", { role: "alert" }, notice("bad", worded(error.message)));

/**
 * @param {{id: string, label: string, count?: number, render: () => Child | Promise<Child>}[]} items
 * @param {{param?: string | null}} [options] The query parameter that keeps the choice.
 */
export function tabs(items, { param = "tab" } = {}) {
  const panel = h("div.stack", { role: "tabpanel", id: newId() });
  const buttons = items.map((item) =>
    h(
      "button",
      { type: "button", role: "tab", id: newId(), "aria-controls": panel.id, onclick: () => choose(item, true) },
      item.label,
      item.count > 0 && h("span.count", item.count),
    ),
  );
  let chosen;
  async function choose(item, clicked = false) {
    chosen = item;
    buttons.forEach((each, i) =>
      Object.assign(each, { ariaSelected: items[i] === item, tabIndex: items[i] === item ? 0 : -1 }),
    );
    panel.setAttribute("aria-labelledby", buttons[items.indexOf(item)].id);
    if (param && clicked) setQuery({ [param]: item === items[0] ? null : item.id });
    let content;
    try {
      content = item.render();
      if (content instanceof Promise) content = await content;
    } catch (error) {
      content = problem(error);
    }
    if (chosen === item) fill(panel, content);
  }
  const list = h("div.tab-list", { role: "tablist" }, buttons);
  arrowKeys(list, "[role=tab]", (tab) => tab.click());
  choose(items.find((item) => item.id === new URLSearchParams(location.search).get(param)) ?? items[0]);
  return h("div.tabs", list, panel);
}

/** What `live`'s renderer returns to leave the element as it is. */
export const UNCHANGED = Symbol("unchanged");

const FOCUSABLE = "a[href], button, summary, input, select, textarea, [tabindex]";

/**
 * Fills an element now, and again whenever one of these kinds of thing changes. The focus keeps its place.
 * @param {HTMLElement} element
 * @param {string | string[]} kinds
 * @param {AbortSignal} signal
 * @param {() => Promise<any>} render
 * @returns {Promise<() => Promise<void>>} Draws it again.
 */
export async function live(element, kinds, signal, render) {
  let [latest, shown] = [0, 0];
  async function draw() {
    const mine = ++latest;
    const content = await render();
    if (content === UNCHANGED) return;
    // Neither an open menu nor a click that has begun is taken from under the pointer.
    while (!signal.aborted && element.querySelector(":popover-open, :active")) await new Promise(requestAnimationFrame);
    if (signal.aborted || mine < shown) return;
    shown = mine;
    const place = [...element.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
    fill(element, content);
    /** @type {HTMLElement} */ (element.querySelectorAll(FOCUSABLE)[place])?.focus({ preventScroll: true });
  }
  onChange(kinds, draw, signal);
  await draw();
  return draw;
}
