// One memory, with where it came from and what it said before.

import { get, patch, path, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { setQuery } from "../../lib/router.js";
import { badge, button, dialog, facts, notice, plural, sentence, time } from "../../lib/ui.js";
import { runLink } from "../parts/common.js";
import { share } from "../parts/sharing.js";
import { author, closeDialog, labelled, meta } from "../roster/parts.js";
import { correct, entry, forget, isEpisode } from "./editing.js";

export const marks = ({ tainted, conflict, state, priority, workspace }) => [
  tainted && badge("Untrusted", "warn"),
  conflict && badge("May conflict", "warn"),
  state === "archived" && badge("Archived"),
  priority === "high" && badge("High priority", "accent"),
  workspace && badge("One workspace"),
];

export const accept = (memory) => post("/api/memory/review", { memories: [memory.path] });

/** @param {string} at Its path. @param {boolean} may */
export async function showMemory(at, may) {
  const body = h("div.stack");
  async function draw() {
    const versions = await get(path`/api/memory/history/${at.slice(1)}`);
    const memory = versions.at(-1);
    const rival = memory.conflict && (await get(entry(memory.conflict)).catch(() => null));
    const focused = body.contains(document.activeElement);
    setQuery({ open: (at = memory.path) });
    fill(
      body,
      h("p.memory-text.prewrap", memory.text),
      memory.tainted &&
        notice(
          "warn",
          "It came from untrusted content, so it is recalled as a quotation and taints the run that reads it.",
        ),
      rival && notice("warn", "It may conflict with: ", h("q", rival.text)),
      may && h("div.row.wrap", actions(memory)),
      labelled("Where it came from", provenance(memory)),
      versions.length > 1 && labelled("History", h("ol.lineage.bare", versions.toReversed().map(version))),
    );
    if (focused) body.querySelector("button")?.focus();
  }
  function actions(memory) {
    const archived = memory.state === "archived";
    const erase = button("Forget", {
      icon: "trash",
      kind: "danger",
      onclick: async (event) => (await forget(at)) && closeDialog(event),
    });
    if (isEpisode(at)) return erase;
    async function edit() {
      at = (await correct(memory))?.path ?? at;
      await draw();
    }
    return [
      button("Correct", { icon: "edit", onclick: edit }),
      (memory.tainted || memory.conflict) &&
        button("Accept", { icon: "check", onclick: () => accept(memory).then(draw) }),
      button(archived ? "Restore" : "Archive", {
        icon: archived ? "undo" : "inbox",
        onclick: () => patch(entry(at), { archived: !archived }).then(draw),
      }),
      button("Share", { icon: "share", onclick: () => share("memory", at) }),
      erase,
    ];
  }
  await draw();
  const page = location.pathname;
  dialog({ title: isEpisode(at) ? "From a conversation" : "Memory", side: true, body }).then(
    () => location.pathname === page && setQuery({ open: null }),
  );
}

const provenance = (memory) =>
  facts([
    ["Path", h("code", memory.path)],
    ["Written", [time(memory.created), memory.author && ` by ${author(memory.author)}`]],
    ["In run", runLink(memory.run)],
    ["Said", [memory.time, memory.speaker && `by ${memory.speaker}`].filter(Boolean).join(" ")],
    ["Thread", memory.thread],
    ["Only in", memory.workspace],
    ["Priority", sentence(memory.priority)],
    ["Recalled", memory.uses ? [plural(memory.uses, "time"), ", last ", time(memory.used)] : "Not yet"],
    ["State", memory.state === "archived" && "Archived: kept, but not recalled"],
  ]);

const version = (each, i) =>
  h(
    "li",
    { class: i === 0 && "accent current" },
    h("p.prewrap", { class: i > 0 && "muted" }, each.text),
    meta(`Version ${each.version}`, each.author && `by ${author(each.author)}`, time(each.created), runLink(each.run)),
  );
