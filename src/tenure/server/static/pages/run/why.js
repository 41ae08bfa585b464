// What led to an action, and what let it happen.

import { get, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { argumentList, effectBadge, revealed, toolLook } from "../../lib/tools.js";
import { badge, dialog, facts, fullTime, icon, sentence, status } from "../../lib/ui.js";

const link = (name, title, ...content) =>
  h("li", h("span.node", icon(name)), h("div.stack.tight", h("h3", title), content));
const quote = (text) => h("p.quote.prewrap.clamped", text);
const when = (at) => h("span.muted.small", fullTime(at));

/** @param {any} approval */
export function answerTo({ approved, by, reason }) {
  if (approved === null) return "Not answered";
  return `${approved ? "Approved" : "Denied"} by ${by}${reason && `: ${reason}`}`;
}

function gate({ call, mode, taint }) {
  return facts([
    ["Effect", effectBadge(call.effect)],
    ["Mode", mode],
    ["Tainted by", taint ? h("code", taint) : "Nothing"],
    ...call.approvals.flatMap((approval) => [
      [
        "Asked by",
        [
          h("code", approval.rule || "the policy"),
          ` ${approval.question}`,
          approval.role && ` Needs the role ${approval.role}.`,
        ],
      ],
      ["Answer", [answerTo(approval), approval.answered_at && [" ", when(approval.answered_at)]]],
    ]),
    call.rule && [call.outcome === "denied" ? "Denied by" : "Allowed by", h("code", call.rule)],
  ]);
}

function chain(action) {
  const { call, task, message, seen, cites, sections } = action;
  const source = ({ source, excerpt, untrusted }) =>
    h("div", h("p.row", h("code.truncate", source), untrusted && badge("Untrusted", "warn")), quote(excerpt));
  const prompt = h(
    "details.small.muted",
    h("summary", `Prompt sections (${sections.length})`),
    facts(sections.map(({ name, digest }) => [name, h("code", digest)])),
  );
  return h(
    "ol.chain",
    link("user", ["The task ", when(task.at)], quote(task.text)),
    message.kind === "steer" && link("send", ["Then steered ", when(message.at)], quote(message.text)),
    seen.length > 0 && link("eye", "It had just seen", seen.map(source)),
    cites.length > 0 &&
      link(
        "memory",
        "It had been given",
        h(
          "div.row.wrap",
          cites.map(({ kind, name, version }) => badge(`${sentence(kind)} ${name}, version ${version}`)),
        ),
      ),
    link(
      "skills",
      [call ? "The model chose " : "The model replied ", when(action.at)],
      h("p.muted", h("code", action.model)),
      action.thinking.trim() && quote(action.thinking),
      action.said.trim() && quote(action.said),
      call && argumentList(call.arguments),
      prompt,
    ),
    call && link("shield", "The gate ruled", gate(action)),
    call &&
      link(
        "check-circle",
        "Outcome",
        h("p.row.wrap", call.outcome ? status(call.outcome) : "No result yet", h("span.muted", call.note)),
      ),
    action.verdicts.length > 0 && link("audit", "Verdicts", action.verdicts.map(quote)),
  );
}

/** @param {string} run @param {string | number} target A step's number, or a call's label or id. */
export async function showWhy(run, target) {
  const [action] = (await get(path`/api/runs/${run}/why`, { target })).actions;
  const { call, step } = action;
  const description = call
    ? [`${call.label} · ${toolLook(call.tool).label} `, h("code", revealed(call.summary))]
    : `Step ${step}`;
  dialog({ title: call ? "Why this call?" : "Why this reply?", description, side: true, body: chain(action) });
}
