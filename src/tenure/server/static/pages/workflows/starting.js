// Starting a workflow, and the list of its runs.

import { post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { navigate } from "../../lib/router.js";
import { dialog, duration, field, table, time, worded } from "../../lib/ui.js";
import { asText, modeField, moreOptions, outcome, pair, ruleList } from "../parts/common.js";

const FORMS = { list: "One item a line, or a JSON list.", object: "A JSON object." };

/** A field for each input. @param {any} workflow @param {Record<string, any>} [values] */
export const inputFields = (workflow, values = {}) =>
  Object.entries(workflow.inputs).map(([name, input]) => {
    const value = Object.hasOwn(values, name) ? values[name] : input.default;
    const hint = worded([input.description, FORMS[input.type]].filter(Boolean).join(" "));
    const common = { name: `input:${name}`, label: name, hint };
    if (input.type === "boolean")
      return field({ ...common, type: "checkbox", value: value === true || value === "true" });
    const text = asText(value ?? "");
    const type = input.type === "number" ? "number" : FORMS[input.type] || text.includes("\n") ? "textarea" : "text";
    return field({ ...common, type, value: text, required: input.default === null });
  });

/** What those fields hold. @param {Record<string, any>} values */
export const inputsIn = (values) =>
  Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) =>
      name.startsWith("input:") && value !== null ? [[name.slice(6), value]] : [],
    ),
  );

/** @param {string[]} rules @param {string} label */
export const grantField = (rules, label) =>
  rules.length > 0 &&
  field({
    name: "grant",
    type: "checkbox",
    label,
    hint: [ruleList(rules), h("br"), "Otherwise each such call asks first."],
  });

/** @param {number} [value] */
export const budgetField = (value, label = "Budget in US dollars", placeholder = "No limit") =>
  field({ name: "budget", label, type: "number", min: 0, value, placeholder });

/** Asks for its inputs, starts it, and goes to its run. @param {any} me @param {any} workflow @param {Record<string, any>} [inputs] */
export async function start(me, workflow, inputs) {
  const asked = workflow.allow.filter((rule) => !workflow.granted.includes(rule));
  const fields = inputFields(workflow, inputs);
  const report = await dialog({
    title: `Run ${workflow.name}`,
    description: worded(workflow.description),
    body: [
      fields,
      grantField(asked, "Allow what it asks for, in this run"),
      moreOptions(!fields.length, pair(modeField(me), budgetField())),
    ],
    submit: "Run",
    onSubmit: (values) =>
      post("/api/workflow-runs", {
        workflow: workflow.name,
        version: workflow.version,
        inputs: inputsIn(values),
        grant: !!values.grant,
        mode: values.mode || null,
        budget: values.budget,
      }),
  });
  if (report) navigate(`/workflow-runs/${report.run}`);
}

/** @param {any[]} runs @param {{named?: boolean, empty?: any}} [options] */
export const runTable = (runs, { named = true, empty } = {}) =>
  table({
    label: "Runs",
    rows: runs,
    empty,
    href: (run) => `/workflow-runs/${run.run}`,
    columns: [
      named && { label: "Workflow", cell: (run) => run.name },
      { label: "Run", cell: (run) => h("span.mono", { class: named && "muted" }, run.run), wide: named },
      { label: "Status", cell: (run) => outcome(run.status) },
      { label: "Started", cell: (run) => time(run.created) },
      {
        label: "Took",
        numeric: true,
        wide: true,
        cell: (run) => (["running", "waiting"].includes(run.status) ? "" : duration(run.updated - run.created)),
      },
    ],
  });
