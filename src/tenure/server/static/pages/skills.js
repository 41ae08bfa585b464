// The skills that apply to you, or to one specialist.

import { get, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate, setQuery } from "../lib/router.js";
import {
  attempt,
  badge,
  button,
  card,
  empty,
  live,
  menu,
  pageHeader,
  searchBox,
  section,
  select,
  table,
  worded,
} from "../lib/ui.js";
import { mayChange } from "./parts/common.js";
import { browseSources, importSkills, newSkill } from "./skills/adding.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  const [may, agent, list] = [mayChange(me), query.get("agent"), h("div.stack")];
  let words = query.get("q") ?? "";
  const titles = {
    own: `${agent}'s own`,
    user: "Yours",
    workspace: "From the workspace",
    shipped: "Shipped with Tenure",
  };
  const link = (name) => withQuery(path`/skills/${name}`, { agent });
  const columns = [
    {
      label: "Skill",
      cell: (each) => [
        h(
          "span.row.wrap",
          each.name,
          each.probation && badge("On probation", "warn"),
          each.untrusted && badge("Untrusted", "warn"),
          each.manual && badge("Only when named"),
          each.category && badge(each.category),
        ),
        h("span.clamped.muted", worded(each.description)),
      ],
    },
    { label: "Version", numeric: true, cell: (each) => each.version },
  ];
  const draw = await live(list, ["skills", "skill-hub"], signal, async () => {
    const { skills, skipped, removed } = await get("/api/skills", { agent, query: words });
    const shelf = (source) => {
      const rows = skills.filter((each) => each.source === source);
      if (rows.length)
        return section(
          titles[source],
          table({ label: titles[source], columns, rows, href: (each) => link(each.name) }),
        );
      return !words && source === (agent ? "own" : "user") && h("div.card", unstocked(agent, may));
    };
    if (words)
      return skills.length
        ? Object.keys(titles).map(shelf)
        : empty({
            icon: "search",
            title: "No skill matches",
            text: "Names, descriptions and the commonest words of each are searched.",
          });
    return [
      Object.keys(titles).map(shelf),
      skipped.length > 0 &&
        section(
          "Skipped",
          card(
            { flush: true },
            h(
              "ul.lines",
              skipped.map((each) => h("li", h("div.grow", h("p.mono", each.path), h("p.muted", each.reason)))),
            ),
          ),
        ),
      removed.length > 0 &&
        section(
          "Removed",
          h(
            "div.row.wrap",
            removed.map((name) => button(name, { small: true, icon: "history", href: link(name) })),
          ),
        ),
    ];
  });
  const staff = (await get("/api/agents")).map((each) => each.name);
  const whose = [
    { value: "", label: "Your skills" },
    ...[...new Set([...staff, agent ?? []].flat())].map((name) => ({ value: name, label: `${name}'s skills` })),
  ];
  const actions = may && [
    button("Import", { icon: "upload", onclick: () => importSkills(agent) }),
    button("New skill", { icon: "plus", kind: "primary", onclick: () => newSkill(agent) }),
    !agent &&
      menu([
        { label: "Install from a source", icon: "globe", onclick: browseSources },
        { label: "Trials of your skills", icon: "flask", href: "/agents/assistant" },
      ]),
  ];
  fill(
    root,
    pageHeader({ title: "Skills", description: "Procedures that an agent loads when a task calls for them.", actions }),
    h(
      "div.toolbar",
      searchBox({
        label: "Search skills",
        value: words,
        oninput: (q) => (setQuery({ q: (words = q) }), attempt(draw)),
      }),
      whose.length > 1 &&
        select(whose, {
          "aria-label": "Whose skills",
          value: agent ?? "",
          onchange: ({ target }) => navigate(withQuery("/skills", { agent: target.value, q: words })),
        }),
    ),
    list,
  );
}

function unstocked(agent, may) {
  if (agent)
    return empty({
      icon: "skills",
      title: `${agent} has no skills of its own yet`,
      text: "It writes them from its failures, and keeps those that win a trial.",
    });
  const text =
    "Write one, import those that you have for other agents, or tell the assistant to save what it has just done.";
  return empty({
    icon: "skills",
    title: "You have no skills of your own yet",
    text,
    action: may && button("Write a skill", { icon: "plus", onclick: () => newSkill(null) }),
  });
}
