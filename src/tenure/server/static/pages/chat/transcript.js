// Turns a conversation's events into what is read. Replayed and live events take the same path.

import { advised } from "../../lib/advice.js";
import { path, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { pictures } from "../../lib/tools.js";
import {
  announce,
  avatar,
  button,
  copyButton,
  fullTime,
  icon,
  iconButton,
  markdown,
  money,
  notice,
  number,
  plural,
  sentence,
  worded,
} from "../../lib/ui.js";
import { mayChange } from "../parts/common.js";
import { approvalCard } from "../inbox/approval.js";
import { undo } from "../run/actions.js";
import { callRow } from "./calls.js";
import { streamingText } from "./streaming.js";

/** Events that leave a line and no more: its icon, tone and text. */
const REMARKS = {
  failed_over: (e) => ["refresh", "warn", `Switching to ${e.successor}. ${e.reason}`],
  compacted: (e) =>
    ["collapse", "summarise"].includes(e.method) && ["history", "", "Older steps were condensed to make room."],
  compaction_failed: (e) => ["alert", "warn", `Could not summarise older steps. ${e.reason}`],
  notice: (e) => ["info", "warn", e.text],
  checked: (e) =>
    e.passed
      ? ["check-circle", "good", "The check passed."]
      : ["x-circle", "warn", `The check ${e.fault ? "could not be run" : "failed"}. ${e.output}`],
  intervened: (e) =>
    e.on === "prompt" && e.verdict === "deny" && ["ban", "bad", `Your message was refused by ${e.by}: ${e.text}`],
  violated: (e) => ["ban", "bad", `Violation (${e.severity}): ${e.rule}`],
  tier_changed: (e) => ["agents", "accent", `${e.agent} is now ${sentence(e.tier)}: ${e.why}`],
  declined: (e) => ["undo", "warn", `Handed back: ${e.reason}`],
};

const remark = (name, tone, text) => h("p.remark", { class: tone }, icon(name), h("span.clamped.prewrap", text));
const folded = (name, label, content) => {
  const details = h("details.folded", h("summary", icon(name), h("span.truncate", label), icon("chevron-right")));
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
};

function recalled({ cites, text }) {
  const skills = cites.filter(({ kind }) => kind === "skill").length;
  const counts = [
    cites.length > skills && plural(cites.length - skills, "memory", "memories"),
    skills && plural(skills, "skill"),
  ];
  return folded("memory", `Recalled ${counts.filter(Boolean).join(" and ")}`, () => h("p.markdown.prewrap", text));
}

export class Transcript {
  /** idle, running, waiting for an approval, or form. */
  state = "idle";
  /** False while history is replayed, which screen readers are not told of. */
  live = false;

  #turns = h("div.turns");
  #activity = h("p.activity");
  #childQuestions = h("div.turn");
  element = h("div.transcript", this.#turns, this.#childQuestions, this.#activity);

  #calls = new Map();
  #questions = new Map();
  #children = new Map();
  #asking = new Map();
  /** @type {any} The run that is being told of. */
  #run = null;
  #draft = null;
  #thought = "";

  /** @param {{me: any, reveal: (block: string) => void, onAnswered: () => any}} host */
  constructor(host) {
    this.host = host;
  }

  get isEmpty() {
    return !this.#turns.firstChild;
  }

  /** @param {any} event */
  take(event) {
    const told = Object.hasOwn(REMARKS, event.kind) && REMARKS[event.kind](event);
    if (event.kind === "run_started") this.#start(event);
    else if (!this.#run) return;
    else if (told) this.#add(remark(told[0], told[1], told[2]));
    else this.#handlers[event.kind]?.(event);
  }

  #handlers = {
    attached: (e) =>
      this.#run.files.append(
        h("span.file-chip", icon("file"), h("span.truncate", e.name)),
        ...pictures(e.images, e.name),
      ),
    recalled: (e) => e.cites.length > 0 && this.#add(recalled(e)),
    steered: (e) => this.#steer(e),
    continued: () => this.#think(""),
    thinking_delta: (e) => this.#think((e.offset ? this.#thought : "") + e.text),
    text_delta: (e) => this.#write(e),
    retrying: (e) => (this.#dropDraft(), this.#doing(`${e.reason} Trying again in ${Math.ceil(e.wait_seconds)} s.`)),
    replied: (e) => this.#reply(e),
    spent: (e) => this.#count(e.usage),
    approval_requested: (e) => this.#ask(e),
    approval_answered: (e) => this.#settle(e.id)?.take(e),
    call_started: (e) => this.#onCall(e),
    call_finished: (e) => this.#onCall(e),
    delegated: (e) => this.#children.set(e.child, this.#calls.get(e.call_id)?.delegate(e)),
    from_child: (e) => this.#children.get(e.run)?.(e.event),
    run_resumed: () => (this.#run.ending?.remove(), (this.state = "running"), this.#doing("Working")),
    run_ended: (e) => this.#end(e),
  };

  /** Shows what delegated runs ask, which is in their journals and not in this one. @param {any[]} requests */
  showChildQuestions(requests) {
    const theirs = requests.filter(({ run }) => run !== this.#run?.id);
    for (const [id, card] of this.#asking) {
      if (!theirs.some((request) => request.id === id)) (card.remove(), this.#asking.delete(id));
    }
    for (const request of theirs.filter(({ id }) => !this.#asking.has(id))) {
      this.#asking.set(request.id, this.#childQuestions.appendChild(approvalCard(request, this.host)));
    }
  }

  /** Says that nothing is carrying the run on at present. @param {string} state The conversation's, as the server has it. */
  showStall(state) {
    if (this.state !== "running") return;
    if (state === "queued") this.#doing("Waiting for a worker");
    if (state === "dead") fill(this.#activity, icon("alert"), "The process that ran this has ended.", this.#resume());
  }

  #add(...nodes) {
    this.#run.turn.append(...nodes.filter(Boolean));
  }

  #doing(text, detail = "") {
    fill(this.#activity, text && [h("span.spinner"), h("span", text), h("span.truncate.thought", detail)]);
  }

  #start({ run, task, settings, at, parent }) {
    this.#run?.ending?.querySelector(".resume")?.remove();
    const files = h("div.sent-files");
    const who = h("p.speaker", avatar(settings.agent), settings.agent === "assistant" ? "Assistant" : settings.agent);
    const turn = h("div.turn", who);
    const opening = parent?.through // a fork goes on with the task that is above it
      ? remark("branch", "", h("a", { href: path`/runs/${parent.run}` }, `Forked after step ${parent.step}`))
      : h("div.sent", files, h("p.bubble", { title: fullTime(at) }, h("span.unseen", "You: "), task));
    this.#turns.append(opening, turn);
    this.#run = { id: run, turn, files, tokens: 0, cost: 0, model: "", changed: false, copy: settings.desk };
    this.#calls.clear();
    this.state = "running";
    this.#doing("Working");
  }

  #steer({ text, sender, final }) {
    if (sender)
      this.#add(folded("agents", final ? text.split("\n")[0] : "A message from another agent", () => markdown(text)));
    else this.#add(h("div.sent", h("p.bubble", h("span.unseen", "You: "), text)));
  }

  #think(thought) {
    this.#thought = thought.slice(-400);
    this.#doing("Thinking", this.#thought.trim().split("\n").at(-1).slice(-90));
  }

  #write({ text, offset }) {
    if (!this.#draft) this.#add((this.#draft = streamingText()).element);
    this.#draft.add(text, offset);
    this.#doing("");
  }

  #dropDraft() {
    this.#draft?.element.remove();
    this.#draft?.finish("");
    this.#draft = null;
  }

  #count(usage) {
    const run = this.#run;
    run.tokens += usage.input_tokens + usage.output_tokens;
    run.cost = run.cost === null || usage.cost_usd === null ? null : run.cost + usage.cost_usd;
  }

  #reply({ run, message, usage }) {
    const thought = message.thinking?.trim() && folded("skills", "Thought", () => markdown(message.thinking));
    if (this.#draft && message.text.trim()) {
      if (thought) this.#draft.element.before(thought);
      this.#draft.finish(message.text);
      this.#draft = null;
    } else {
      this.#dropDraft();
      this.#add(thought, message.text.trim() && markdown(message.text));
    }
    for (const call of message.calls) {
      const row = callRow(run, call, this.host.reveal);
      if (!this.#run.turn.lastChild.matches(".calls")) this.#add(h("div.calls"));
      this.#run.turn.lastChild.append(row.element);
      this.#calls.set(call.id, row);
    }
    this.#run.model = message.model;
    this.#count(usage);
    this.#doing("");
  }

  #onCall(event) {
    for (const [id, { call }] of this.#questions) if (call === event.call_id) this.#settle(id);
    this.#calls.get(event.call_id)?.take(event);
    this.#run.changed ||=
      event.kind === "call_started" &&
      !["none", "read"].includes(event.effect) &&
      (event.paths.length > 0 || event.tool === "shell");
    this.#doing("");
  }

  #ask(request) {
    const card = approvalCard(request, this.host);
    this.#questions.set(request.id, { card, call: request.call_id });
    this.#calls.get(request.call_id)?.take(request);
    this.#add(card);
    if (this.live) announce(`Approval needed: ${request.tool} ${request.summary}`);
  }

  /** Takes a question away, and returns its call. */
  #settle(id) {
    const { card, call } = this.#questions.get(id) ?? {};
    card?.remove();
    this.#questions.delete(id);
    return this.#calls.get(call);
  }

  #resume() {
    const { id } = this.#run;
    return (
      mayChange(this.host.me) &&
      button("Carry on", {
        icon: "play",
        small: true,
        class: "resume",
        onclick: () => post(path`/api/runs/${id}/resume`, {}),
      })
    );
  }

  #end({ status, stop_reason: reason, output, error, warnings }) {
    const run = this.#run;
    this.#draft?.finish();
    this.#draft = null;
    this.#doing("");
    if (status === "waiting") {
      this.state = [...this.#calls.values()].filter((call) => call.park()).length ? "form" : "waiting";
      return;
    }
    this.state = "idle";
    for (const id of this.#questions.keys()) this.#settle(id);
    for (const call of this.#calls.values()) call.abandon();
    const quiet = { interrupted: "Stopped.", superseded: "Set aside for your next message." }[reason];
    const resume = status !== "done" && reason !== "superseded" && this.#resume();
    const facts = [
      run.model.replace(/^[^:]*:/, ""),
      run.tokens && `${number(run.tokens, { compact: true })} tokens`,
      run.cost && money(run.cost),
    ];
    run.ending = h(
      "div.ending",
      warnings.map((warning) => notice("warn", worded(advised(warning)))),
      run.changed &&
        run.copy &&
        remark("branch", "", [
          "It worked in a copy of your files. ",
          h("a", { href: path`/runs/${run.id}` }, "See what it changed"),
        ]),
      quiet && h("div.row", remark("stop", "", quiet), resume),
      !quiet &&
        status !== "done" &&
        notice(
          status === "failed" ? "bad" : "warn",
          h("div.spread.wrap", h("p.grow.prewrap", worded(advised(error || sentence(reason)))), resume),
        ),
      h(
        "div.turn-actions",
        output && copyButton(output, "Copy the answer"),
        iconButton("processes", "See this run's timeline", { small: true, href: path`/runs/${run.id}` }),
        run.changed &&
          !run.copy &&
          mayChange(this.host.me) &&
          iconButton("undo", "Undo its changes to files", { small: true, onclick: () => undo(run.id) }),
        h("span.truncate", facts.filter(Boolean).join(" · ")),
      ),
    );
    this.#add(run.ending);
    if (this.live) announce(output || error || quiet || sentence(reason));
  }
}
