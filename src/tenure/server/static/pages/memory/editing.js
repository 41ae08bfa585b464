// Dialogs that add, correct, import and forget memories.

import { get, path, post, put } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { upload } from "../../lib/files.js";
import { navigate } from "../../lib/router.js";
import { dialog, field, notice, number, plural, toast } from "../../lib/ui.js";
import { labelled, saveUnlessStale } from "../roster/parts.js";

const LONGEST = 2000;
const MOST_SHOWN = 20;
const FOLDERS = {
  "/user/profile": "Profile: in every request",
  "/user": "About you: recalled when it bears on a task",
  "/shared": "Shared: what agents keep for each other",
};

export const folderOf = (at) => at.slice(0, at.lastIndexOf("/"));
export const isEpisode = (at) => `${at}/`.startsWith("/sessions/");
export const entry = (at) => path`/api/memory/entries/${at.slice(1)}`;

const textField = (value) =>
  field({
    name: "text",
    label: "Memory",
    type: "textarea",
    rows: 4,
    value,
    required: true,
    maxlength: LONGEST,
    placeholder: "The tests run with make check.",
    hint: "One fact. Secrets in it are masked.",
  });

async function placeFields(folder, priority) {
  const agents = (await get("/api/agents")).map(({ name }) => [`/agents/${name}`, `Only for ${name}`]);
  const options = Object.entries({ [folder]: folder, ...FOLDERS, ...Object.fromEntries(agents) }).map(
    ([value, label]) => ({ value, label }),
  );
  const priorities = [
    { value: "high", label: "High" },
    { value: "normal", label: "Normal" },
    { value: "low", label: "Low: archived if it goes unused" },
  ];
  return [
    field({ name: "to", label: "Kept in", type: "select", options, value: folder }),
    field({ name: "priority", label: "Priority", type: "select", options: priorities, value: priority }),
  ];
}

function tell({ outcome, crowded_out: crowded, disputes }) {
  if (crowded)
    toast(
      "The profile is full, so this is recalled only when it is relevant. Shorten or forget an entry there.",
      "warn",
    );
  else if (disputes) toast("It is saved, but may conflict with another memory. Both wait for your review.", "warn");
  else toast({ added: "It is remembered.", merged: "That was known already.", replaced: "It is corrected." }[outcome]);
}

/** @param {string} folder The one in sight. @returns {Promise<any>} The memory, unless the dialog was dismissed. */
export async function add(folder) {
  const kept = await dialog({
    title: "Add a memory",
    submit: "Remember",
    body: [textField(""), await placeFields(/^\/(user|shared|agents\/)/.test(folder) ? folder : "/user", "normal")],
    onSubmit: (values) => post("/api/memory", values),
  });
  if (kept) tell(kept);
  return kept;
}

export async function correct(memory) {
  const newer = h("div.when-filled");
  let seen = memory;
  const reload = async () => (seen = await get(entry(seen.path))).text;
  const kept = await dialog({
    title: "Correct this memory",
    description: "The old text stays in its history, and is never recalled.",
    body: [textField(memory.text), await placeFields(folderOf(memory.path), memory.priority), newer],
    onSubmit: (values) =>
      saveUnlessStale(newer, () => put(entry(seen.path), { ...values, version: seen.version }), reload),
  });
  if (kept) tell(kept);
  return kept;
}

/** Shows all that would be erased first. @param {string} at A memory's path, or a folder's. */
export async function forget(at, recursive = false) {
  const order = { memories: [at], recursive };
  const plan = await post("/api/memory/forget", { ...order, dry_run: true });
  const some = (texts) =>
    texts.length > 0 &&
    h(
      "ul.lines.framed",
      texts.slice(0, MOST_SHOWN).map((text) => h("li", h("span.clamped", text))),
      texts.length > MOST_SHOWN && h("li.muted", `and ${number(texts.length - MOST_SHOWN)} more`),
    );
  return dialog({
    title: recursive ? `Forget ${plural(plan.memories.length, "memory", "memories")}?` : "Forget this memory?",
    description: "Every version is erased for good, and so are the sentences that state it in past conversations.",
    submit: "Forget",
    danger: true,
    body: [
      some(plan.memories.map((each) => each.text)),
      labelled("And from conversations", some(plan.sentences)),
      plan.warnings.map((text) => notice("warn", text)),
    ],
    async onSubmit() {
      const done = await post("/api/memory/forget", order);
      if (done.approvals?.length) return navigate(path`/approvals/${done.approvals[0].id}`);
      if (done.status) throw new Error(done.error || "It was interrupted.");
      toast(["It is forgotten.", ...done.warnings].join(" "), done.warnings.length ? "warn" : "good");
    },
  });
}

export const importMemories = () =>
  dialog({
    title: "Import memories",
    description: "The whole file is checked before any of it is stored.",
    submit: "Import",
    body: [
      field({
        name: "file",
        label: "File",
        type: "file",
        required: true,
        hint: "An export, other Markdown, JSON lines with a text, CSV, or one memory a line.",
      }),
      field({ name: "to", label: "Folder", value: "/user/imported", required: true, hint: "For rows that name none." }),
      field({
        name: "untrusted",
        label: "Somebody else wrote them",
        type: "checkbox",
        hint: "They are recalled as quotations until you accept them.",
      }),
    ],
    async onSubmit({ file, ...values }) {
      const { added, replaced, unchanged, skipped } = await post("/api/memory/import", {
        upload: await upload(file[0]),
        ...values,
      });
      const rest = Object.entries({ replaced, unchanged, skipped }).flatMap(([word, count]) =>
        count ? [`${number(count)} ${word}`] : [],
      );
      toast(`${[`Added ${plural(added, "memory", "memories")}`, ...rest].join("; ")}.`);
      return values.to;
    },
  });
