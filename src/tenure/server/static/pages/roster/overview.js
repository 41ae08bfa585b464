// Where a specialist stands, and how its work has gone.

import { del, get, path, withQuery } from "../../lib/api.js";
import { lineChart } from "../../lib/charts.js";
import { h } from "../../lib/dom.js";
import { navigate } from "../../lib/router.js";
import {
  badge,
  button,
  capitalised,
  card,
  empty,
  icon,
  iconButton,
  live,
  meter,
  notice,
  number,
  percent,
  plural,
  sentence,
  stats,
  time,
} from "../../lib/ui.js";
import { runLink } from "../parts/common.js";
import { assign, signOff, train } from "./actions.js";
import { meta, whenNew } from "./parts.js";
import { awaitsSignOff, costs, figure, gauge, ladder, toneOf } from "./standing.js";

const MOST_ROWS = 8;
const FLAG_ROOM = 0.16; // of a chart's width
const FLAGS = { lesson: "Lesson", new: "Skill", script: "Script", evolved: "Evolved" };

export function overview({ name, may }, panel, signal) {
  const read = () => Promise.all([get(path`/api/agents/${name}`), get(path`/api/agents/${name}/craft`)]);
  const render = ([file, craft]) => [
    calls(file, craft, may),
    h(
      "div.stack.tight",
      figures(file),
      file.notices.map((text) => h("p.hint.row", icon("info"), text)),
    ),
    h("div.card", ladder(file.tier)),
    craft.curve.length ? curves(craft) : h("div.card", untried(file, may)),
    h("div.grid.top", history(file), h("div.stack", violations(file), inbox(file, may), handBacks(file))),
  ];
  return live(panel, ["agents", "reviews", "skills", "notifications"], signal, whenNew(read, render));
}

/** What needs its owner. */
function calls(file, { candidates }, may) {
  const call = (tone, text, action) => notice(tone, h("div.errand", h("span.grow", text), action));
  const proposals = candidates.filter((each) => each.state === "proposed").length;
  return h(
    "div.stack.tight.when-filled",
    awaitsSignOff(file) &&
      call(
        "good",
        "It has earned Autonomous, and waits for your sign-off.",
        may && button("Sign off", { small: true, kind: "primary", onclick: () => signOff(file) }),
      ),
    file.reviews > 0 &&
      call(
        "warn",
        `${plural(file.reviews, "task waits", "tasks wait")} for your review.`,
        button("Review", { small: true, onclick: () => review(file.name) }),
      ),
    proposals > 0 &&
      call(
        "warn",
        `It proposes ${plural(proposals, "change")} to its skills.`,
        button("See the evidence", { small: true, href: `${path`/agents/${file.name}`}?tab=craft` }),
      ),
  );
}

async function review(agent) {
  const [first] = await get("/api/reviews", { agent, limit: 1 });
  navigate(withQuery("/inbox", { item: first && `review:${first.run}` }));
}

function figures(file) {
  const { next, tier, failures_to_demotion: fall, alarm, alarm_limit: limit } = file;
  const way =
    next &&
    [
      next.successes > 0 && `${plural(next.successes, "more success", "more successes")} with no failure`,
      next.sign_off && "your sign-off",
    ]
      .filter(Boolean)
      .join(", then ");
  return stats([
    {
      label: "Readiness",
      value: h("div.figure", figure(file.readiness), gauge(file)),
      hint: "A 95% lower bound on its success rate",
    },
    {
      label: `Record as ${sentence(tier)}`,
      value: `${number(file.successes)} of ${number(file.successes + file.failures)}`,
      hint: `${number(file.total_successes)} passed and ${number(file.total_failures)} failed in all`,
    },
    {
      label: next ? `Next tier, at ${next.bar.toFixed(2)}` : "Next tier",
      value: next ? sentence(next.tier) : "None",
      hint: next
        ? `Needs ${way}${next.second_attempt ? ". A second attempt takes twice the evidence" : ""}`
        : "It has the highest",
    },
    {
      label: "Demotion alarm",
      value: fall
        ? h(
            "div.figure",
            `${+alarm.toFixed(1)} of ${limit}`,
            meter(alarm / limit, { tone: alarm > limit / 2 ? "bad" : "warn", label: "Demotion alarm" }),
          )
        : "–",
      hint: fall ? `${plural(fall, "failure")} in a row would demote it` : "There is no tier below",
    },
  ]);
}

