// What the inbox shows of each kind of item. A control with `data-key` is pressed by that key.

import { path, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import {
  avatar,
  badge,
  button,
  card,
  code,
  diff,
  empty,
  facts,
  field,
  form,
  markdown,
  section,
  sentence,
  time,
  toast,
} from "../../lib/ui.js";
import { mayChange, runLink } from "../parts/common.js";
import { approvalCard } from "./approval.js";

const agentLink = (name) => (name === "assistant" ? name : h("a", { href: path`/agents/${name}` }, name));

/** Where a request comes from. Of another's run, only the task and the agent can be seen. */
export function background(request, me) {
  const own = request.owner === me.name;
  return card(
    {},
    facts([
      ["Task", h("p.prewrap.clamped", request.task)],
      ["Agent", own ? agentLink(request.agent) : request.agent],
      !own && ["Working for", request.owner],
      ["Asked", time(request.at)],
      ["Rule", h("code", request.rule)],
      ["Files", request.paths.length > 0 && h("span.mono.prewrap", request.paths.join("\n"))],
      own && ["Run", runLink(request.run)],
      own && request.conversation && ["Conversation", h("a", { href: path`/chat/${request.conversation}` }, "Open it")],
    ]),
  );
}

function approval(request, me, done) {
  const onAnswered = (approved) => (toast(approved ? "Approved." : "Denied."), done());
  return { body: [approvalCard(request, { me, keys: true, onAnswered }), background(request, me)] };
}

const WEIGHTS = {
  success: "It counts as a success.",
  failure: "It counts as a failure.",
  strike: "It counts toward demotion only.",
};

function review(piece, me, done) {
  const bar = h("fieldset.verdicts");

  async function mark(body) {
    bar.disabled = true;
    try {
      const { verdict, weight, why, change } = await post(path`/api/reviews/${piece.run}`, body);
      const moved = change ? ` ${change.agent} is now ${sentence(change.tier)}.` : "";
      toast(`Marked ${verdict}. ${WEIGHTS[weight] ?? `The ledger is unchanged: ${why}.`}${moved}`);
    } finally {
      bar.disabled = false;
    }
    await done();
  }

  const choices = () =>
    fill(
      bar,
      button("Good", { icon: "thumbs-up", key: "1", "data-key": "1", onclick: () => mark({ verdict: "good" }) }),
      button("Bad", { icon: "thumbs-down", key: "2", "data-key": "2", onclick: () => mark({ verdict: "bad" }) }),
      button("Correct it", { icon: "edit", key: "3", "data-key": "3", onclick: correct }),
      h("p.muted.small.grow", "Verdicts decide its tier. A bad one stays on the record."),
    );

  function correct() {
    const hint = "This marks it bad, and the specialist learns from what you write.";
    const fields = field({
      name: "correction",
      label: "What would have been right?",
      type: "textarea",
      required: true,
      maxlength: 20000,
      hint,
    });
    const onSubmit = ({ correction }) => mark({ verdict: "bad", correction });
    fill(
      bar,
      form({
        fields,
        submit: "Send the correction",
        actions: button("Back", { kind: "ghost", onclick: choices }),
        onSubmit,
      }),
    );
    bar.querySelector("textarea").focus();
  }

  const checked =
    piece.passed !== null &&
    badge(piece.passed ? "Passed its check" : "Failed its check at first", piece.passed ? "good" : "warn");
  const body = [
    h(
      "div.row.wrap",
      avatar(piece.agent),
      h("strong", agentLink(piece.agent)),
      checked,
      h("span.grow"),
      h("span.muted", time(piece.at)),
      runLink(piece.run),
    ),
    section("Task", h("p.prewrap", piece.task)),
    section("Answer", card({}, piece.answer ? markdown(piece.answer) : h("p.muted", "It gave no answer."))),
    piece.diff && section("Changes", diff(piece.diff)),
    piece.calls.length > 0 && section("Calls", code(piece.calls.join("\n"))),
  ];
  return { body, bar: mayChange(me) && choices() };
}

function openForm({ title, conversation }) {
  const action = button("Open the form", { kind: "primary", href: path`/chat/${conversation}` });
  return {
    body: empty({
      icon: "canvas",
      title,
      text: "A run waits until you fill in this form. It is on the canvas, beside the conversation.",
      action,
    }),
  };
}

function proposal({ agent, why, diff: changes }) {
  const action = button("See the evidence and decide", { kind: "primary", href: path`/agents/${agent}?tab=craft` });
  return {
    body: [
      h("div.row", avatar(agent), h("strong", agentLink(agent))),
      section("Why", h("p.prewrap", why)),
      changes && section("Changes", diff(changes)),
      h("div", action),
    ],
  };
}

/** @type {Record<string, {heading: string, title: string, icon: string, show: (data: any, me: any, done: () => any) => {body: any, bar?: any}}>} */
export const KINDS = {
  approval: { heading: "Approvals", title: "Approval", icon: "shield", show: approval },
  form: { heading: "Forms", title: "Form", icon: "canvas", show: openForm },
  review: { heading: "Reviews", title: "Review", icon: "eye", show: review },
  proposal: { heading: "Proposed changes", title: "Proposed change", icon: "skills", show: proposal },
};
