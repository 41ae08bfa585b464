// One run: what it did, step by step, and why.

import { advised } from "../lib/advice.js";
import { get, path, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate, refresh, setQuery } from "../lib/router.js";
import {
  attempt,
  button,
  card,
  confirm,
  copyButton,
  diff,
  duration,
  facts,
  live,
  menu,
  money,
  notice,
  number,
  pageHeader,
  plural,
  sentence,
  stats,
  status,
  time,
  toast,
  UNCHANGED,
  worded,
} from "../lib/ui.js";
import { mayChange, runLink } from "./parts/common.js";
import { approvalCard } from "./inbox/approval.js";
import { kill, resume, send, undo, verify } from "./run/actions.js";
import { timeline } from "./run/timeline.js";
import { showWhy } from "./run/why.js";

const NO_CONVERSATION = /^(batch|call|chore|case|hook|child)-/;
const headline = (task) =>
  task
    .trim()
    .split("\n")[0]
    .replace(/^(.{90}).+/u, "$1…");

function actions(run, mayAct) {
  const open = ["running", "waiting"].includes(run.status);
  const resumable = run.killed || (["stopped", "failed"].includes(run.status) && run.stop_reason !== "superseded");
  return [
    !NO_CONVERSATION.test(run.session) && button("Conversation", { icon: "chat", href: path`/chat/${run.session}` }),
    mayAct && resumable && button("Carry on", { icon: "play", onclick: () => resume(run.run) }),
    mayAct &&
      open && [
        button("Send", { icon: "send", onclick: () => send(run.run) }),
        button("Kill", { icon: "stop", kind: "danger", onclick: () => kill(run.run, run.task) }),
      ],
    menu([
      { label: "Replay and verify", icon: "audit", onclick: () => verify(run.run) },
      {
        label: "Export as JSON",
        icon: "download",
        href: path`/api/runs/${run.run}/export`,
        download: `run-${run.run}.json`,
      },
      mayAct && !open && { label: "Undo its changes to files", icon: "undo", onclick: () => undo(run.run) },
    ]),
  ];
}

/** @param {string} service As KIND:ID. */
function startedBy(service) {
  const [kind, id] = service.split(/[:/]/);
  if (kind === "workflow") return h("a", { href: path`/workflow-runs/${id}` }, "A workflow");
  return kind === "schedule" ? h("a", { href: "/schedules" }, "A schedule") : sentence(kind);
}

function about(run, { at, settings }) {
  return card(
    {},
    facts([
      ["Run", h("span.row", h("code.truncate", run.run), copyButton(run.run, "Copy the run's id"))],
      ["Agent", run.agent === "assistant" ? "Assistant" : h("a", { href: path`/agents/${run.agent}` }, run.agent)],
      ["Tier", settings.tier && sentence(settings.tier)],
      ["Model", run.model],
      ["Mode", settings.mode],
      ["Started", time(at)],
      ["Started by", startedBy(settings.service)],
      run.parent && [
        run.parent.through ? "Forked from" : "Delegated by",
        runLink(run.parent.run),
      ],
      ["Ended", run.stop_reason && run.status !== "waiting" && sentence(run.stop_reason)],
      [
        "Workspace",
        h(
          "code",
          settings.workspace.split(/(?<=\/)/).map((part) => [part, h("wbr")]),
        ),
      ],
    ]),
  );
}

/** What a run left in its copy of the workspace. */
async function leftOnDesk(run, mayAct) {
  const at = path`/api/runs/${run}/changes`;
  const changes = await get(at).catch(() => null);
  if (!changes?.diff) return null;
  async function apply() {
    const done = await post(`${at}/apply`);
    if (!done.applied) return navigate(path`/runs/${done.run}`); // which asks first, or says what clashed
    toast(`Applied to ${plural(done.paths.length, "file")}.`);
    refresh();
  }
  async function discard() {
    if (
      !(await confirm({
        title: "Discard these changes?",
        text: "They cannot be brought back.",
        action: "Discard",
        danger: true,
      }))
    )
      return;
    await post(`${at}/discard`);
    refresh();
  }
  const buttons = mayAct && [
    button("Discard", { small: true, onclick: discard }),
    button("Apply", { small: true, kind: "primary", onclick: apply }),
  ];
  return card(
    {
      title: "Changes in its copy",
      description: "They are not in your workspace until you apply them.",
      actions: buttons,
    },
    diff(changes.diff),
  );
}

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, query, signal, me }) {
  const at = path`/api/runs/${params.id}`;
  const [body, opened, questions, mayAct] = [h("div.stack"), new Set(), new Map(), mayChange(me)];
  let seen = "";

  async function draw() {
    const run = await get(at);
    const [started, usage] = [run.events[0], run.total_usage];
    const now = JSON.stringify([run.events.length, run.killed, run.children, run.approvals]);
    if (now === seen) return UNCHANGED;
    const desk = started.settings.desk && run.status !== "running" && (await leftOnDesk(run.run, mayAct));
    seen = now;
    for (const request of run.approvals)
      if (!questions.has(request.id)) questions.set(request.id, approvalCard(request, { me }));
    return [
      pageHeader({
        title: headline(run.task),
        badges: status(run.killed ? "interrupted" : run.status),
        back: { href: "/runs", label: "Runs" },
        actions: actions(run, mayAct),
      }),
      run.error && notice(run.status === "failed" ? "bad" : "warn", h("p.prewrap", worded(advised(run.error)))),
      run.warnings.map((warning) => notice("warn", worded(advised(warning)))),
      stats([
        {
          label: "Working time",
          value: duration(run.seconds),
          hint: run.idle_seconds >= 1 && `and ${duration(run.idle_seconds)} waiting`,
        },
        {
          label: "Steps",
          value: run.steps.length,
          hint: plural(run.steps.flatMap((step) => step.calls).length, "tool call"),
        },
        {
          label: "Tokens",
          value: number(usage.input_tokens + usage.output_tokens, { compact: true }),
          hint: `${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`,
        },
        {
          label: "Cost",
          value: money(usage.cost_usd),
          hint:
            usage.cost_usd === null
              ? "The model's price is unknown"
              : run.children.length > 0 && "With what it delegated",
        },
      ]),
      h(
        "div.run-columns",
        h(
          "div.stack",
          h("h2.unseen", "Timeline"),
          timeline(run, opened, mayAct),
          run.approvals.map(({ id }) => questions.get(id)),
          desk,
        ),
        about(run, started),
      ),
    ];
  }

  fill(root, body);
  await live(body, ["runs", "approvals"], signal, draw);
  if (query.get("why")) {
    setQuery({ why: null });
    attempt(() => showWhy(params.id, query.get("why")));
  }
}
