// Dialogs that bring a skill: written here, uploaded, or installed from a source.

import { get, path, post, withQuery } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { parcels } from "../../lib/files.js";
import { navigate } from "../../lib/router.js";
import { badge, button, dialog, empty, field, notice, plural, searchBox, toast, worded } from "../../lib/ui.js";
import { labelled, meta } from "../roster/parts.js";

export const skillFileFields = () => [
  field({
    name: "loose",
    label: "A SKILL.md with its files, or archives",
    type: "file",
    multiple: true,
    hint: "Each .zip or .tar.gz holds one skill.",
  }),
  field({ name: "folder", label: "Or a folder", type: "file", webkitdirectory: true }),
];

/** What those fields hold, as the server takes it. */
export function skillFiles({ loose, folder }) {
  if (!loose.length && !folder.length) throw new Error("Choose some files, or a folder.");
  return parcels([...loose, ...folder]);
}

/** @param {string | null} agent */
export async function newSkill(agent) {
  const made = await dialog({
    title: agent ? `A new skill for ${agent}` : "A new skill",
    wide: true,
    submit: "Create",
    body: [
      field({ name: "name", label: "Name", required: true, maxlength: 64, placeholder: "release-notes" }),
      field({
        name: "description",
        label: "Description",
        required: true,
        maxlength: 2000,
        placeholder: "Write release notes from the git log. Use when a version is about to be tagged.",
        hint: "What it does, and when to use it. The model chooses by this.",
      }),
      field({
        name: "body",
        label: "Instructions",
        type: "code",
        required: true,
        hint: "In Markdown: the steps, the exact commands, and how to check the result.",
      }),
    ],
    onSubmit: (values) => post(withQuery("/api/skills", { agent }), values),
  });
  if (made) navigate(withQuery(path`/skills/${made.name}`, { agent }));
}

/** @param {string | null} agent */
export async function importSkills(agent) {
  const done = await dialog({
    title: "Import skills",
    description:
      "Those written for other agents work as they are. Each is scanned first, and a name that you have gets a new version.",
    submit: "Import",
    body: skillFileFields(),
    onSubmit: async (values) => post(withQuery("/api/skills/import", { agent }), { files: await skillFiles(values) }),
  });
  if (!done) return;
  const title = `Imported ${plural(done.imported.length, "skill")}`;
  if (!done.refused.length && !done.warnings.length && !done.updated.length) return toast(`${title}.`);
  const list = (rows) => rows.length > 0 && h("ul.lines.framed", rows);
  const reasons = (problems) =>
    list(problems.map((each) => h("li", h("div.grow", h("strong", each.path), h("p.muted", each.reason)))));
  const taken = (name) =>
    h(
      "li",
      h("a.grow", { href: withQuery(path`/skills/${name}`, { agent }) }, name),
      done.updated.includes(name) && badge("Replaced yours", "warn"),
    );
  dialog({
    title,
    body: [
      list(done.imported.map(taken)),
      labelled("Refused", reasons(done.refused)),
      labelled("Warnings", reasons(done.warnings)),
    ],
  });
}

export function browseSources() {
  const results = h("div.stack", h("span.spinner"));
  let latest = 0;
  async function search(query) {
    const mine = ++latest;
    const content = await get("/api/skill-hub", { query, limit: 50 }).then(
      ({ skills, failures }) => [
        failures.map((why) => notice("warn", worded(why))),
        skills.length ? h("ul.lines.framed", skills.map(offer)) : empty({ icon: "search", title: "No skill matches" }),
      ],
      (error) => notice("neutral", worded(error.message)),
    );
    if (mine === latest) fill(results, content);
  }
  function offer({ name, description, source, installed }) {
    async function install() {
      const { skills, refused } = await post("/api/skill-hub/install", { name });
      if (refused.length) return toast(refused[0].reason, "bad");
      const notes = [...skills[0].asks.map((each) => `It asks for ${each}.`), ...skills[0].warnings];
      toast([`${name} is installed.`, ...notes].join(" "), notes.length ? "warn" : "good");
      action.replaceWith(badge("Installed", "good"));
    }
    const action = installed
      ? badge("Installed", "good")
      : button("Install", { small: true, "aria-label": `Install ${name}`, onclick: install });
    return h("li", h("div.grow", h("strong", name), h("p.clamped", worded(description)), meta(source)), action);
  }
  search("");
  dialog({
    title: "Install from a source",
    description: "The sources are those in the server's config. Each skill is scanned before it is stored.",
    side: true,
    body: [searchBox({ label: "Search the sources", oninput: search }), results],
  });
}
