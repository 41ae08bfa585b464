// The evidence for a change to a skill: its trial, and the evolution that bred it.

import { ApiError, get, path } from "../../lib/api.js";
import { lineChart } from "../../lib/charts.js";
import { h } from "../../lib/dom.js";
import {
  badge,
  button,
  dialog,
  diff,
  duration,
  number,
  percent,
  plural,
  sentence,
  stats,
  table,
} from "../../lib/ui.js";
import { fold, labelled, meta } from "./parts.js";

const PROOF = 20;
const FUTILE = 0.2;
const STATES = {
  open: ["Undecided", "neutral"],
  proposed: ["Waits for you", "warn"],
  probation: ["On probation", "warn"],
  proven: ["Proven", "good"],
  accepted: ["Accepted", "good"],
  rejected: ["Rejected", "bad"],
  "rolled back": ["Rolled back", "bad"],
};

/** A candidate's state, as a label and a tone. @param {string} state @returns {[string, string]} */
export const stateOf = (state) => STATES[state] ?? [sentence(state), "neutral"];

const odds = (value) => (value >= 1000 ? number(value, { compact: true }) : `${+value.toPrecision(3)}`);
const claim = ({ on_cost: onCost }) => (onCost ? "cheaper and no worse" : "better");

export function evidence(trial) {
  const { cases, wins, losses } = trial;
  if (!cases) return h("p.muted", "No sealed case was counted.");
  const counts = [
    [wins, "won", "good"],
    [cases - wins - losses, "tied", "neutral"],
    [losses, "lost", "bad"],
  ];
  return h(
    "div.stack.tight",
    h(
      "div.tally",
      { "aria-hidden": true },
      counts.map(([count, , tone]) => count > 0 && h("span", { class: tone, style: { flexGrow: count } })),
    ),
    h("p", counts.map(([count, word]) => `${count} ${word}`).join(", "), ` of ${plural(cases, "sealed case")}`),
    h(
      "p.small.muted",
      `Evidence that it is ${claim(trial)}: `,
      h("strong.odds", odds(trial.evidence)),
      ` (${PROOF} proves it)`,
    ),
    h("div", button("Case by case", { small: true, icon: "chart", onclick: () => showTrial(trial) })),
  );
}

async function showTrial({ agent, id }) {
  const { candidate, bouts } = await get(path`/api/agents/${agent}/trials/${id}`);
  const mean = (side, key) => bouts.reduce((sum, bout) => sum + bout[side][key], 0) / bouts.length;
  const compared = (label, key, format) => ({
    label,
    value: format(mean("candidate", key)),
    hint: `against ${format(mean("incumbent", key))}`,
  });
  const result = ({ candidate: { score }, incumbent }) =>
    score === incumbent.score ? badge("Tied") : score > incumbent.score ? badge("Won", "good") : badge("Lost", "bad");
  const columns = [
    {
      label: "Sealed case",
      cell: (bout) =>
        h(
          bout.runs.length ? "a.clamped.quiet" : "span.clamped",
          { href: bout.runs.length ? path`/runs/${bout.runs[0]}` : null },
          bout.task || bout.case,
        ),
    },
    { label: "Result", cell: result },
    { label: "Evidence", numeric: true, cell: (bout) => odds(bout.evidence) },
  ];
  const chart = lineChart({
    label: "Evidence after each case",
    labels: ["Start", ...bouts.map((_, i) => `Case ${i + 1}`)],
    series: [{ name: "Evidence", values: [1, ...bouts.map((bout) => bout.evidence)] }],
    limits: [
      { value: PROOF, label: "Proven", tone: "good" },
      { value: FUTILE, label: "Rejected", tone: "bad" },
    ],
    log: true,
    format: odds,
    height: 170,
  });
  dialog({
    title: `The trial of ${Object.keys(candidate.after).join(", ")}`,
    description: `Both versions ran on cases that the change's author never saw. If it is no better, the evidence reaches ${PROOF} at most one time in ${PROOF}.`,
    wide: true,
    body: [
      stats([
        compared("Passed", "score", percent),
        compared("Tokens a case", "tokens", (tokens) => number(Math.round(tokens))),
        compared("Time a case", "seconds", duration),
      ]),
      labelled(`Evidence that it is ${claim(candidate)}`, chart),
      table({ label: "Cases", columns, rows: bouts }),
    ],
  });
}

/** @param {string} agent @param {string} skill */
export async function showEvolution(agent, skill) {
  const bred = await get(path`/api/agents/${agent}/evolutions/${skill}`).catch((error) => {
    throw error instanceof ApiError && error.status === 404
      ? new ApiError(404, `${skill} has not been evolved yet.`)
      : error;
  });
  const aims = { fix: "to fix failures", cost: "to cost less", cross: "crossed" };
  const variant = (each) =>
    h(
      "li",
      { class: [each.number === bred.winner ? "good current" : bred.front.includes(each.number) && "accent"] },
      h(
        "div.row.wrap",
        h("strong", each.number ? `Variant ${each.number}` : "Variant 0, as it was"),
        each.number === bred.winner && badge("Winner", "good"),
        each.state !== "measured" && badge(sentence(each.state)),
      ),
      meta(
        each.parents.length > 0 && `From ${each.parents.join(" and ")}, ${aims[each.aim]}`,
        ...(each.accuracy == null
          ? [each.reason]
          : [`${percent(each.accuracy)} right`, `${number(Math.round(each.tokens))} tokens`, duration(each.seconds)]),
      ),
      each.why && h("p.prewrap", each.why),
      each.diff && fold(new Map(), "", "Changes", () => diff(each.diff)),
    );
  dialog({
    title: `The latest evolution of ${skill}`,
    description: `${bred.finished ? "Finished" : "Not finished"}. Each variant is measured on ${plural(bred.cases, "development case")}; only a trial changes the skill.`,
    side: true,
    body: h("ol.lineage.bare", bred.variants.map(variant)),
  });
}
