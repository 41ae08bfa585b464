// Workers, their queues, and whether the set-up is sound. For admins.

import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import {
  attempt,
  button,
  card,
  icon,
  live,
  notice,
  number,
  pageHeader,
  sentence,
  table,
  time,
  worded,
} from "../lib/ui.js";
import { actionsColumn, twoLines } from "./parts/common.js";
import { allowance } from "./users/quota.js";

const MARKS = { ok: ["check-circle", "good"], warning: ["alert", "warn"], error: ["x-circle", "bad"] };
const STATES = ["ready", "later", "running", "failed"];

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { signal }) {
  const [jobs, health] = [h("div.stack"), h("ul.checks", h("li.muted", h("span.spinner"), "Looking…"))];

  async function examine() {
    const { checks } = await get("/api/doctor");
    const line = ({ name, status, detail }) =>
      h(
        "li",
        { class: MARKS[status][1] },
        icon(MARKS[status][0]),
        h("strong", name === "mcp" ? "MCP" : sentence(name), h("span.unseen", `: ${status}`)),
        h("span", worded(detail)),
      );
    fill(health, checks.map(line));
  }

  root.append(
    pageHeader({ title: "System", description: "The workers that run queued work, and the state of the set-up." }),
    jobs,
    card(
      {
        title: "Health",
        actions: button("Check again", { icon: "refresh", small: true, onclick: examine }),
        flush: true,
      },
      health,
    ),
  );
  await live(jobs, ["workers", "runs", "workflows", "schedules"], signal, async () =>
    overview(await get("/api/workers")),
  );
  attempt(examine);
}

function overview({ workers, queues, stranded, failed }) {
  const retry = (job, label) => button(label, { small: true, onclick: () => post("/api/workers/retry", { job }) });
  const kinds = [...new Map(queues.map((each) => [`${each.owner} ${each.kind}`, each])).values()];
  const count = (row, state) =>
    queues.find((each) => each.owner === row.owner && each.kind === row.kind && each.state === state)?.jobs;
  const trouble = [
    { label: "Job", cell: (each) => twoLines(sentence(each.kind), each.owner) },
    { label: "Why", cell: (each) => h("span.prewrap", worded(each.why.slice(0, 400))) },
  ];
  const working = [
    { label: "Worker", cell: (worker) => twoLines(worker.machine, `Process ${worker.pid}`) },
    { label: "Since", cell: (worker) => time(worker.started) },
    { label: "Load", cell: (worker) => allowance("Jobs", worker.jobs, worker.concurrency, number) },
  ];
  const waiting = [
    { label: "Kind", cell: (row) => twoLines(sentence(row.kind), row.owner) },
    ...STATES.map((state) => ({
      label: sentence(state),
      numeric: true,
      cell: (row) => count(row, state) ?? h("span.muted", "–"),
    })),
  ];
  return [
    !workers.length &&
      notice(
        "warn",
        h("strong", "No worker is running, "),
        worded("so schedules, workflows and hooks wait. Start one with `tenure worker`."),
      ),
    h(
      "div.grid",
      card(
        { title: "Workers", flush: true },
        table({ label: "Workers", columns: working, rows: workers, empty: "None is running." }),
      ),
      card(
        { title: "Queues", flush: true },
        table({ label: "Queues", columns: waiting, rows: kinds, empty: "No job is waiting." }),
      ),
    ),
    stranded.length > 0 &&
      card(
        { title: "No worker can take these", flush: true },
        table({ label: "Stranded jobs", columns: trouble, rows: stranded }),
      ),
    failed.length > 0 &&
      card(
        { title: "Failed jobs", actions: retry(null, "Retry all"), flush: true },
        table({
          label: "Failed jobs",
          columns: [...trouble, actionsColumn((each) => retry(each.job, "Retry"))],
          rows: failed,
        }),
      ),
  ];
}
