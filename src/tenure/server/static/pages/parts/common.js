// What pages share. Its styles are loaded only by those for automation and governance.

import { get, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { badge, field, notice, sentence, status, worded } from "../../lib/ui.js";

/** @param {any} me */
export const mayChange = (me) => me.role !== "viewer";

/** The options of a select, from labels by value. @param {Record<string, string>} labels */
export const choices = (labels) => Object.entries(labels).map(([value, label]) => ({ value, label }));

/** An input's value. @param {any} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** A column of buttons, whose heading is for screen readers. @param {(row: any) => any} cell @returns {any} */
export const actionsColumn = (cell) => ({ label: h("span.unseen", "Actions"), numeric: true, cell });

/** A name, and a quieter line below it. @param {any} first @param {any} second */
export const twoLines = (first, second) =>
  h("div.two-lines", h("div", first), second && h("div.muted.small.clamp", second));

/** @param {string[]} rules */
export const ruleList = (rules) =>
  rules.length > 0 &&
  h(
    "span.row.wrap.rules",
    rules.map((rule) => h("code.chip", rule)),
  );

/** Fields side by side, where there is room. @param {...any} fields */
export const pair = (...fields) => h("div.pair", fields);

/** Fields that most people leave as they are. @param {boolean} open @param {...any} fields */
export const moreOptions = (open, ...fields) =>
  h("details.more", { open }, h("summary", "More options"), h("div.fields", fields));

/** The lines of a text area that are not blank. @param {string} text */
export const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

const TONES = {
  pending: "neutral",
  due: "info",
  queued: "info",
  missed: "warn",
  blocked: "bad",
  asked: "warn",
  untrusted: "warn",
  on: "good",
};

/** Like `status`, for the words that tasks, slots and hooks add. @param {string} state */
export function outcome(state) {
  if (!(state in TONES)) return status(state);
  const element = badge(state === "due" ? "Queued" : sentence(state), TONES[state]);
  element.classList.add("status");
  return element;
}

/** @param {string} run */
export const runLink = (run) => run && h("a.mono", { href: path`/runs/${run}` }, run);

/** The page of a run, or of a workflow's run. @param {string} id */
export const runAddress = (id) => `/${id.startsWith("w") ? "workflow-runs" : "runs"}/${encodeURIComponent(id)}`;

const MODES = [
  { value: "plan", label: "Plan: only reads" },
  { value: "default", label: "Default: asks before changes" },
  { value: "accept-edits", label: "Accept edits: asks before commands" },
  { value: "auto", label: "Auto: asks before leaving the sandbox" },
  { value: "bubble", label: "Bubble: asks whoever answers for it" },
];

/**
 * The modes that this user may choose.
 * @param {any} me @param {{value?: string, none?: string, label?: string}} [options] `none` labels the choice of no mode.
 */
export function modeField(me, { value, none = "As usual here", label = "Mode" } = {}) {
  const offered = (mode) =>
    mode.value === value || (mode.value === "auto" ? me.may_choose_auto : mode.value !== "bubble");
  const options = [none && { value: "", label: none }, ...MODES.filter(offered)];
  return field({ name: "mode", label, type: "select", value: value ?? "", options: options.filter(Boolean) });
}

/** A warning, unless a worker is running. @param {any} me @param {string} consequence */
export async function unlessWorking(me, consequence) {
  if ((await get("/api/workers/availability")).working) return null;
  const remedy = me.role === "admin" ? "Start one with `tenure worker`." : "Tell an admin.";
  return notice("warn", h("strong", "No worker is running, "), worded(`so ${consequence}. ${remedy}`));
}
