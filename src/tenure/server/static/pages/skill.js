// One skill: its instructions, files, versions, and what the scanner finds in it.

import { del, get, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import {
  attempt,
  badge,
  button,
  capitalised,
  card,
  confirm,
  empty,
  facts,
  live,
  markdown,
  menu,
  notice,
  pageHeader,
  sentence,
  table,
  time,
  worded,
} from "../lib/ui.js";
import { mayChange } from "./parts/common.js";
import { share } from "./parts/sharing.js";
import { author, errands, liveTabs, whenNew } from "./roster/parts.js";
import { showEvolution } from "./roster/trials.js";
import { editFile, files, MAIN } from "./skills/editing.js";
import { history, rollBack, versionBadges } from "./skills/history.js";
import { runProgram, testProgram, tryCandidate } from "./skills/programs.js";

const KINDS = ["skills", "skill-hub", "agents"];

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params: { name }, query, signal, me }) {
  const [asked, header, opened] = [query.get("agent"), h("div.stack"), new Map()];
  const read = (part = "") => get(path`/api/skills/${name}` + part, { agent: asked });
  /** A specialist also sees your skills, and a change to one of those is made on your own shelf. */
  const rights = ({ source }) => ({
    agent: source === "user" ? null : asked,
    may: mayChange(me) && ["own", "user"].includes(source),
    opened,
  });
  const inUse = (skill) => ({ ...rights(skill), may: rights(skill).may && skill.state !== "removed" });

  await live(header, KINDS, signal, async () => {
    const skill = await read();
    const badges = [
      badge(`v${skill.version}`),
      skill.entry && badge("Program", "info"),
      versionBadges(skill),
      ["removed", "blocked"].includes(skill.state) && badge(sentence(skill.state), "bad"),
    ];
    const back = { href: withQuery("/skills", { agent: asked }), label: asked ? `${asked}'s skills` : "Skills" };
    return [
      pageHeader({
        title: skill.name,
        description: worded(skill.description),
        badges,
        back,
        actions: actionsFor(skill, rights(skill), mayChange(me)),
      }),
      skill.problem && notice("bad", `It is not offered. ${skill.problem}`),
    ];
  });

  let chosen = MAIN;
  const tab = (label, render) => ({
    id: label.toLowerCase(),
    label,
    async draw(panel, shown) {
      const state = async () => [await read(), chosen];
      const again = await live(
        panel,
        KINDS,
        shown,
        whenNew(state, ([skill]) => render(skill, () => attempt(again))),
      );
    },
  });
  const items = [
    tab("Instructions", (skill) =>
      h("div.columns", card({}, markdown(skill.body)), card({ title: "About" }, about(skill, asked))),
    ),
    tab("Files", (skill, again) => files(skill, chosen, (file) => ((chosen = file), again()), inUse(skill))),
    tab("History", async (skill) => history(skill, await read("/history"), rights(skill))),
    tab("Scan", async () => findings(await read("/findings"))),
  ];
  fill(
    root,
    header,
    await errands(asked ?? "assistant", ["trial", "evolve"], signal, mayChange(me)),
    liveTabs(signal, items),
  );
}

function actionsFor(skill, { agent, may }, acts) {
  const { name, version, state, entry, source } = skill;
  if (state === "removed")
    return (
      may &&
      button("Restore", { icon: "history", kind: "primary", onclick: () => rollBack({ skill: name, agent, version }) })
    );
  async function remove() {
    if (
      await confirm({
        title: `Remove ${name}?`,
        text: "Its versions stay, so you can restore it.",
        action: "Remove",
        danger: true,
      })
    )
      await del(withQuery(path`/api/skills/${name}`, { agent, digest: skill.digest }));
  }
  const runs = acts && entry && source !== "own";
  return [
    runs && button("Run", { icon: "play", onclick: () => runProgram(skill) }),
    may && button("Edit", { icon: "edit", kind: "primary", onclick: () => editFile(skill, agent, MAIN) }),
    menu([
      runs && { label: "Run its tests", icon: "check-circle", onclick: () => testProgram(skill) },
      acts &&
        source !== "workspace" && {
          label: "Try a new version",
          icon: "flask",
          onclick: () => tryCandidate(skill, agent),
        },
      source === "own" && {
        label: "See its latest evolution",
        icon: "branch",
        onclick: () => showEvolution(agent, name),
      },
      may && source === "user" && { label: "Share", icon: "share", onclick: () => share("skill", name) },
      {
        label: "Export",
        icon: "download",
        href: withQuery(path`/api/skills/${name}/export`, { agent }),
        download: `${name}.tar.gz`,
      },
      may && { label: "Remove", icon: "trash", danger: true, onclick: remove },
    ]),
  ];
}

function about(skill, agent) {
  const sources = {
    own: h("a", { href: `${path`/agents/${agent}`}?tab=craft` }, `${agent}'s own`),
    user: "Yours",
    shipped: "Shipped with Tenure. To change it, make one of your own with its name.",
    workspace: "The workspace. Change its files there.",
  };
  const listed = (values) => values?.join(", ");
  return facts([
    ["Source", sources[skill.source]],
    ["Author", author(skill.author)],
    ["Changed", time(skill.created)],
    ["Origin", skill.origin],
    ["Category", skill.category],
    ["Program", skill.entry && h("code", skill.entry)],
    ["Allowed tools", listed(skill.allowed_tools)],
    ["Permissions", listed(skill.permissions)],
    ["Secrets", listed(skill.secrets)],
    ["Platforms", listed(skill.platforms)],
  ]);
}

function findings(rows) {
  const columns = [
    {
      label: "Finding",
      cell: (each) => [
        h("p", worded(capitalised(each.reason))),
        h("p.small.muted.mono", `${each.file}${each.line ? `:${each.line}` : ""}`),
      ],
    },
    { label: "Kind", wide: true, cell: (each) => sentence(each.category) },
    {
      label: "Severity",
      cell: (each) => (each.severity === "block" ? badge("Blocks", "bad") : badge("Warning", "warn")),
    },
  ];
  const clean = empty({
    icon: "shield",
    title: "The scanner found nothing",
    text: "It looks for signs of injection, exfiltration and destruction without running anything, so this is no proof. The policy still decides each call.",
  });
  return table({ label: "Findings", columns, rows, empty: clean });
}
