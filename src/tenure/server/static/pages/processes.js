// What is at work now, as a tree, and the runs that went before.

import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { setQuery } from "../lib/router.js";
import {
  attempt,
  avatar,
  button,
  empty,
  field,
  iconButton,
  live,
  money,
  number,
  pageHeader,
  section,
  segmented,
  status,
  table,
  time,
} from "../lib/ui.js";
import { mayChange } from "./parts/common.js";
import { kill, resume, send } from "./run/actions.js";

const PAGE = 50;
const FILTERS = [
  { value: "", label: "All" },
  { value: "done", label: "Done" },
  { value: "stopped", label: "Stopped" },
  { value: "failed", label: "Failed" },
];

const state = (name) => status(name === "dead" ? "interrupted" : name);
const agent = (name) => h("span.row", avatar(name), h("span.truncate", name));
const flatten = (processes, depth = 0) =>
  processes.flatMap((each) => [{ ...each, depth }, ...flatten(each.children, depth + 1)]);

function controls({ run, task, state, approvals }) {
  return h(
    "span.row.process-controls",
    approvals.length > 0 && button("Answer", { small: true, class: "wide", href: path`/approvals/${approvals[0]}` }),
    state === "dead" && button("Carry on", { small: true, onclick: () => resume(run) }),
    iconButton("send", "Send a message", { small: true, onclick: () => send(run) }),
    iconButton("x-circle", "Kill", { small: true, onclick: () => kill(run, task) }),
  );
}

const task = ({ task, depth = 0 }) =>
  h(
    "span.process-task",
    { class: depth > 0 && "delegated", style: { "--depth": depth } },
    depth > 0 && h("span.unseen", "Delegated: "),
    h("span.truncate", task),
  );

const tree = (processes, mayAct) =>
  table({
    label: "Live processes",
    rows: flatten(processes),
    href: ({ run }) => path`/runs/${run}`,
    empty: h("p.table.table-empty", "Nothing is at work or waiting."),
    columns: [
      { label: "Task", cell: task },
      { label: "Agent", wide: true, cell: (row) => agent(row.agent) },
      { label: "State", cell: (row) => state(row.state) },
      {
        label: "Tokens",
        numeric: true,
        wide: true,
        cell: ({ usage }) => number(usage.input_tokens + usage.output_tokens, { compact: true }),
      },
      { label: "Cost", numeric: true, wide: true, cell: ({ usage }) => money(usage.cost_usd) },
      { label: "Last step", numeric: true, wide: true, cell: (row) => h("span.muted", time(row.updated)) },
      mayAct && { label: h("span.unseen", "Actions"), cell: controls },
    ],
  });

const history = (runs, filtered) =>
  table({
    label: "Runs",
    rows: runs,
    href: ({ run }) => path`/runs/${run}`,
    empty: filtered
      ? h("p.table.table-empty", "No run matches.")
      : empty({
          icon: "processes",
          title: "No runs yet",
          text: "Every task is recorded here, whether it came from a chat, a schedule or a workflow.",
          action: button("Start a chat", { kind: "primary", href: "/chat" }),
        }),
    columns: [
      { label: "Task", cell: (row) => task({ task: row.task }) },
      { label: "Agent", wide: true, cell: (row) => agent(row.settings.agent) },
      { label: "State", cell: (row) => state(row.state) },
      { label: "Run", wide: true, cell: (row) => h("code.muted", row.run) },
      { label: "When", numeric: true, cell: (row) => h("span.muted", time(row.updated)) },
    ],
  });

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  const filter = {
    status: query.get("status") ?? "",
    session: query.get("session") ?? "",
    all: query.get("all") ?? "",
  };
  const [now, past] = [h("div.runs"), h("div.stack.runs")];
  let older = [];

  function narrow(change) {
    setQuery(Object.assign(filter, change));
    older = [];
    attempt(redraw);
  }

  async function page() {
    const newest = await get("/api/runs", { ...filter, limit: PAGE });
    const fresh = new Set(newest.map(({ run }) => run));
    const runs = [...newest, ...older.flat().filter(({ run }) => !fresh.has(run))];
    async function more() {
      older = [runs, await get("/api/runs", { ...filter, limit: PAGE, before: runs.at(-1).run })];
      await redraw();
    }
    return [
      history(runs, filter.status || filter.session),
      (older.at(-1) ?? newest).length === PAGE && h("div", button("Show more", { onclick: more })),
    ];
  }

  const toolbar = h(
    "div.toolbar",
    segmented({ label: "State", options: FILTERS, value: filter.status, onchange: (status) => narrow({ status }) }),
    filter.session && button("Of one conversation", { icon: "x", small: true, href: "/runs", title: "Show all runs" }),
    h("span.grow"),
    field({
      name: "all",
      type: "checkbox",
      label: "Include trials and chores",
      value: filter.all,
      onchange: (event) => narrow({ all: event.target.checked ? "true" : "" }),
    }),
  );
  const [redraw] = await Promise.all([
    live(past, "runs", signal, page),
    live(now, ["runs", "approvals", "spend"], signal, async () =>
      tree(await get("/api/processes"), mayChange(me)),
    ),
  ]);
  fill(
    root,
    pageHeader({ title: "Runs", description: "What your agents are doing now, and all that they have done." }),
    section("Live processes", now),
    section("History", toolbar, past),
  );
}
