// A skill's files, and changing them.

import { get, patch, path, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { badge, button, bytes, card, code, confirm, dialog, field, icon, iconButton, toast } from "../../lib/ui.js";
import { saveUnlessStale } from "../roster/parts.js";

export const MAIN = "SKILL.md";

const read = (name, file, agent) => get(path`/api/skills/${name}/files/${file}`, { agent });
const write = (name, agent, digest, files) => patch(withQuery(path`/api/skills/${name}`, { agent }), { digest, files });

/** With no `file`, it adds one. @param {any} skill @param {string | null} agent @param {string} [file] */
export async function editFile(skill, agent, file) {
  const { name } = skill;
  let seen = file ? await read(name, file, agent) : { digest: skill.digest, text: "" };
  const newer = h("div.when-filled");
  async function reload() {
    skill = await get(path`/api/skills/${name}`, { agent });
    seen = skill.files.includes(file)
      ? await read(name, file, agent)
      : { digest: skill.digest, text: `Its files are now: ${skill.files.join(", ")}` };
    return seen.text;
  }
  await dialog({
    title: file ? `Edit ${name}` : `Add a file to ${name}`,
    description: "It is scanned, and stored as a new version.",
    wide: true,
    body: [
      !file && field({ name: "place", label: "Path", required: true, placeholder: "references/style.md" }),
      field({ name: "text", label: file ?? "Text", type: "code", rows: 20, value: seen.text }),
      newer,
    ],
    async onSubmit({ place = file, text }) {
      if (!file && skill.files.includes(place))
        throw new Error(`It has a file ${place} already. Edit that one, or choose another path.`);
      const made = await saveUnlessStale(newer, () => write(name, agent, seen.digest, { [place]: text }), reload);
      toast(made.digest === seen.digest ? "Nothing changed." : `Saved as version ${made.version}.`);
    },
  });
}

/** @param {any} skill @param {string} chosen @param {(file: string) => any} choose */
export async function files(skill, chosen, choose, { agent, may }) {
  const file = await read(skill.name, skill.files.includes(chosen) ? chosen : MAIN, agent);
  const entry = (each) =>
    h(
      "button",
      { type: "button", "aria-current": each === file.path ? "true" : null, onclick: () => choose(each) },
      icon("file"),
      h("span.truncate", { title: each }, each),
    );
  async function remove() {
    if (
      await confirm({
        title: `Delete ${file.path}?`,
        text: "Earlier versions keep it.",
        action: "Delete",
        danger: true,
      })
    )
      await write(skill.name, agent, file.digest, { [file.path]: null });
  }
  const actions = [
    file.executable && badge("Executable"),
    may &&
      file.text !== null &&
      button("Edit", {
        small: true,
        icon: "edit",
        "aria-label": `Edit ${file.path}`,
        onclick: () => editFile(skill, agent, file.path),
      }),
    may && file.path !== MAIN && iconButton("trash", `Delete ${file.path}`, { small: true, onclick: remove }),
  ];
  return h(
    "div.browser",
    h(
      "nav.places",
      { "aria-label": "Files" },
      skill.files.map(entry),
      may && h("button.muted", { type: "button", onclick: () => editFile(skill, agent) }, icon("plus"), "Add a file"),
    ),
    card(
      { title: file.path, description: bytes(file.size), actions },
      file.text === null ? h("p.muted", "This is not text. Export the skill to see it.") : code(file.text),
    ),
  );
}