/** New versions of its skills, placed on the curve. Of those that would overlap, the later is shown. */
function flagsOf({ curve, versions, candidates }) {
  const flags = [];
  for (const { skill, version, created, trial } of versions.toReversed()) {
    const at = Math.min(curve.findLastIndex((point) => point.since <= created) + 0.5, curve.length - 1);
    const kind = candidates.find((each) => each.id === trial && each.versions[skill] === version)?.kind;
    const crowded = flags.length > 0 && flags.at(-1).at - at < FLAG_ROOM * curve.length;
    if (at > 0 && !crowded) flags.push({ at, label: FLAGS[kind] ?? "Change", detail: `${skill} v${version}` });
  }
  return flags;
}

function curves(craft) {
  const [{ curve }, flags] = [craft, flagsOf(craft)];
  let done = 0;
  const labels = curve.map(({ tasks }) => (tasks > 1 ? `${done + 1}–${(done += tasks)}` : `${++done}`));
  const [rates, cost] = [curve.map((point) => point.success), costs(curve)];
  const change = (values, format, unit = "") => {
    const known = values.filter((value) => value != null);
    return (
      known.length > 0 &&
      h(
        "span.shift",
        format(known[0]) !== format(known.at(-1)) && h("span.muted", `${format(known[0])} → `),
        format(known.at(-1)),
        unit,
      )
    );
  };
  return h(
    "div.grid",
    card(
      {
        title: "Learning curve",
        description: `Right at the first attempt, over ${plural(done, "task")}`,
        actions: change(rates, percent),
      },
      lineChart({
        label: "Success by tasks, oldest first",
        labels,
        flags,
        max: 1,
        format: percent,
        series: [{ name: "Success", values: rates, color: 2 }],
      }),
    ),
    card(
      {
        title: "Cost of a task",
        description: flags.length
          ? "Flags mark new versions of its skills"
          : "Each point is the mean of some tasks in a row",
        actions: change(cost.values, cost.format, cost.unit),
      },
      lineChart({
        label: "Cost by tasks, oldest first",
        labels,
        flags,
        format: cost.format,
        series: [{ name: cost.unit ? "Tokens" : "Cost", values: cost.values }],
      }),
    ),
  );
}

function untried({ name, state, position }, may) {
  const text = position.checks.length
    ? "Each task that passes its check counts toward the next tier."
    : "It has no check, so it earns by your reviews, or by past work whose answers you know.";
  const action = may &&
    state === "active" && [
      button("Train on past work", { icon: "book", onclick: () => train(name) }),
      button("Give it a first task", { icon: "plus", onclick: () => assign(name) }),
    ];
  return empty({ icon: "chart", title: "No work on record yet", text, action });
}

function history({ history: terms }) {
  const verbs = {
    hired: "Hired as",
    earned: "Earned",
    granted: "Granted",
    demoted: "Demoted to",
    model: "A new ledger as",
  };
  const entry = ({ tier, how, why, person, run, at, model }, i) =>
    h(
      "li",
      { class: [how === "demoted" ? "bad" : toneOf(tier), i === 0 && "current"] },
      h("strong", `${verbs[how]} ${sentence(tier)}`),
      why && how !== "granted" && h("p.small", capitalised(why)),
      meta(time(at / 1e6), person && `by ${person}`, model, runLink(run)),
    );
  return card({ title: "Career" }, h("ol.lineage.bare", terms.toReversed().map(entry)));
}

function listCard(title, rows, line, none) {
  if (!rows.length) return none && card({ title }, h("p.muted", none));
  const more = rows.length > MOST_ROWS && h("li.muted", `and ${number(rows.length - MOST_ROWS)} more`);
  return card(
    { title: [title, " ", h("span.count", rows.length)], flush: true },
    h(
      "ul.lines",
      rows.slice(0, MOST_ROWS).map((row) => h("li", line(row))),
      more,
    ),
  );
}

const violations = (file) =>
  listCard(
    "Violations",
    file.violations.toReversed(),
    ({ rule, critical, at, run }) => [
      h("div.grow", h("p", rule), meta(time(at), runLink(run))),
      critical && badge("Critical", "bad"),
    ],
    "It has broken no rule of the constitution.",
  );

const handBacks = (file) =>
  listCard("Handed back", file.hand_backs.toReversed(), ({ note, at, run, weight }) =>
    h("div.grow", h("p.clamped", note), meta(time(at / 1e6), weight !== "note" && "after it had begun", runLink(run))),
  );

function inbox({ name, inbox: tasks }, may) {
  const drop = (id) =>
    may &&
    iconButton("x", "Take this task out", { small: true, onclick: () => del(path`/api/agents/${name}/inbox/${id}`) });
  return listCard(
    "Inbox",
    tasks,
    ({ id, task, at }) => [h("div.grow", h("p.clamped", task), meta(time(at))), drop(id)],
    "No task waits for it.",
  );
}
