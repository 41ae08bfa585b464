// One task, beside the graph: what it is, and in a run what came of it.

import { h } from "../../lib/dom.js";
import {
  button,
  card,
  code,
  duration,
  facts,
  markdown,
  notice,
  plural,
  sentence,
  table,
  time,
  worded,
} from "../../lib/ui.js";
import { asText, outcome, runLink } from "../parts/common.js";
import { labelOf } from "./graph.js";

const MOST_ITEMS = 50;
const LONGEST = 20_000; // characters of output that are drawn
const ON_FAILURE = { skip: "Its dependents are skipped", continue: "The workflow goes on" };

const part = (title, ...children) => h("div.stack.tight", h("h3", title), children);
/** A task's or a workflow's output. What a model wrote is Markdown. @param {any} value @param {boolean} written */
export function output(value, written) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  if (text.length > LONGEST)
    return [
      code(text.slice(0, LONGEST)),
      h("p.hint", `The first ${plural(LONGEST, "character")} of ${text.length.toLocaleString("en")}.`),
    ];
  return written && typeof value === "string" ? markdown(text) : code(text);
}

/** @param {any} task @param {string[]} needs */
function settings(task, needs) {
  const mono = (value) => value && h("code", asText(value));
  return [
    ["Waits for", needs.join(", ")],
    ["Only if", mono(task.condition)],
    ["For each of", mono(task.for_each)],
    ["Time limit", task.timeout && duration(task.timeout)],
    ["Retries", task.retry.attempts > 1 && `Up to ${plural(task.retry.attempts, "attempt")}`],
    ["If it fails", ON_FAILURE[task.on_failure]],
    ["After a crash", task.idempotent && "It may run again"],
    ["Checks", task.checks.length > 0 && plural(task.checks.length, "check")],
  ];
}

const given = (task) => Object.entries(task.arguments).map(([name, value]) => part(sentence(name), code(value)));

/** @param {any} task @param {string[]} needs */
export const definition = (task, needs) =>
  card(
    { title: task.id, description: labelOf(task) },
    settings(task, needs).some(([, value]) => value) && facts(settings(task, needs)),
    given(task),
  );

/** @param {any} task @param {any} state @param {any[]} log Of the whole run. */
export function standing(task, state, log) {
  const latest = new Map(log.filter((each) => each.step === task.id && each.run).map((each) => [each.attempt, each]));
  const attempts = [...latest.values()].map(({ attempt, what, detail, run }) =>
    h(
      "li",
      h("div.spread", h("span", `${attempt}. ${what === "started" ? "At work" : sentence(what)}`), runLink(run)),
      detail && detail !== state.error && h("p.hint", detail),
    ),
  );
  const hasOutput = state.status === "done" && state.output != null && state.output !== "";
  const element = card(
    { title: task.id, description: labelOf(task), actions: outcome(state.status) },
    state.error && notice(state.status === "failed" ? "bad" : "warn", h("span.prewrap", worded(state.error))),
    facts([
      ["Started", state.started && time(state.started)],
      ["Took", state.started && state.ended && duration(state.ended - state.started)],
      ["Taint", state.tainted && "It holds untrusted content"],
      ...settings(task, state.needs),
    ]),
    hasOutput && part("Output", output(state.output, task.type === "agent")),
    state.items?.length > 0 && part("Items", items(state.items)),
    attempts.length > 1 && part("Attempts", h("ol.attempts", attempts)),
    state.status === "pending" && given(task),
    state.run && h("div", button("Open its run", { href: `/runs/${state.run}`, small: true, icon: "processes" })),
  );
  element.classList.add("task");
  return element;
}

/** Of many, those that need a look come first. */
function items(all) {
  const numbered = all.map((item, index) => ({ ...item, index }));
  const calm = (item) => +["done", "pending"].includes(item.status);
  const rows = (all.length > MOST_ITEMS ? numbered.sort((a, b) => calm(a) - calm(b)) : numbered).slice(0, MOST_ITEMS);
  const columns = [
    { label: "Item", cell: (item) => item.index },
    { label: "Status", cell: (item) => h("span", { title: item.error }, outcome(item.status)) },
    { label: "Run", cell: (item) => runLink(item.run) },
  ];
  return [
    table({ label: "Items", columns, rows }),
    all.length > rows.length && h("p.hint", `And ${all.length - rows.length} more.`),
  ];
}
