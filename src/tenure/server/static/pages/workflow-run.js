// One run of a workflow, as it goes.

import { get, path, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { setQuery } from "../lib/router.js";
import {
  announce,
  button,
  card,
  confirm,
  dialog,
  duration,
  facts,
  field,
  fullTime,
  live,
  meter,
  money,
  notice,
  number,
  pageHeader,
  sentence,
  stats,
  table,
  time,
} from "../lib/ui.js";
import { asText, mayChange, modeField, outcome, pair, runLink, unlessWorking } from "./parts/common.js";
import { graph } from "./workflows/graph.js";
import { budgetField, start } from "./workflows/starting.js";
import { output, standing } from "./workflows/task.js";

const MOST_LOGGED = 300;
const isOpen = (report) => ["running", "waiting"].includes(report.status);

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, query, signal, me }) {
  const address = path`/api/workflow-runs/${params.id}`;
  const workflow = await get(`${address}/workflow`);
  const [top, panel, given, below] = [h("div.stack"), h("div"), h("div.slot"), h("div.stack")];
  const drawn = graph(workflow, { signal, onSelect: (id) => (setQuery({ task: (chosen = id) }), showTask()) });
  let chosen = query.get("task");
  let report, log;
  const last = new Map();

  /** Leaves alone what has not changed, and with it the focus, the selection and the scrolling there. */
  function redraw(element, shown, content) {
    const text = JSON.stringify(shown);
    if (last.get(element) !== text) fill(element, content());
    last.set(element, text);
  }

  function showTask() {
    const task = workflow.tasks.find((each) => each.id === chosen) ?? mostTelling(workflow, report);
    drawn.select(task.id);
    redraw(panel, [task.id, report.tasks[task.id]], () => standing(task, report.tasks[task.id], log));
  }

  async function act(what, body = {}) {
    await post(`${address}/${what}`, body);
    await update();
  }

  root.append(top, h("div.columns", drawn.element, h("div.stack", panel, given)), below);
  const update = await live(top, ["workflows", "workflow-runs", "approvals"], signal, async () => {
    const found = await Promise.all([get(address), get(`${address}/log`)]);
    if (!(report?.updated > found[0].updated)) {
      if (report && report.status !== found[0].status) announce(`${workflow.name}: ${found[0].status}`);
      [report, log] = found;
    }
    drawn.update(report.tasks);
    showTask();
    redraw(given, report.inputs, () => inputs(report));
    redraw(below, [report.status, log.length], () => record(workflow, report, log));
    const idle = report.status === "running" && (await unlessWorking(me, "its tasks wait"));
    return [
      header(report, mayChange(me) && actions(me, report, act)),
      idle,
      questions(report, mayChange(me) && act),
      figures(report),
    ];
  });
}

function mostTelling(workflow, report) {
  const first = (status) => workflow.tasks.find((task) => report.tasks[task.id].status === status);
  return (
    first("failed") ??
    first("waiting") ??
    first("running") ??
    workflow.tasks.findLast((task) => report.tasks[task.id].status === "done") ??
    workflow.tasks[0]
  );
}

function header(report, actions) {
  const stored = report.version && path`/workflows/${report.name}`;
  return pageHeader({
    title: report.name,
    badges: outcome(report.status),
    description: [
      "Run ",
      h("span.mono", report.run),
      stored && [" of ", h("a", { href: `${stored}?version=${report.version}` }, `version ${report.version}`)],
    ],
    back: stored ? { href: `${stored}?tab=runs`, label: "All its runs" } : { href: "/workflows", label: "Workflows" },
    actions,
  });
}

function actions(me, report, act) {
  async function cancel() {
    const text = "Tasks that are at work are stopped. What is done stays done, and you can go on from there later.";
    if (await confirm({ title: "Cancel this run?", text, action: "Cancel the run", danger: true })) await act("cancel");
  }
  const goOn = () =>
    dialog({
      title: report.status === "failed" ? "Rerun from the failed task" : "Go on from where it stopped",
      description: "Finished tasks keep their results.",
      body: pair(
        modeField(me, { none: "As before" }),
        budgetField(undefined, "New total budget in US dollars", "As before"),
      ),
      submit: "Rerun",
      onSubmit: ({ mode, budget }) => act("rerun", { mode: mode || null, budget }),
    });
  const again = async () => start(me, await get(path`/api/workflows/${report.name}`), report.inputs);
  if (isOpen(report)) return button("Cancel run", { icon: "stop", kind: "danger", onclick: cancel });
  return [
    report.version && button("Run again", { icon: "play", onclick: again }),
    report.status !== "done" &&
      button(report.status === "failed" ? "Rerun from failure" : "Go on", {
        icon: "refresh",
        kind: "primary",
        onclick: goOn,
      }),
  ];
}

