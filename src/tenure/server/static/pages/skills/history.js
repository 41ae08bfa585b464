// A skill's versions, and going back to one.

import { get, path, post, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { badge, button, capitalised, dialog, diff, problem, time, toast } from "../../lib/ui.js";
import { runLink } from "../parts/common.js";
import { author, fold, meta } from "../roster/parts.js";

export const versionBadges = ({ state, proven, tainted, approver }) => [
  proven && badge("Proven", "good"),
  state === "probation" && badge("On probation", "warn"),
  tainted && !approver && badge("Untrusted", "warn"),
];

/** @param {any} skill The version in use. @param {any[]} versions */
export function history(skill, versions, { agent, may, opened }) {
  const now = skill.state === "removed" ? null : skill;
  const changes = (version) =>
    get(path`/api/skills/${skill.name}/diff`, { agent, new: version }).then(
      (found) => (found.diff ? diff(found.diff) : h("p.muted", "It is the same as the one before.")),
      problem,
    );
  function entry(each, i) {
    const { version, note, origin, run, approver } = each;
    const inUse = version === now?.version;
    const restore =
      may &&
      (each.digest !== now?.digest || skill.state === "blocked") &&
      button("Restore", {
        small: true,
        icon: "history",
        onclick: () => rollBack({ skill: skill.name, agent, version, now }),
      });
    const source = origin.startsWith("trial ")
      ? h("a", { href: `${path`/agents/${agent ?? "assistant"}`}?tab=craft` }, "from a trial")
      : origin && `from ${origin}`;
    return h(
      "li",
      { class: inUse && "accent current" },
      h(
        "article.card",
        h(
          "header",
          h(
            "div.grow",
            h("div.row.wrap", h("h3", `Version ${version}`), inUse && badge("In use", "accent"), versionBadges(each)),
            meta(
              capitalised(note),
              `by ${author(each.author)}`,
              time(each.created),
              source,
              approver && `approved by ${approver}`,
              runLink(run),
            ),
          ),
          restore,
        ),
        h(
          "div.card-body",
          fold(opened, `version ${version}`, "Changes", () => changes(version), i === 0),
        ),
      ),
    );
  }
  return h("ol.lineage", versions.toReversed().map(entry));
}

/**
 * Shows what going back would change, and then does it unless the skill has changed meanwhile.
 * @param {{skill: string, agent: string | null, version: number, now?: {version: number, digest: string} | null}} parts
 */
export async function rollBack({ skill, agent, version, now }) {
  const found = now && (await get(path`/api/skills/${skill}/diff`, { agent, old: now.version, new: version }));
  const yours =
    agent && agent !== "assistant" ? ` It then counts as yours, so ${agent} can only propose changes to it.` : "";
  await dialog({
    title: `Go back to version ${version} of ${skill}?`,
    description: `It is stored as a new version, so nothing is lost.${yours}`,
    wide: !!found?.diff,
    submit: `Use version ${version}`,
    body: found?.diff && diff(found.diff),
    async onSubmit() {
      const made = await post(withQuery(path`/api/skills/${skill}/rollback`, { agent }), {
        version,
        digest: now?.digest ?? "",
      });
      toast(`Version ${version} of ${skill} is back, as version ${made.version}.`);
    },
  });
}
