// Numbers and times, as people read them.

import { h } from "../dom.js";

const NOTHING = "–";

/** @param {number | null | undefined} value @param {{compact?: boolean}} [options] */
export function number(value, { compact = false } = {}) {
  if (value == null) return NOTHING;
  return value.toLocaleString("en", compact ? { notation: "compact", maximumFractionDigits: 1 } : {});
}

/** Dollars. Under a cent, two digits that count. @param {number | null | undefined} usd */
export function money(usd) {
  if (usd == null) return NOTHING;
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  const digits = usd > 0 && usd < 0.01 ? 4 : 2;
  return usd.toLocaleString("en", { style: "currency", currency: "USD", minimumFractionDigits: digits });
}

/** @param {number | null | undefined} fraction */
export const percent = (fraction) => (fraction == null ? NOTHING : `${Math.round(fraction * 100)}%`);

/** @param {number} count @param {string} one */
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** @param {string} text */
export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

/** "max_steps" becomes "Max steps". @param {string} name */
export const sentence = (name) => capitalised(name.replaceAll("_", " "));

/** A message from the server, with what it has in `backticks` set as code. @param {string} text */
export const worded = (text) =>
  text && text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h("code.quoted", part) : part));

/** @param {number | null | undefined} seconds */
export function duration(seconds) {
  if (seconds == null) return NOTHING;
  if (seconds < 0.9995) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
  return `${Math.floor(whole / 86400)} d ${Math.floor((whole % 86400) / 3600)} h`;
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${+(count / 1000 ** power).toFixed(1)} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @param {string | number | Date} when An ISO time, or Unix time in seconds. */
export const toDate = (when) => new Date(typeof when === "number" ? when * 1000 : when);

/** @param {string | number | Date} when */
export const fullTime = (when) => toDate(when).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Whether `time` gives its distance from now, and not its date. @param {string | number | Date} when */
export const isNear = (when) => Math.abs(Date.now() - toDate(when).getTime()) < 7 * 86_400_000;

/** @param {Date} date */
function relative(date) {
  const seconds = (Date.now() - date.getTime()) / 1000;
  const size = Math.abs(seconds);
  if (size < 45) return seconds < -5 ? "in a moment" : "just now";
  if (!isNear(date)) {
    const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    return date.toLocaleDateString(undefined, { day: "numeric", month: "short", year });
  }
  const [length, unit] = size < 3570 ? [60, "min"] : size < 84600 ? [3600, "h"] : [86400, "d"];
  const span = `${Math.round(size / length)} ${unit}`;
  return seconds < 0 ? `in ${span}` : `${span} ago`;
}

/** "5 min ago", with the exact time on hover. @param {string | number | Date | null | undefined} when */
export function time(when) {
  const date = when == null ? null : toDate(when);
  if (!date || Number.isNaN(date.getTime())) return h("span.muted", NOTHING);
  return h("time.relative", { datetime: date.toISOString(), title: fullTime(date) }, relative(date));
}

/** Brings every `time` in the document up to date. */
export function tick() {
  for (const each of document.querySelectorAll("time.relative")) {
    each.textContent = relative(new Date(each.getAttribute("datetime")));
  }
}
