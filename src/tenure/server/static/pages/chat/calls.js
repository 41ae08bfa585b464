// A tool call in the conversation: one line, which opens to its arguments and result.

import { path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { argumentList, pictures, toolLook } from "../../lib/tools.js";
import { avatar, button, code, diff, icon, sentence } from "../../lib/ui.js";

const CHILD_LINES = 4;
const BOXES = { done: "Done", doing: "In progress", todo: "To do" };
const TONES = { ok: "", denied: "warn", skipped: "neutral", unknown: "warn" };

const taskList = (tasks) =>
  h(
    "ul.tasks",
    tasks.map(({ text, status }) =>
      h(
        "li",
        { dataset: { status } },
        h("span.box", { role: "img", "aria-label": BOXES[status] }, icon("check")),
        text,
      ),
    ),
  );

/**
 * @param {string} run
 * @param {{id: string, name: string, arguments: string}} call
 * @param {(block: string) => void} reveal Shows a block of the canvas.
 */
export function callRow(run, call, reveal) {
  const [line, body, extra, children] = [h("summary"), h("div.call-body"), h("div.call-extra"), h("div.call-child")];
  const details = h("details", { ontoggle: () => details.open && drawBody() }, line, body);
  const [shortcut, childState] = [h("span.call-shortcut"), h("span.muted.grow.truncate")];
  const element = h("div.call", details, shortcut, children, extra);
  const opener = (label, block) =>
    button(label, { small: true, "aria-label": `${label} on the canvas`, onclick: () => reveal(block) });
  let [tool, summary, result, answer] = [call.name, "", null, ""];
  let title = ""; // words for people, in place of the summary

  function draw(state, note = "", tone = "") {
    const look = toolLook(tool);
    element.dataset.state = state;
    fill(
      line,
      state === "running" ? h("span.spinner", { role: "img", "aria-label": "Running" }) : icon(look.icon),
      h("span.call-name", look.label),
      h("span.call-summary.truncate", { class: title && "prose" }, title || summary),
      h("span.call-note.truncate", { class: tone }, note),
      icon("chevron-right"),
    );
    if (details.open) drawBody();
  }

  function drawBody() {
    fill(
      body,
      h("h3", "Arguments"),
      argumentList(call.arguments),
      result && [h("h3", "Result"), code(result.text)],
      h(
        "p.spread.small.muted",
        h("span", answer),
        h("a", { href: path`/runs/${run}?why=${call.id}` }, "Why this call?"),
      ),
    );
  }

  draw("proposed");
  return {
    element,
    /** @param {any} event One that names this call, or its approval. */
    take(event) {
      [tool, summary] = [event.tool ?? tool, event.tool === "update_tasks" ? "" : event.summary || summary];
      if (tool === "delegate") title = summary.replace(/^\S+: /, "");
      if (event.kind === "approval_requested") draw("asking", "Waiting for approval", "warn");
      else if (event.kind === "call_started") draw("running");
      else if (event.kind === "approval_answered") {
        answer = `${event.approved ? "Approved" : "Denied"} by ${event.by}${event.reason && `: ${event.reason}`}`;
        draw("proposed", answer);
      } else if (event.kind === "call_finished") this.finish(event);
    },

    finish(event) {
      const { display, outcome, text } = (result = event);
      const why =
        outcome === "denied"
          ? answer || `Denied: ${display.note ?? text}`
          : display.note || text.split("\n")[0] || sentence(outcome);
      if (tool === "canvas_present" && outcome === "ok") title = display.note;
      const note = title ? "" : String(display.note ?? "");
      draw(outcome, outcome === "ok" ? note : why, TONES[outcome] ?? "bad");
      if (display.run && children.firstChild) fill(childState, String(display.note).replace(/^.*?: /, ""));
      if (display.run) children.querySelector("ul")?.remove();
      fill(
        extra,
        typeof display.diff === "string" && display.diff && diff(display.diff, { bare: true }),
        typeof display.output === "string" && display.output && h("pre.call-output", display.output),
        Array.isArray(display.tasks) && taskList(display.tasks),
        pictures(event.images, `From ${tool}`),
      );
      fill(shortcut, display.canvas && opener("View", display.canvas));
    },

    /** The run has parked. Returns whether this call waits for a form. */
    park() {
      if (result || tool !== "canvas_wait" || element.dataset.state === "proposed") return false;
      draw("parked", "Waiting for you", "warn");
      fill(shortcut, opener("Open", summary));
      return true;
    },

    /** The run ended with no result for it. */
    abandon: () =>
      result ||
      draw("skipped", { running: "Interrupted", parked: "Still open" }[element.dataset.state] ?? "Not run", "neutral"),

    /** @param {any} event The `delegated` event. Returns what takes that run's events. */
    delegate({ child, agent, how }) {
      const steps = h("ul");
      const link = h("a.small", { href: path`/runs/${child}` }, "Timeline");
      fill(children, h("div.row", avatar(agent), h("strong", agent), childState, link), steps);
      fill(
        childState,
        { wait: "", fork: "a fork of this conversation", teammate: "a teammate" }[how] ?? "in the background",
      );
      return (event) => {
        if (event.kind === "run_ended") fill(childState, event.status);
        if (event.kind === "run_resumed") fill(childState);
        if (event.kind !== "call_started") return;
        steps.append(h("li.truncate", toolLook(event.tool).label, " ", h("code", event.summary)));
        if (steps.children.length > CHILD_LINES) steps.firstChild.remove();
      };
    },
  };
}
