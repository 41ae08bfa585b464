// A specialist's tier and readiness, in words and marks.

import { h } from "../../lib/dom.js";
import { badge, icon, number, plural, sentence } from "../../lib/ui.js";

export const TIERS = [
  {
    id: "student",
    tone: "neutral",
    earned: "Where everyone starts",
    may: "Works in a throwaway copy, and hands back an answer or a diff.",
  },
  {
    id: "intern",
    tone: "info",
    earned: "At readiness 0.60",
    may: "May ask to apply a change or to make an external call.",
  },
  {
    id: "supervised",
    tone: "accent",
    earned: "At readiness 0.80",
    may: "Edits and runs code unasked. A sample goes to review.",
  },
  {
    id: "autonomous",
    tone: "good",
    earned: "At readiness 0.90, with your sign-off",
    may: "Also makes the external calls that its position grants.",
  },
];

export const toneOf = (tier) => TIERS.find((each) => each.id === tier).tone;

export const standingBadges = ({ tier, granted, state }) => [
  badge(`${sentence(tier)}${granted ? " · granted" : ""}`, toneOf(tier)),
  state !== "active" && badge(sentence(state), state === "paused" ? "warn" : "neutral"),
];

/** Rounded down, so that it never shows a bar that has not been reached. @param {number} readiness */
export const figure = (readiness) => readiness.toFixed(4).slice(0, 4);

export const awaitsSignOff = ({ next }) => !!next?.sign_off && !next.successes;

export function needs({ next }) {
  if (!next) return "It has the highest tier.";
  if (!next.successes) return next.sign_off ? "Ready for your sign-off." : `Ready for ${sentence(next.tier)}.`;
  const more = plural(next.successes, "more success", "more successes");
  return `${more} to ${sentence(next.tier)}${next.sign_off ? ", then your sign-off" : ""}.`;
}

/** From 0 to 1, with a notch at the next tier's bar. */
export function gauge({ readiness, next, tier }) {
  const text = `${figure(readiness)}${next ? ` of the ${next.bar.toFixed(2)} that ${sentence(next.tier)} takes` : ""}`;
  return h(
    "span.gauge",
    {
      class: tier === "student" ? "info" : toneOf(tier),
      role: "meter",
      "aria-label": "Readiness",
      "aria-valuemax": 1,
      "aria-valuenow": readiness,
      "aria-valuetext": text,
      title: text,
    },
    h("span", { style: { width: `${readiness * 100}%` } }),
    next && h("i", { style: { left: `${next.bar * 100}%` } }),
  );
}

/** The four tiers. @param {string} [tier] The one that is held. */
export function ladder(tier) {
  const held = TIERS.findIndex((each) => each.id === tier);
  const rung = ({ id, earned, may }, i) =>
    h(
      "li",
      { class: i <= held && "reached", "aria-current": i === held ? "step" : null },
      h("div.row", h("span.rung", i < held ? icon("check") : i + 1), h("h3", sentence(id))),
      h("div.rung-text", h("p", may), h("p.muted", earned)),
    );
  return h("ol.ladder", { "aria-label": "Tiers" }, TIERS.map(rung));
}

/** A task often costs a cent or two, which two decimals could not tell apart. */
const price = (usd) => `$${usd >= 0.1 ? usd.toFixed(2) : usd.toLocaleString("en", { maximumSignificantDigits: 2 })}`;

/** What tasks cost: in money if all have a price, and otherwise in tokens. @param {any[]} curve */
export function costs(curve) {
  const priced = curve.every((point) => point.usd != null) && curve.some((point) => point.usd);
  return {
    values: curve.map((point) => (priced ? point.usd : point.tokens)),
    format: priced ? price : (tokens) => number(Math.round(tokens), { compact: true }),
    unit: priced ? "" : " tokens",
  };
}
