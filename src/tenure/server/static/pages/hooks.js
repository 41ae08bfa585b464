// What runs when something happens, what it did, and hooks.yaml.

import { ApiError, del, get, path, post, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import {
  button,
  card,
  code,
  dialog,
  empty,
  field,
  live,
  notice,
  pageHeader,
  sentence,
  table,
  tabs,
  time,
  toast,
  worded,
} from "../lib/ui.js";
import { actionsColumn, mayChange, outcome, twoLines } from "./parts/common.js";
import { fileEditor } from "./parts/editor.js";

const EXAMPLE = `- name: failures
  on: run_stop
  status: failed
  notify: "Run {{ run }} failed: {{ error }}"
`;
const EVENTS = {
  prompt: "On a prompt",
  run_start: "A run starts",
  run_stop: "A run stops",
  before_tool: "Before a tool",
  after_tool: "After a tool",
  approval_requested: "A question is put",
  before_compaction: "Before compaction",
  task_finished: "A task ends",
  tier_changed: "A tier changes",
  file_changed: "A file changes",
  timer: "On a timer",
};
const DOES = { run: "Runs", ask: "Asks an agent:", workflow: "Starts", notify: "Notifies:" };
const KINDS = ["hooks", "runs", "notifications"];

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { signal, me }) {
  async function following(render) {
    const element = h("div.stack");
    await live(element, KINDS, signal, render);
    return element;
  }
  const admin = me.role === "admin";
  const reference = worded(
    `A hook has \`on\`, and one of ${admin ? "`run`, " : ""}\`ask\`, \`workflow\` and \`notify\`. It can be on: ${Object.keys(EVENTS).join(", ")}.`,
  );
  const file = async () => [
    await fileEditor({ address: "/api/hooks/file", name: "hooks.yaml", noun: "hook", example: EXAMPLE, signal }),
    h("p.hint", reference),
  ];
  root.append(
    pageHeader({
      title: "Hooks",
      description: `${admin ? "Run a command, ask" : "Ask"} an agent, start a workflow or send a notification when something happens.`,
    }),
    tabs(
      [
        { id: "hooks", label: "Hooks", render: () => following(() => list(me)) },
        { id: "log", label: "Activity", render: () => following(activity) },
        mayChange(me) && { id: "edit", label: "Edit", render: file },
      ].filter(Boolean),
    ),
  );
}

async function list(me) {
  const edit = (label) =>
    mayChange(me) && button(label, { icon: "edit", kind: "primary", onclick: () => navigate("/hooks?tab=edit") });
  let hooks, problems, own;
  try {
    [hooks, { problems }, own] = await Promise.all([
      get("/api/hooks"),
      get("/api/hooks/check"),
      me.role === "admin" && get("/api/hooks/trust"),
    ]);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 400)) throw error;
    return [
      notice("bad", h("strong", "No run can start until this is mended. "), worded(error.message)),
      h("div", edit("Edit hooks.yaml")),
    ];
  }
  const resume = (hook) => button("Resume", { small: true, onclick: () => post(path`/api/hooks/${hook.name}/resume`) });
  const test = (hook) =>
    button("Test", { small: true, "aria-label": `Test ${hook.name}`, onclick: () => tryOut(hook) });
  const columns = [
    { label: "Name", cell: (hook) => twoLines(h("strong", hook.name), `${DOES[hook.action]} ${hook.what}`) },
    {
      label: "When",
      wide: true,
      cell: (hook) => twoLines(EVENTS[hook.on] ?? hook.on, hook.workspace && `In ${hook.workspace.split("/").pop()}`),
    },
    { label: "State", cell: (hook) => outcome(hook.state) },
    mayChange(me) && actionsColumn((hook) => ({ paused: resume, on: test })[hook.state]?.(hook)),
  ];
  const none = empty({
    icon: "hook",
    title: "No hooks yet",
    text: "Have an agent file each new invoice, or be told when a run fails.",
    action: edit("Write a hook"),
  });
  return [
    problems.map((each) => notice("warn", worded(each))),
    table({ label: "Hooks", columns, rows: hooks, empty: none }),
    own?.listing && trust(own),
  ];
}

function trust({ listing, digest, trusted }) {
  const actions = trusted
    ? button("Switch off", { small: true, onclick: () => del("/api/hooks/trust") })
    : button("Trust these", { small: true, kind: "primary", onclick: () => put("/api/hooks/trust", { digest }) });
  const description = trusted
    ? "They are on, until they change."
    : "They are off until you trust them. That also trusts the workspace's files.";
  return card({ title: "The workspace's own hooks and config", description, actions }, code(listing));
}

function tryOut(hook) {
  const onCall = ["before_tool", "after_tool", "approval_requested"].includes(hook.on);
  const label = onCall
    ? "Shell command, or the tool's arguments as JSON"
    : hook.on === "file_changed"
      ? "File"
      : "Text of the event";
  const subject = field({ name: "subject", label, required: onCall || hook.on === "file_changed" });
  const tool = onCall && field({ name: "tool", label: "Tool", placeholder: "shell" });
  return dialog({
    title: `Test ${hook.name}`,
    description: `Its action runs for real, on a made-up event.${onCall ? " The call in that event is not made." : ""}`,
    body: [tool, subject],
    submit: "Test",
    async onSubmit(values) {
      const tried = await post(path`/api/hooks/${hook.name}/test`, {
        subject: values.subject,
        tool: values.tool && values.tool !== "shell" ? values.tool : null,
      });
      if (!tried.matches) throw new Error("The hook's filters don't match that, so it would not run.");
      if (tried.state === "queued") return (toast("Its action has started."), navigate("/hooks?tab=log"));
      const said = [
        h("div", outcome(tried.state)),
        tried.output ? code(tried.output) : h("p.muted", "It printed nothing."),
      ];
      setTimeout(() => dialog({ title: `What ${hook.name} did`, body: said }));
    },
  });
}

async function activity() {
  const address = ({ action, run }) =>
    run &&
    (action === "notify" ? "/notifications" : action === "workflow" ? path`/workflow-runs/${run}` : path`/runs/${run}`);
  return table({
    label: "Activity",
    rows: await get("/api/hooks/log", { limit: 100 }),
    href: address,
    columns: [
      { label: "Hook", cell: (firing) => twoLines(firing.hook, EVENTS[firing.event] ?? sentence(firing.event)) },
      { label: "Outcome", cell: (firing) => outcome(firing.state) },
      { label: "Detail", wide: true, cell: (firing) => h("span.muted", firing.detail) },
      { label: "When", numeric: true, cell: (firing) => time(firing.created) },
    ],
    empty: empty({
      icon: "history",
      title: "No hook has fired",
      text: "What your hooks did in the last 30 days appears here.",
    }),
  });
}
