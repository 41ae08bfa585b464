// The stored workflows, and the latest runs of any.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { button, empty, live, pageHeader, section, table, time, worded } from "../lib/ui.js";
import { actionsColumn, mayChange, outcome, twoLines } from "./parts/common.js";
import { runTable, start } from "./workflows/starting.js";

const RECENT = 15;

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { signal, me }) {
  const create = () =>
    mayChange(me) && button("New workflow", { icon: "plus", kind: "primary", href: "/new-workflow" });
  const body = h("div.stack");
  root.append(
    pageHeader({
      title: "Workflows",
      description: "Tasks that run in order, side by side, and across days.",
      actions: create(),
    }),
    body,
  );

  await live(body, ["workflows", "workflow-runs"], signal, async () => {
    const [workflows, runs] = await Promise.all([get("/api/workflows"), get("/api/workflow-runs", { limit: 200 })]);
    const latest = (workflow) => runs.find((run) => run.name === workflow.name);
    const lastRun = (run) =>
      run ? h("span.row", outcome(run.status), h("span.muted.wide", time(run.updated))) : h("span.muted", "–");
    const list = table({
      label: "Workflows",
      rows: workflows,
      href: (workflow) => path`/workflows/${workflow.name}`,
      columns: [
        {
          label: "Name",
          cell: (workflow) => twoLines(workflow.name, worded(workflow.description)),
          sort: (workflow) => workflow.name,
        },
        { label: "Tasks", wide: true, cell: (workflow) => workflow.tasks.length },
        { label: "Version", wide: true, cell: (workflow) => workflow.version },
        { label: "Last run", cell: (workflow) => lastRun(latest(workflow)) },
        mayChange(me) &&
          actionsColumn((workflow) =>
            button("Run", {
              icon: "play",
              small: true,
              "aria-label": `Run ${workflow.name}`,
              onclick: () => start(me, workflow),
            }),
          ),
      ],
      empty: empty({
        icon: "workflow",
        title: "No workflows yet",
        text: "Chain agents, commands and approvals. A workflow survives restarts, and goes on from the task that failed.",
        action: create(),
      }),
    });
    return [list, runs.length > 0 && section("Recent runs", runTable(runs.slice(0, RECENT)))];
  });
}