/** What the run waits to be told. */
function questions(report, act) {
  const asks = report.approvals.map((request) =>
    notice(
      "warn",
      h(
        "div.spread.wrap",
        h("span.grow.asking", h("strong", "Waiting for approval: "), request.summary || request.tool),
        button("Review", { small: true, href: path`/approvals/${request.id}` }),
      ),
    ),
  );
  const verdicts = [
    { value: "again", label: "It did not happen: run it again" },
    { value: "done", label: "It did happen: count it done" },
    { value: "failed", label: "Count it failed" },
  ];
  const settle = (task) =>
    dialog({
      title: `What became of ${task}?`,
      body: [
        field({ name: "verdict", label: "Outcome", type: "select", options: verdicts, value: "again" }),
        field({ name: "output", label: "Its output, if it is done", type: "textarea" }),
      ],
      submit: "Go on",
      onSubmit: (values) => act("settle", { task, ...values }),
    });
  const doubts = report.unknown.map((task) =>
    notice(
      "warn",
      h(
        "div.spread.wrap",
        h("span", h("strong", task), " was cut short, and may or may not have had its effect."),
        act && button("Settle", { small: true, onclick: () => settle(task) }),
      ),
    ),
  );
  return [asks, doubts];
}

function figures(report) {
  const tasks = Object.values(report.tasks);
  const done = tasks.filter((task) => task.status === "done").length;
  const { cost_usd: cost, model_calls: calls, input_tokens: sent, output_tokens: written } = report.usage;
  const tone = { done: "good", failed: "bad", running: "accent" }[report.status] ?? "warn";
  return stats([
    {
      label: "Tasks done",
      value: `${done} of ${tasks.length}`,
      hint: meter(report.status === "done" ? 1 : done / tasks.length, { tone }),
    },
    { label: "Started", value: time(report.created), hint: fullTime(report.created) },
    {
      label: isOpen(report) ? "Last change" : "Took",
      value: isOpen(report) ? time(report.updated) : duration(report.updated - report.created),
    },
    {
      label: "Cost",
      value: calls && cost === null ? "Unknown" : money(cost ?? 0),
      hint: calls
        ? `${number(sent + written, { compact: true })} tokens`
        : `No model has answered${isOpen(report) ? " yet" : ""}`,
    },
  ]);
}

function inputs(report) {
  const pairs = Object.entries(report.inputs).map(([name, value]) => [
    name,
    h("span.prewrap", asText(value).slice(0, 1000) || "–"),
  ]);
  return pairs.length > 0 && card({ title: "Inputs" }, facts(pairs));
}

function record(workflow, report, log) {
  const written = workflow.tasks.some(
    (task) => task.type === "agent" && report.tasks[task.id].output === report.output,
  );
  const columns = [
    {
      label: "Time",
      cell: (each) => h("time.muted", { title: fullTime(each.at) }, new Date(each.at * 1000).toLocaleTimeString()),
    },
    { label: "Task", cell: (each) => each.step || h("span.muted", "–") },
    { label: "Event", cell: (each) => sentence(each.what) + (each.attempt > 1 ? `, attempt ${each.attempt}` : "") },
    { label: "Detail", wide: true, cell: (each) => h("span.muted", each.detail.slice(0, 200)) },
    { label: "Run", wide: true, cell: (each) => runLink(each.run) },
  ];
  return [
    report.status === "done" &&
      report.output != null &&
      report.output !== "" &&
      card({ title: "Output" }, output(report.output, written)),
    card(
      {
        title: "Log",
        description: log.length > MOST_LOGGED && `The latest ${MOST_LOGGED} of ${number(log.length)} entries.`,
        flush: true,
      },
      table({ label: "Log", columns, rows: log.slice(-MOST_LOGGED).reverse(), empty: "Nothing has happened yet." }),
    ),
  ];
}
