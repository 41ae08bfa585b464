// Writing a workflow, with its graph beside the text.

import { ApiError, get, path, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import { button, dialog, notice, pageHeader, plural, toast, worded } from "../lib/ui.js";
import { mayChange } from "./parts/common.js";
import { editor } from "./parts/editor.js";
import { graph } from "./workflows/graph.js";
import { grantField } from "./workflows/starting.js";

const EXAMPLE = `name: briefing
description: Weighs a topic from two sides, and sends a summary
inputs:
  topic: {description: What to look into}

tasks:
  # A task is one of: agent, tool, skill, approval, notify, memory
  - id: for
    agent: assistant
    prompt: "Make the best case for {{ inputs.topic }}"

  - id: against
    agent: assistant
    prompt: "Make the best case against {{ inputs.topic }}"

  - id: weigh
    agent: assistant
    depends_on: [for, against]
    prompt: |
      Weigh these, and recommend one.
      For: {{ tasks.for.output }}
      Against: {{ tasks.against.output }}

  - id: send
    notify: "{{ tasks.weigh.output }}"
    depends_on: [weigh]
`;

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, query, signal, me }) {
  if (!mayChange(me)) throw new ApiError(403, "A viewer can look, but cannot change a workflow.");
  const from = params.name ? path`/workflows/${params.name}` : "/workflows";
  const had = params.name && (await get(`/api${from}`, { version: query.get("version") }));
  const newest = had && (await get(`/api${from}/history`)).at(-1);
  const preview = h("div.preview");
  let drawing = new AbortController();

  function draw({ workflow }) {
    preview.classList.toggle("stale", !workflow);
    if (!workflow) return;
    drawing.abort();
    drawing = new AbortController();
    fill(preview, graph(workflow, { signal: AbortSignal.any([signal, drawing.signal]) }).element);
  }

  async function store() {
    const { workflow } = (await sheet.valid()) ?? {};
    if (!workflow) return;
    const replaces = workflow.name === had?.name && !newest.removed ? newest.version : 0;
    const send = ({ grant = false }) => post("/api/workflows", { source: sheet.input.value, grant, replaces });
    const body = grantField(workflow.allow, "Allow this with no further question, wherever this version runs");
    const stored = await (body
      ? dialog({ title: `${workflow.name} asks for rights`, body, submit: "Save", onSubmit: send })
      : send({}));
    if (!stored) return;
    sheet.settle();
    toast(`Saved ${stored.name}, version ${stored.version}.`);
    navigate(path`/workflows/${stored.name}`);
  }

  const save = button("Save", { kind: "primary", onclick: store });
  const sheet = editor({
    key: `workflow:${had ? `${had.name}@${had.version}` : ""}`,
    label: "The workflow, in YAML",
    source: had ? had.source : EXAMPLE,
    check: "/api/workflows/check",
    signal,
    describe: ({ workflow }) => `${workflow.name} is valid: ${plural(workflow.tasks.length, "task")}.`,
    onChecked: draw,
    onSave: () => save.click(),
  });
  const inPython = had && /^(from \S+ )?import /m.test(had.source);
  fill(
    root,
    pageHeader({
      title: had ? `Edit ${had.name}` : "New workflow",
      description: had
        ? "Saving makes a new version. Runs that have begun keep theirs."
        : "Start from this example. It is checked as you type.",
      back: { href: from, label: had ? had.name : "Workflows" },
      actions: [button("Cancel", { onclick: () => (sheet.settle(), navigate(from)) }), save],
    }),
    inPython &&
      notice(
        "info",
        worded(
          "This one was written in Python. Change its file and run `tenure workflow add FILE`, or write it here in YAML.",
        ),
      ),
    h("div.workbench", sheet.element, preview),
  );
}
