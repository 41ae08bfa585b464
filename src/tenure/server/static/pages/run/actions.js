// What can be done to a run, each with the question that it needs.

import { get, path, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { navigate } from "../../lib/router.js";
import { code, dialog, field, notice, plural, section, toast } from "../../lib/ui.js";

const at = (run, action) => path`/api/runs/${run}/${action}`;

/** @param {string} run @param {string} task */
export async function kill(run, task) {
  const text = [h("span.clamped", task), h("br"), "It stops, with whatever it delegated. You can carry it on later."];
  const body = h("p.muted", text);
  if (
    await dialog({ title: "Kill this run?", body, submit: "Kill", danger: true, onSubmit: () => post(at(run, "kill")) })
  )
    toast("The run was stopped.");
}

/** @param {string} run */
export async function send(run) {
  const body = field({
    name: "text",
    label: "Message",
    type: "textarea",
    required: true,
    hint: "It gets this with its next step.",
  });
  if (
    await dialog({ title: "Send a message", body, submit: "Send", onSubmit: (values) => post(at(run, "send"), values) })
  )
    toast("Sent.");
}

/** @param {string} run */
export const resume = (run) => post(at(run, "resume"), {});

const reasons = (found) => Object.entries(found).map(([file, reason]) => `${file} (${reason})`);
const listing = (title, lines) => lines.length > 0 && section(title, code(lines.join("\n")));

/** Shows what would be put back, and then does it. @param {string} run */
export async function undo(run) {
  const plan = await post(at(run, "undo"), { dry_run: true });
  const conflicts = reasons(plan.conflicts);
  const body = [
    listing("Will be restored", plan.restored),
    listing("Will be removed", plan.removed),
    listing("Edited since, so left alone", conflicts),
    listing("Cannot be restored", reasons({ ...plan.failed, ...plan.unsaved, ...plan.skipped })),
    conflicts.length > 0 &&
      field({
        name: "force",
        type: "checkbox",
        label: "Also undo those that were edited since",
        hint: "A copy of each is kept.",
      }),
  ];
  const done = await dialog({
    title: "Undo this run's changes?",
    body,
    submit: "Undo",
    danger: true,
    onSubmit: (values) => post(at(run, "undo"), values),
  });
  if (!done) return;
  const count = plural(done.restored.length + done.removed.length, "file");
  toast(
    done.complete ? `Put back ${count}.` : `Put back ${count}. Others were left as they are.`,
    done.complete ? "good" : "warn",
  );
}

/** @param {string} run @param {number} step */
export async function fork(run, step) {
  const description = `A new conversation keeps everything up to step ${step}, and goes on from there. Files are not put back.`;
  const body = field({ name: "message", label: "Say something first", type: "textarea", hint: "Optional." });
  const onSubmit = ({ message }) => post(at(run, "fork"), { step, ...(message.trim() && { message }) });
  const forked = await dialog({ title: "Fork this run", description, body, submit: "Fork", onSubmit });
  if (forked) navigate(path`/runs/${forked.run}`);
}

/** Checks the record against its hashes, and against today's policy and prompt. Nothing is run. @param {string} run */
export async function verify(run) {
  const found = await get(at(run, "replay"));
  const checked = `${plural(found.steps, "step")} and ${plural(found.calls, "call")} checked.`;
  const line = ({ kind, step, text, excuse }) =>
    `${step === null ? kind : `Step ${step}, ${kind}`}: ${text} ${excuse ?? ""}`;
  const verdict = found.ok
    ? notice("good", `It replays clean. ${checked}`)
    : notice("bad", `It has ${plural(found.divergences.length, "divergence")}. ${checked}`);
  dialog({
    title: "Replay",
    body: [verdict, listing("Divergences", found.divergences.map(line)), listing("Notes", found.notes.map(line))],
  });
}
