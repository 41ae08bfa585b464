// The audit trail: search it, verify its chain, and export it.

import { get, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate, setQuery } from "../lib/router.js";
import {
  attempt,
  badge,
  button,
  code,
  dialog,
  empty,
  facts,
  fullTime,
  menu,
  notice,
  pageHeader,
  plural,
  searchBox,
  segmented,
  select,
  sentence,
  table,
  worded,
} from "../lib/ui.js";
import { choices, twoLines } from "./parts/common.js";

const PAGE = 50;
const MOST_STRETCHES = 5; // that one search looks through before it asks
const MOST_PROBLEMS = 20;
const TOPICS = choices({
  actions: "All actions",
  calls: "Tool calls",
  approvals: "Approvals",
  denials: "Denials",
  changes: "Changes",
  runs: "Runs",
  all: "Every event",
});
const SEVERITIES = choices({ "": "Any severity", low: "Low and up", medium: "Medium and up", high: "High" });
const AGES = choices({
  "": "Any time",
  "1h": "Last hour",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
});
const TONES = {
  Blocked: "bad",
  Rejected: "bad",
  Failure: "bad",
  Delayed: "warn",
  Pending: "warn",
  Unknown: "warn",
  Approved: "good",
  Medium: "warn",
  High: "bad",
};
const DEFAULTS = { q: "", topic: "actions", severity: "", since: "", user: "", run: "", whose: "everyone" };

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  const admin = me.role === "admin";
  const chosen = Object.fromEntries(Object.entries(DEFAULTS).map(([key, value]) => [key, query.get(key) ?? value]));
  const everyone = () => (admin && chosen.whose === "everyone") || null;
  const asked = () => ({
    ...chosen,
    whose: null,
    topic: chosen.topic === "all" ? null : chosen.topic,
    everyone: everyone(),
  });
  const [verdict, pins, exports, list] = [
    h("div.slot", { role: "status" }),
    h("span.row.slot"),
    h("span"),
    h("div.stack"),
  ];
  let search = 0;

  async function load(had = [], before = null) {
    const mine = ++search;
    const records = [...had];
    for (
      let stretch = 0;
      stretch < MOST_STRETCHES && (!stretch || (before && records.length - had.length < PAGE));
      stretch++
    ) {
      const page = await get("/api/audit", { ...asked(), before, limit: PAGE });
      if (mine !== search || signal.aborted) return;
      records.push(...page.records);
      before = page.next;
    }
    const filtered = Object.keys(DEFAULTS).some((key) => key !== "whose" && chosen[key] !== DEFAULTS[key]);
    const none = filtered
      ? empty({
          icon: "search",
          title: before ? "No recent event matches" : "No event matches",
          action: button("Clear the filters", { href: "/audit" }),
        })
      : empty({
          icon: "audit",
          title: "Nothing has happened yet",
          text: "Each tool call, approval and change is recorded here, in a chain that shows any later edit.",
        });
    fill(
      list,
      events(records, me, none),
      before && h("div", button("Look further back", { onclick: () => load(records, before) })),
    );
    if (had.length) /** @type {HTMLElement} */ (list.querySelectorAll("button.event")[had.length])?.focus();
  }

  function show() {
    const pin = (key) =>
      chosen[key] &&
      button(`${key === "run" ? "Run" : "By"} ${chosen[key]}`, {
        icon: "x",
        title: "Remove this filter",
        onclick: () => choose(key, ""),
      });
    const file = (label, hint, format) => ({
      label,
      hint,
      download: true,
      href: withQuery("/api/audit/export", { ...asked(), format }),
    });
    const files = [
      file("CSV", "These events, for a spreadsheet", "csv"),
      file("OCSF", "These events as JSON lines, for a SIEM", "ocsf"),
    ];
    files.push({
      ...file("The whole trail", "Every event, as OCSF"),
      href: withQuery("/api/audit/export", { everyone: everyone() }),
    });
    fill(pins, pin("user"), pin("run"));
    fill(exports, menu(files, { label: "Export", trigger: button("Export", { icon: "download" }) }));
    return load();
  }

  function choose(key, value) {
    chosen[key] = value;
    setQuery({ [key]: value === DEFAULTS[key] ? null : value });
    if (key === "whose") fill(verdict);
    return attempt(show);
  }

  const verify = async () => fill(verdict, verification(await get("/api/audit/verify", { everyone: everyone() })));
  const filter = (key, label, options) =>
    select(options, { "aria-label": label, value: chosen[key], onchange: (event) => choose(key, event.target.value) });
  root.append(
    pageHeader({
      title: "Audit",
      description: "Who did what, and under which rule.",
      actions: [exports, button("Verify the chain", { icon: "shield", kind: "primary", onclick: verify })],
    }),
    verdict,
    h(
      "div.toolbar",
      searchBox({ label: "Search the events", value: chosen.q, oninput: (text) => choose("q", text) }),
      filter("topic", "Kind of event", TOPICS),
      filter("severity", "Severity", SEVERITIES),
      filter("since", "Time", AGES),
      pins,
      admin &&
        segmented({
          label: "Whose",
          value: chosen.whose,
          options: choices({ everyone: "Everyone", mine: "Mine" }),
          onchange: (value) => choose("whose", value),
        }),
    ),
    list,
  );
  await show();
}

