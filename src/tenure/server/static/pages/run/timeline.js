// A run's steps, each with its reply, its calls and whatever else befell it.

import { path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { argumentList, effectBadge, pictures, toolLook } from "../../lib/tools.js";
import {
  avatar,
  badge,
  button,
  code,
  diff,
  duration,
  icon,
  markdown,
  menu,
  money,
  number,
  sentence,
  status,
} from "../../lib/ui.js";
import { fork } from "./actions.js";
import { answerTo, showWhy } from "./why.js";

const REASONS = {
  steered: "After a message",
  blank_reply: "After a blank reply",
  cut_off: "After a reply that was cut off",
  repeating: "Told that it repeats itself",
  invalid_output: "After an answer of the wrong shape",
  failed_check: "After a failed check",
  retry: "Another try",
  forked: "Forked here",
};
const INCIDENT_ICONS = {
  steered: "send",
  attached: "attach",
  recalled: "memory",
  checked: "audit",
  assigned: "audit",
  probed: "audit",
  violated: "ban",
  intervened: "hook",
  delegated: "agents",
  tier_changed: "agents",
  run_ended: "alert",
  run_resumed: "play",
};

const incident = ({ kind, text }) =>
  h(
    "p.incident",
    icon(INCIDENT_ICONS[kind] ?? "info"),
    h(
      "span.prewrap.clamped",
      text.replace(/^./, (first) => (kind === "steered" ? first : first.toUpperCase())),
    ),
  );
const why = (run, target, label) =>
  button("Why", {
    small: true,
    kind: "ghost",
    class: "why",
    icon: "help",
    "aria-label": label,
    onclick: () => showWhy(run, target),
  });

/** @param {any} child */
const childRun = (child) =>
  h(
    "div.child-run",
    h(
      "a.row",
      { href: path`/runs/${child.run}` },
      avatar(child.agent),
      h("strong", child.agent),
      status(child.status),
      h("span.muted.small", `${duration(child.seconds)} · ${money(child.usage.cost_usd)}`),
    ),
    child.children.map(childRun),
  );

function callLine(run, call, result, opened) {
  const look = toolLook(call.tool);
  const pending = call.approvals.find(({ approved }) => approved === null);
  const details = h(
    "details.grow",
    { open: opened.has(call.label) },
    h(
      "summary",
      icon(look.icon),
      h("strong", look.label),
      call.tool === "update_tasks" ? h("span.grow.muted", call.note) : h("code.grow.truncate", call.summary),
      h("span.wide", effectBadge(call.effect)),
      call.outcome !== "ok" &&
        status(
          call.outcome ??
            (pending ? "waiting" : call.effect && run.status === "running" && !run.killed ? "running" : "unfinished"),
        ),
      h("span.took.wide", call.seconds !== null && duration(call.seconds)),
    ),
  );
  const body = () =>
    h(
      "div.stack.tight",
      call.approvals.map((approval) => h("p.incident", icon("shield"), answerTo(approval))),
      h("h3", "Arguments"),
      argumentList(call.arguments),
      result && [
        h("h3", "Result"),
        result.display.diff ? diff(String(result.display.diff)) : code(result.text),
        pictures(result.images),
      ],
    );
  details.addEventListener("toggle", () => {
    opened[details.open ? "add" : "delete"](call.label);
    if (details.children.length === 1) details.append(body());
  });
  const children = run.children.filter(
    ({ parent }) => parent.call === call.id && String(parent.step) === call.label.split(".")[0],
  );
  return [
    h("div.step-call", details, why(run.run, call.label, `Why call ${call.label}: ${look.label}`)),
    children.map(childRun),
  ];
}

/** Each call's result, by its step and id: a model may use an id again in a later step. */
function resultsOf(events) {
  const results = new Map();
  let step = 0;
  for (const event of events) {
    if (event.kind === "continued") step++;
    if (event.kind === "call_finished") results.set(`${step} ${event.call_id}`, event);
  }
  return results;
}

/** @param {any} run As `runs show --json` has it. @param {Set<string>} opened The calls that are unfolded. @param {boolean} mayAct */
export function timeline(run, opened, mayAct) {
  const results = resultsOf(run.events);
  const total = run.steps.reduce((sum, step) => sum + step.seconds, 0) || 1;
  let elapsed = 0;

  function step({ number: n, reason, model, finish, text, usage, seconds, model_seconds: thinking, calls, incidents }) {
    const share = {
      marginLeft: `${Math.min(97, (100 * elapsed) / total)}%`,
      width: `${(100 * seconds) / total}%`,
      "--model": `${(100 * (thinking ?? 0)) / (seconds || 1)}%`,
    };
    elapsed += seconds;
    const spent = [
      usage.input_tokens > 0 &&
        `${number(usage.input_tokens, { compact: true })} in, ${number(usage.output_tokens, { compact: true })} out`,
      usage.cost_usd > 0 && money(usage.cost_usd),
    ];
    const header = h(
      "header",
      h("h3", !finish ? "No reply" : calls.length ? `Step ${n}` : "Answer"),
      h(
        "span.muted.small.grow.truncate",
        [REASONS[reason], model !== run.model && model, ...spent].filter(Boolean).join(" · "),
      ),
      finish && finish !== "complete" && badge(sentence(finish), "warn"),
      finish && !calls.length && why(run.run, n, `Why step ${n}`),
      h(
        "span.waterfall.wide",
        { title: `The model took ${duration(thinking)} of ${duration(seconds)}` },
        h("span", { style: share }),
      ),
      h("span.took", duration(seconds)),
      mayAct &&
        finish &&
        menu([{ label: "Fork after this step", icon: "branch", onclick: () => fork(run.run, n) }], {
          label: `Actions for step ${n}`,
        }),
    );
    if (!finish && run.status === "running" && !run.killed && n === run.steps.length)
      header.firstChild.replaceChildren("Thinking…");
    return h(
      "li",
      h("span.node", n),
      h(
        "div.stack.tight",
        header,
        incidents.filter((each) => !each.after_reply).map(incident),
        text.trim() && markdown(text),
        calls.length > 0 &&
          h(
            "div.step-calls",
            calls.map((call) => callLine(run, call, results.get(`${n} ${call.id}`), opened)),
          ),
        incidents.filter((each) => each.after_reply).map(incident),
      ),
    );
  }

  const task = h(
    "li",
    h("span.node", icon("user")),
    h(
      "div.stack.tight",
      h("header", h("h3", "Task")),
      h("p.prewrap.task", { tabindex: 0 }, run.task),
      run.opening.map(incident),
    ),
  );
  return h("ol.chain.timeline", { "aria-label": "Timeline" }, task, run.steps.map(step));
}
