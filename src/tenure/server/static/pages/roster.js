// Every specialist at a glance.

import { get, path } from "../lib/api.js";
import { sparkline } from "../lib/charts.js";
import { fill, h } from "../lib/dom.js";
import { setQuery } from "../lib/router.js";
import {
  attempt,
  avatar,
  badge,
  button,
  empty,
  live,
  pageHeader,
  percent,
  plural,
  searchBox,
  section,
  segmented,
} from "../lib/ui.js";
import { mayChange } from "./parts/common.js";
import { hire, importAgent } from "./roster/hiring.js";
import { awaitsSignOff, costs, figure, gauge, ladder, needs, standingBadges } from "./roster/standing.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  const may = mayChange(me);
  let [words, view] = [query.get("q") ?? "", query.get("view") ?? ""];
  const list = h("div.stack");
  const toolbar = h(
    "div.toolbar",
    searchBox({ label: "Find a specialist", value: words, oninput: (q) => (setQuery({ q: (words = q) }), draw()) }),
    segmented({
      label: "Show",
      value: view,
      options: [
        { value: "", label: "On staff" },
        { value: "retired", label: "Retired" },
      ],
      onchange: (value) => (setQuery({ view: (view = value) }), draw()),
    }),
  );
  const draw = await live(list, ["agents", "reviews"], signal, async () => {
    const all = await get("/api/roster", { all: true });
    toolbar.hidden = !all.length;
    if (!all.length) return welcome(may);
    const fits = (each) =>
      (each.state === "retired") === (view === "retired") &&
      `${each.name} ${each.charter}`.toLowerCase().includes(words.toLowerCase());
    const nobody = words ? "Nobody matches" : view ? "Nobody is retired" : "Nobody is on staff";
    return all.some(fits)
      ? h("div.roster", all.filter(fits).map(tile))
      : empty({
          icon: "agents",
          title: nobody,
          text: "A retired specialist keeps its record, memory and skills, and can be brought back.",
        });
  });
  const actions = may && [
    button("Import", { icon: "upload", onclick: importAgent }),
    button("Hire", { icon: "plus", kind: "primary", onclick: () => hire() }),
  ];
  fill(
    root,
    pageHeader({
      title: "Roster",
      description: "Specialists keep a position, learn from their failures, and earn autonomy by verified work.",
      actions,
    }),
    toolbar,
    list,
  );
}

function tile(agent) {
  const { name, charter, readiness, successes, failures, reviews, proposals, violations } = agent;
  const flags = [
    awaitsSignOff(agent) && badge("Sign-off", "good"),
    reviews > 0 && badge(`${reviews} to review`, "warn"),
    proposals > 0 && badge(plural(proposals, "proposal"), "warn"),
    violations > 0 && badge(plural(violations, "violation"), "bad"),
  ];
  return h(
    "article.card.specialist",
    { class: agent.state !== "active" && "resting" },
    h(
      "div.row",
      avatar(name),
      h("h2.grow.truncate", h("a", { href: path`/agents/${name}` }, name)),
      standingBadges(agent),
    ),
    h("p.clamped.charter", charter),
    h(
      "div.stack.tight",
      h(
        "div.spread",
        h("span", h("span.muted", "Readiness "), h("strong", figure(readiness))),
        h("span.muted.small", `${successes} passed, ${failures} failed`),
      ),
      gauge(agent),
      h("p.small.muted", needs(agent)),
    ),
    trends(agent.curve),
    h("footer.row.wrap", flags.some(Boolean) ? flags : h("span.small.muted", "Nothing waits for you.")),
  );
}

function trends(curve) {
  if (!curve.length) return h("p.trends.none.small.muted", "Its curves begin with its first task.");
  const trend = (name, values, format, options) => {
    const known = values.filter((value) => value != null);
    const label = `${name}: ${known.length ? `from ${format(known[0])} to ${format(known.at(-1))}` : "nothing was judged"}`;
    return h(
      "div",
      h("div.spread.small", h("span.muted", name), h("strong", known.length ? format(known.at(-1)) : "–")),
      sparkline(values, { label, ...options }),
    );
  };
  const cost = costs(curve);
  return h(
    "div.trends",
    trend(
      "Success",
      curve.map((point) => point.success),
      percent,
      { max: 1, color: 2 },
    ),
    trend(cost.unit ? "Tokens a task" : "Cost a task", cost.values, cost.format, { color: 1 }),
  );
}

async function welcome(may) {
  const offer = ({ name, charter }) =>
    h(
      "button.card.template",
      { type: "button", onclick: () => attempt(() => hire(name)) },
      h("span.row", avatar(name), h("strong", name)),
      h("span.clamped.muted", charter),
    );
  return [
    empty({
      icon: "agents",
      title: "No specialists yet",
      text: "Hire one for work that comes back. It has its own memory and skills, and moves up only on results that a check or a person has verified.",
    }),
    h("div.card", ladder()),
    may && section("Start from a template", h("div.templates", (await get("/api/agent-templates")).map(offer))),
  ];
}