function verification({ ok, runs, events, amended, expired, problems }) {
  const erased = amended > 0 && ` Words were erased on request from ${plural(amended, "event")}.`;
  if (ok)
    return notice(
      "good",
      h("strong", "The journal is intact. "),
      `${plural(events, "event")} in ${plural(runs, "run")}: none was edited, removed, added or reordered.`,
      erased,
      expired > 0 && ` Retention has removed ${plural(expired, "older run")}.`,
    );
  const place = ({ run, seq }) =>
    run
      ? [h("a", { href: withQuery("/audit", { run, topic: "all" }) }, `Run ${run}`), seq && `, event ${seq}`]
      : "The journal";
  const items = problems.slice(0, MOST_PROBLEMS).map((each) => h("li", place(each), `: ${each.text}.`));
  return notice(
    "bad",
    h("strong", `The chain is broken in ${plural(problems.length, "place")}.`),
    h("ul.problems", items),
  );
}

function result({ disposition, status, metadata }) {
  const word = disposition && (disposition !== "Allowed" || status === "Success") ? disposition : status;
  return word === "Success" && !metadata.event_code.startsWith("run_e") ? null : badge(word, TONES[word]);
}

const moment = (record) =>
  new Date(record.time).toLocaleString(undefined, {
    day: "numeric",
    month: "short",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    hourCycle: "h23",
  });
const isChange = (record) => ["administered", "account_changed"].includes(record.metadata.event_code);
const severity = (record) =>
  record.severity_id > 2
    ? badge(record.severity, TONES[record.severity])
    : record.severity_id > 1 && h("span.muted", record.severity);
const headline = ({ message, status_code: action = "" }) =>
  action.startsWith("schedule ") ? sentence(action) : message.replace(/^Call finished: /, "");

function events(rows, me, none) {
  const open = (record) =>
    h(
      "button.event",
      { type: "button", onclick: () => inspect(record, me) },
      twoLines(h("span.clamp", headline(record)), worded(record.status_detail ?? record.policy?.name ?? "")),
      h("span.byline.muted.small", `${record.actor.user.name} · ${moment(record)}`),
    );
  const columns = [
    { label: "Event", cell: open },
    { label: "Result", cell: result },
    { label: "Severity", wide: true, cell: severity },
    {
      label: "Who",
      wide: true,
      cell: (record) => [
        record.actor.user.name,
        !isChange(record) && h("div.muted.small", record.actor.app_name),
      ],
    },
    { label: "Time", numeric: true, wide: true, cell: (record) => h("time.muted", moment(record)) },
  ];
  return table({ label: "Events", columns, rows, empty: none });
}

function inspect(record, me) {
  const { actor, metadata, unmapped } = record;
  const run = metadata.correlation_uid;
  const mine = actor.user.name === me.name && !isChange(record) && metadata.event_code !== "approval_answered";
  const about = facts([
    ["Time", fullTime(new Date(record.time))],
    ["User", h("a", { href: withQuery("/audit", { user: actor.user.name }) }, actor.user.name)],
    ["Agent", !isChange(record) && actor.app_name],
    ["Result", result(record)],
    ["Severity", severity(record)],
    ["Detail", record.status_detail && worded(record.status_detail)],
    ["Decided by", record.policy?.name],
    ["Effect", unmapped.effect],
    ["Answered by", unmapped.answered_by],
    ["Event", h("span.mono", metadata.uid)],
  ]);
  const actions = [
    button("This run's events", {
      small: true,
      icon: "list",
      onclick: () => navigate(withQuery("/audit", { run, topic: "all" })),
    }),
    mine && button("Open the run", { small: true, icon: "processes", href: path`/runs/${run}` }),
  ];
  return dialog({
    title: "Event",
    side: true,
    body: [h("h3.prewrap", record.message), about, h("div.row.wrap", actions), h("h3", "OCSF record"), code(record)],
  });
}
