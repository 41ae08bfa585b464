// Limits, and how much of each is used.

import { h } from "../../lib/dom.js";
import { bytes, meter, money, number } from "../../lib/ui.js";

export const compact = (/** @type {number} */ count) => number(count, { compact: true });
const PERIODS = { day: "today", month: "this month", ever: "in all" };

/** @param {string} label @param {number} used @param {number | null} limit @param {(amount: number) => string} shown */
export function allowance(label, used, limit, shown) {
  const share = limit === 0 ? 1 : used / limit;
  const bar = limit !== null && meter(share, { label, tone: share >= 1 ? "bad" : share >= 0.8 ? "warn" : "accent" });
  return h(
    "div.allowance",
    h(
      "div.spread",
      h("span", label),
      h("span.figure", shown(used), limit !== null && h("span.muted", ` of ${shown(limit)}`)),
    ),
    bar,
  );
}

/** @param {{quota: any, used: any}} account @param {boolean} [all] Also what has no limit. */
export function allowances({ quota, used }, all = false) {
  /** @type {[string, string, (amount: number) => string][]} */
  const kinds = [
    ["usd", `Spent ${PERIODS[quota.per]}`, money],
    ["tokens", `Tokens ${PERIODS[quota.per]}`, compact],
    ["runs", "Runs at work", number],
    ["storage_mb", "Storage", (mb) => bytes(mb * 1e6)],
  ];
  return kinds
    .filter(([key]) => all || quota[key] !== null)
    .map(([key, label, shown]) => allowance(label, used[key], quota[key], shown));
}

/** In a line. @param {any} quota */
export function limits({ usd, tokens, per, runs, storage_mb: storage }) {
  const period = per === "ever" ? "in all" : `a ${per}`;
  const parts = [
    usd !== null && `${money(usd)} ${period}`,
    tokens !== null && `${compact(tokens)} tokens ${period}`,
    runs !== null && `${runs} at once`,
    storage !== null && bytes(storage * 1e6),
  ];
  return parts.filter(Boolean).join(" · ");
}
