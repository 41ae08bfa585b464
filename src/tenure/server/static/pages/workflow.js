// One stored workflow: its graph, runs, text and versions.

import { del, get, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import {
  badge,
  button,
  card,
  confirm,
  dialog,
  diff,
  empty,
  facts,
  live,
  menu,
  notice,
  pageHeader,
  table,
  tabs,
  time,
  toast,
  worded,
} from "../lib/ui.js";
import { actionsColumn, asText, mayChange, ruleList, twoLines } from "./parts/common.js";
import { listing } from "./parts/editor.js";
import { share } from "./parts/sharing.js";
import { graph, needsOf } from "./workflows/graph.js";
import { runTable, start } from "./workflows/starting.js";
import { definition } from "./workflows/task.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, query, signal, me }) {
  const here = path`/workflows/${params.name}`;
  const versions = await get(`/api${here}/history`);
  const newest = versions.at(-1);
  const workflow = await get(`/api${here}`, { version: query.get("version") ?? newest.version });
  const current = workflow.version === newest.version && !newest.removed;
  const run = () =>
    mayChange(me) && current && button("Run", { icon: "play", kind: "primary", onclick: () => start(me, workflow) });
  const edit = withQuery(`${here}/edit`, { version: current ? null : workflow.version });

  async function remove() {
    const text = "Its versions are kept, and runs that have begun go on. Schedules and hooks that name it will fail.";
    if (!(await confirm({ title: `Remove ${workflow.name}?`, text, action: "Remove", danger: true }))) return;
    await del(`/api${here}`);
    toast(`Removed ${workflow.name}.`);
    navigate("/workflows");
  }

  async function runs() {
    const element = h("div.stack");
    await live(element, ["workflows", "workflow-runs"], signal, async () =>
      runTable(await get("/api/workflow-runs", { workflow: workflow.name, limit: 100 }), {
        named: false,
        empty: empty({ icon: "play", title: "It has not run yet", action: run() }),
      }),
    );
    return element;
  }

  const more = [
    { label: "Schedule it", icon: "calendar", href: withQuery("/schedules", { workflow: workflow.name }) },
    { label: "Share", icon: "share", onclick: () => share("workflow", workflow.name) },
    { label: "Remove", icon: "trash", danger: true, onclick: remove },
  ];
  const outdated = newest.removed
    ? "This workflow was removed."
    : ["This is an earlier version. ", h("a", { href: here }, "See the current one")];
  fill(
    root,
    pageHeader({
      title: workflow.name,
      description: worded(workflow.description),
      back: { href: "/workflows", label: "Workflows" },
      badges: badge(`Version ${workflow.version}`),
      actions: mayChange(me) && [
        button(current ? "Edit" : "Restore", { icon: current ? "edit" : "undo", href: edit }),
        run(),
        current && menu(more),
      ],
    }),
    !current && notice("warn", outdated),
    tabs([
      { id: "graph", label: "Graph", render: () => overview(workflow, signal) },
      { id: "runs", label: "Runs", render: runs },
      { id: "source", label: "Source", render: () => listing(workflow.source, "Source") },
      { id: "versions", label: "Versions", count: versions.length, render: () => history(here, versions) },
    ]),
  );
}

function overview(workflow, signal) {
  const panel = h("div");
  const needs = needsOf(workflow);
  function choose(id) {
    drawn.select(id);
    fill(
      panel,
      definition(
        workflow.tasks.find((task) => task.id === id),
        needs.get(id),
      ),
    );
  }
  const drawn = graph(workflow, { signal, onSelect: choose });
  choose(workflow.tasks[0].id);
  const inputs = Object.entries(workflow.inputs).map(([name, input]) => [
    name,
    twoLines(
      input.default === null ? "Must be given" : asText(input.default) || h("span.muted", "Optional"),
      worded(input.description),
    ),
  ]);
  const asked = workflow.allow.filter((rule) => !workflow.granted.includes(rule));
  const rights = facts([
    ["Granted", ruleList(workflow.granted)],
    ["Not granted", ruleList(asked)],
  ]);
  return h(
    "div.columns",
    drawn.element,
    h(
      "div.stack",
      panel,
      inputs.length > 0 && card({ title: "Inputs" }, facts(inputs)),
      workflow.allow.length > 0 && card({ title: "What it may do unasked" }, rights),
    ),
  );
}

function history(here, versions) {
  async function changes({ version }) {
    const found = await get(`/api${here}/changes`, { version });
    await dialog({
      title: `Changes in version ${version}`,
      wide: true,
      body: found.diff ? diff(found.diff) : h("p.muted", "The text is the same."),
    });
  }
  const state = (each) =>
    each === versions.at(-1) && (each.removed ? badge("Removed", "bad") : badge("Current", "accent"));
  return table({
    label: "Versions",
    rows: versions.toReversed(),
    href: (each) => `${here}?version=${each.version}`,
    columns: [
      { label: "Version", cell: (each) => h("span.row", each.version, state(each)) },
      { label: "Stored", cell: (each) => time(each.added) },
      { label: "Tasks", wide: true, cell: (each) => each.tasks.length },
      { label: "Granted", wide: true, cell: (each) => ruleList(each.granted) || h("span.muted", "Nothing") },
      actionsColumn((each) => button("Changes", { small: true, onclick: () => changes(each) })),
    ],
  });
}
