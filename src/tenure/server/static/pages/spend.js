// What was spent, on what, and how much of each budget is left.

import { get, path, withQuery } from "../lib/api.js";
import { barChart } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import { setQuery } from "../lib/router.js";
import {
  attempt,
  button,
  card,
  empty,
  live,
  menu,
  meter,
  money,
  notice,
  number,
  pageHeader,
  percent,
  plural,
  segmented,
  sentence,
  stats,
  table,
  worded,
} from "../lib/ui.js";
import { allowance, compact, limits } from "./users/quota.js";

const DAY = 86_400_000;
const PERIODS = ["7", "30", "90"].map((value) => ({ value, label: `${value} days` }));
const WHOSE = [
  { value: "mine", label: "Mine" },
  { value: "everyone", label: "Everyone" },
];
const MOST_ROWS = 25;

const tokensOf = (row) => row.input_tokens + row.output_tokens;
const costOf = (row) =>
  row.unpriced_calls === row.model_calls ? "Unknown" : `${money(row.known_cost_usd)}${row.unpriced_calls ? "+" : ""}`;

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  const admin = me.role === "admin";
  const chosen = {
    days: PERIODS.some((each) => each.value === query.get("days")) ? query.get("days") : "30",
    whose: admin && query.get("whose") === "everyone" ? "everyone" : "mine",
  };
  const choose = (key) => (value) => (
    Object.assign(chosen, { [key]: value }),
    setQuery({ [key]: value }),
    attempt(draw)
  );
  const [exports, body] = [h("span"), h("div.stack")];
  const controls = [
    admin && segmented({ label: "Whose", options: WHOSE, value: chosen.whose, onchange: choose("whose") }),
    segmented({ label: "Period", options: PERIODS, value: chosen.days, onchange: choose("days") }),
    exports,
  ];
  root.append(
    pageHeader({ title: "Spend", description: "What model calls have cost. Days are UTC.", actions: controls }),
    body,
  );

  const draw = await live(body, ["spend", "users"], signal, async () => {
    const everyone = chosen.whose === "everyone";
    const asked = { days: chosen.days, everyone: everyone || null };
    const ways = ["day", "model", "agent", ...(everyone ? ["user"] : [])];
    const [accounts, days, models, agents, users] = await Promise.all([
      everyone && get("/api/users"),
      ...ways.map((by) => get("/api/usage", { ...asked, by })),
    ]);
    const files = [...ways, "run"].map((by) => ({
      label: `By ${by}`,
      download: true,
      href: withQuery("/api/usage/export", { ...asked, by }),
    }));
    exports.replaceChildren(
      menu(files, {
        label: "Export as CSV",
        trigger: button("CSV", { icon: "download", "aria-label": "Export as CSV" }),
      }),
    );
    if (!days.model_calls) {
      const none = empty({
        icon: "spend",
        title: `No model was called in the last ${chosen.days} days`,
        text: "The cost of each call appears here as soon as it ends.",
      });
      return [none, days.budgets.length > 0 && budgets(days.budgets, admin)];
    }
    const measure =
      days.known_cost_usd > 0
        ? { name: "Cost", of: (row) => row.known_cost_usd, format: money }
        : { name: "Tokens", of: tokensOf, format: compact };
    const unpriced = `${plural(days.unpriced_calls, "call")} had no known price, so no cost here includes ${days.unpriced_calls === 1 ? "it" : "them"}.${admin ? " Give a price under `models` in config.yaml." : ""}`;
    const quotaOf = (row) => accounts.find((each) => each.name === row.user)?.quota;
    const quota = {
      label: "Quota",
      wide: true,
      cell: (row) => h("span.muted", quotaOf(row) ? limits(quotaOf(row)) || "No limit" : "Removed"),
    };
    return [
      figures(days, +chosen.days),
      days.unpriced_calls > 0 && notice("warn", worded(unpriced)),
      h("div.columns.even", daily(days, +chosen.days, measure), budgets(days.budgets, admin)),
      users && breakdown("user", users, measure, (row) => quotaOf(row) && path`/users/${row.user}`, quota),
      breakdown(
        "agent",
        agents,
        measure,
        (row) => !everyone && row.agent !== "assistant" && path`/agents/${row.agent}`,
      ),
      breakdown("model", models, measure),
    ];
  });
}

const figures = (total, days) =>
  stats([
    {
      label: "Cost",
      value: costOf(total),
      hint: total.known_cost_usd > 0 && `${money(total.known_cost_usd / days)} a day`,
    },
    {
      label: "Model calls",
      value: number(total.model_calls),
      hint: total.cost_usd > 0 && `${money(total.cost_usd / total.model_calls)} a call`,
    },
    {
      label: "Tokens",
      value: compact(tokensOf(total)),
      hint: `${compact(total.input_tokens)} in, ${compact(total.output_tokens)} out`,
    },
    { label: "From the cache", value: percent(total.cache_hit_rate), hint: "of the input" },
  ]);

function daily({ since, rows }, count, { name, of, format }) {
  const days = Array.from({ length: count }, (_, i) => new Date(Date.parse(since) + i * DAY));
  const amounts = new Map(rows.map((row) => [row.day, of(row)]));
  const labels = days.map((day) =>
    day.toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" }),
  );
  const values = days.map((day) => amounts.get(day.toISOString().slice(0, 10)) ?? 0);
  return card(
    { title: `${name} by day` },
    barChart({ label: `${name} by day`, labels, series: [{ name, values }], format, height: 180 }),
  );
}

function budgets(all, admin) {
  const named = (name) =>
    name === "day" ? "Everyone, per day" : sentence(name.replace(/^user,/, "you,").replace(/^quota,/, "your quota,"));
  const bars = all.map((each) => [
    each.usd !== null && allowance(named(each.budget), each.used_usd, each.usd, money),
    each.tokens !== null && allowance(`${named(each.budget)}: tokens`, each.used_tokens, each.tokens, compact),
  ]);
  const none = h(
    "p.muted",
    worded(
      admin ? "None is set. Set them under `budgets` in config.yaml, or give a user a quota." : "None applies to you.",
    ),
  );
  return card(
    { title: "Budgets", description: all.length > 0 && "A run that would pass one stops first." },
    all.length ? bars : none,
  );
}

function breakdown(by, total, { of }, href, more) {
  const rows = total.rows.toSorted((a, b) => of(b) - of(a));
  const share = (row) => of(row) / of(total) || 0;
  const columns = [
    { label: sentence(by), cell: (row) => h("span.name", row[by]), sort: (row) => row[by] },
    more,
    {
      label: "Share",
      wide: true,
      cell: (row) =>
        h("span.share-of", meter(share(row), { label: "Share" }), h("span.muted.small", percent(share(row)))),
    },
    { label: "Calls", numeric: true, cell: (row) => number(row.model_calls), sort: (row) => row.model_calls },
    { label: "Tokens", numeric: true, wide: true, cell: (row) => compact(tokensOf(row)), sort: tokensOf },
    {
      label: "Cached",
      numeric: true,
      wide: true,
      cell: (row) => percent(row.cache_hit_rate),
      sort: (row) => row.cache_hit_rate,
    },
    { label: "Cost", numeric: true, cell: costOf, sort: (row) => row.known_cost_usd },
  ];
  const description = rows.length > MOST_ROWS && `The first ${MOST_ROWS} of ${rows.length}. The CSV has them all.`;
  return h(
    "div.breakdown",
    card(
      { title: `By ${by}`, description, flush: true },
      table({ label: `By ${by}`, columns, rows: rows.slice(0, MOST_ROWS), href }),
    ),
  );
}
