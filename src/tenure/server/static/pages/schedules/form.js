// Making and changing a schedule.

import { advised } from "../../lib/advice.js";
import { get, patch, path, post } from "../../lib/api.js";
import { fill, h, newId } from "../../lib/dom.js";
import { dialog, field, icon, segmented, worded } from "../../lib/ui.js";
import { choices, linesOf, modeField, moreOptions, pair } from "../parts/common.js";
import { budgetField, inputFields, inputsIn } from "../workflows/starting.js";

const PHRASES = ["every weekday at 9am", "every 2h", "first of the month at 8", "tomorrow at 9"];
export const OVERLAP = { skip: "Skip the new run", queue: "Run it afterwards", allow: "Run them side by side" };
export const MISSED = { skip: "Skip it", run: "Run it anyway" };

/** A time as the clock in its own zone shows it. @param {string} iso */
export const onTheClock = (iso) =>
  new Date(`${iso.slice(0, 19)}Z`).toLocaleString(undefined, {
    timeZone: "UTC",
    weekday: "short",
    day: "numeric",
    month: "short",
    year: +iso.slice(0, 4) === new Date().getFullYear() ? undefined : "numeric",
    hour: "numeric",
    minute: "2-digit",
  });

/** As it would be typed. @param {number} seconds */
export const span = (seconds) =>
  seconds % 3600 ? (seconds % 60 ? `${seconds}s` : `${seconds / 60}m`) : `${seconds / 3600}h`;

function times(had) {
  const zones = h(
    "datalist",
    { id: newId() },
    ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) => h("option", { value })),
  );
  const preview = h("div.coming", { role: "status" });
  let timer;
  const changed = () => (clearTimeout(timer), (timer = setTimeout(look, 250)));
  const fields = [
    field({
      name: "schedule",
      label: "When",
      value: had.schedule,
      required: true,
      placeholder: PHRASES[0],
      oninput: changed,
    }),
    field({
      name: "timezone",
      label: "Time zone",
      value: had.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
      required: true,
      list: zones.id,
      oninput: changed,
    }),
  ];
  const [when, zone] = fields.map((each) => each.querySelector("input"));
  const suggest = (phrase) =>
    h("button.suggestion", { type: "button", onclick: () => ((when.value = phrase), when.focus(), look()) }, phrase);

  async function look() {
    const asked = { schedule: when.value, timezone: zone.value, count: 3 };
    preview.className = "coming";
    if (!asked.schedule.trim())
      return fill(preview, h("span.row.wrap", PHRASES.map(suggest), h("span.muted", "or cron")));
    const found = await post("/api/schedules/preview", asked).catch((error) => ({ problem: error.message }));
    if (asked.schedule !== when.value || asked.timezone !== zone.value) return;
    preview.classList.add(found.problem ? "warn" : "good");
    fill(
      preview,
      icon(found.problem ? "alert" : "calendar"),
      h(
        "span",
        found.problem
          ? worded(advised(found.problem))
          : ["Next: ", found.times.map((at, i) => [i > 0 && "  ·  ", h("time", onTheClock(at))])],
      ),
    );
  }
  look();
  return h("div.stack.tight", h("div.pair.uneven", fields), preview, zones);
}

function work(had, workflows, agents) {
  const element = h("div.fields");
  const inputs = h("div.fields.slot");
  const names = [...new Set([had.workflow, ...workflows.map((each) => each.name)].filter(Boolean))];
  function showInputs(name) {
    const workflow = workflows.find((each) => each.name === name);
    fill(inputs, workflow && inputFields(workflow, name === had.workflow ? had.inputs : {}));
  }
  const kinds = {
    task: [
      field({
        name: "task",
        label: "Task",
        type: "textarea",
        value: had.task,
        required: true,
        placeholder: "Search for news on tidal power, and sum up the top five",
      }),
      agents.length > 1 &&
        field({ name: "agent", label: "Agent", type: "select", value: had.agent ?? agents[0], options: agents }),
    ],
    workflow: [
      field({
        name: "workflow",
        label: "Workflow",
        type: "select",
        value: had.workflow || names[0],
        options: names,
        onchange: (event) => showInputs(event.target.value),
      }),
      inputs,
    ],
  };
  const value = had.workflow ? "workflow" : "task";
  showInputs(had.workflow || names[0]);
  fill(element, kinds[value]);
  const options = [
    { value: "task", label: "A task" },
    { value: "workflow", label: "A workflow" },
  ];
  return [
    names.length > 0 &&
      h("div", segmented({ label: "What it runs", options, value, onchange: (kind) => fill(element, kinds[kind]) })),
    element,
  ];
}

/** Only what differs from `had` is sent, so that the times and all else stay as they are. */
function changes(values, had) {
  const { schedule, timezone, name, task, workflow, agent, mode, deliver, budget, overlap, missed, grace, model } =
    values;
  const wished = {
    ...{ schedule, timezone, task, workflow, deliver, budget, overlap, missed },
    ...{ name: name || undefined, mode: mode || undefined, allow: linesOf(values.allow ?? "") },
    ...(workflow ? { inputs: inputsIn(values), agent: "assistant", model: "" } : { agent, model }),
    grace: grace || undefined,
  };
  const before = had.id ? { ...had, model: had.model ?? "", grace: span(had.grace) } : {};
  const differs = ([key, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(before[key]);
  const found = Object.fromEntries(Object.entries(wished).filter(differs));
  return found.workflow ? { ...found, inputs: inputsIn(values) } : found;
}

/** @param {any} me @param {any} [had] A schedule, or what a new one starts from. @returns {Promise<any>} The schedule, if it was saved. */
export async function editSchedule(me, had = {}) {
  const [workflows, roster] = await Promise.all([get("/api/workflows"), get("/api/agents")]);
  const agents = [
    ...new Set(
      ["assistant", had.agent, ...roster.filter((each) => each.state === "active").map((each) => each.name)].filter(
        Boolean,
      ),
    ),
  ];
  const destinations = `\`inbox\`${me.role === "admin" ? ", `file:digest.md` in your workspace, `webhook:NAME`," : ""} or the name of a chat app.`;
  const more = moreOptions(
    false,
    !had.learn &&
      field({
        name: "allow",
        label: "Grants",
        type: "code",
        rows: 2,
        value: had.allow?.join("\n"),
        placeholder: "shell(git pull)",
        hint: "One rule a line. Such calls run unasked, for this schedule alone.",
      }),
    pair(
      budgetField(had.budget, "Budget for a run, in US dollars"),
      !had.learn && field({ name: "model", label: "Model", value: had.model, placeholder: "The server's" }),
    ),
    pair(
      field({
        name: "overlap",
        label: "If the last run is not over",
        type: "select",
        value: had.overlap ?? "skip",
        options: choices(OVERLAP),
      }),
      field({ name: "grace", label: "It may start late by", value: span(had.grace ?? 4 * 3600) }),
      field({
        name: "missed",
        label: "If it is later still",
        type: "select",
        value: had.missed ?? "skip",
        options: choices(MISSED),
      }),
    ),
  );
  return dialog({
    title: had.id ? `Edit ${had.name}` : "New schedule",
    wide: true,
    submit: had.id ? "Save" : "Add schedule",
    body: [
      times(had),
      !had.learn && work(had, workflows, agents),
      pair(
        field({ name: "name", label: "Name", value: had.name, placeholder: "From the task" }),
        modeField(me, { value: had.mode, none: had.mode ? "" : "As usual here" }),
      ),
      field({
        name: "deliver",
        label: "Send the result to",
        value: had.deliver,
        placeholder: "inbox",
        hint: worded(destinations),
      }),
      more,
    ],
    onSubmit(values) {
      const body = changes(values, had);
      if (!had.id) return post("/api/schedules", body);
      return Object.keys(body).length ? patch(path`/api/schedules/${had.id}`, body) : had;
    },
  });
}
