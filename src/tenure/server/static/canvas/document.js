// A document in Markdown, to read, to edit, and to point at a passage of.

import { h } from "../lib/dom.js";
import { diff, rendered, segmented } from "../lib/ui.js";
import { disputes, region, selection, setText } from "./parts.js";

const LONGEST = { text: 100_000, passage: 4000 }; // the server's limits
const PASSAGE = "canvas-passage";

/** @param {import("./shared.js").Shared} shared @param {{signal: AbortSignal, kept: any}} context */
export function textDocument(shared, { signal, kept }) {
  const { editable } = shared.block.content;
  const page = h("div.markdown.canvas-page", { tabindex: 0, role: "document", "aria-label": shared.block.title });
  const editor = h("textarea.mono.canvas-editor", {
    "aria-label": `Text of ${shared.block.title}`,
    maxlength: LONGEST.text,
    dataset: { key: "text" },
    oninput: () => shared.set("text", editor.value, true),
  });
  const disputed = disputes(shared, () => ({ label: "the text", focus: () => editor.focus() }), { compare });
  const selected = selection(
    "Select a passage to point the agent at it.",
    () => (getSelection().removeAllRanges(), shared.look({ passage: "" })),
  );
  const [saved, error] = [region("span.hint"), region("p.canvas-error")];
  /** @type {Range | null} */
  let marked = null;
  let drawn = null;

  function mark(range) {
    if (!CSS.highlights) return;
    if (!CSS.highlights.has(PASSAGE)) CSS.highlights.set(PASSAGE, new Highlight());
    if (marked) CSS.highlights.get(PASSAGE).delete(marked);
    if ((marked = range)) CSS.highlights.get(PASSAGE).add(range);
  }

  /** The passage stays when the person goes on to write about it in the chat. */
  function selectionChanged() {
    const now = getSelection();
    const inEditor = document.activeElement === editor;
    if (!inEditor && !(page.contains(now.anchorNode) && page.contains(now.focusNode))) return;
    const passage = (inEditor ? editor.value.slice(editor.selectionStart, editor.selectionEnd) : String(now))
      .trim()
      .slice(0, LONGEST.passage);
    if (passage !== shared.view.passage) shared.look({ passage }, true);
    mark(passage && !inEditor ? now.getRangeAt(0).cloneRange() : null);
  }

  async function draw(text) {
    drawn = text;
    const content = await rendered(text);
    if (drawn === text) page.replaceChildren(content ?? h("p.prewrap", text));
  }

  function update() {
    const [text, { passage }, edit] = [String(shared.value("text") ?? ""), shared.view, shared.edit("text")];
    const editing = editable && !!kept.editing;
    [page.hidden, editor.hidden] = [editing, !editing];
    setText(editor, text.replace(/\r\n?/g, "\n"));
    if (!editing && drawn !== text) draw(text);
    if (!passage) mark(null);
    disputed.update();
    selected.update(passage && `“${passage.slice(0, 200)}”`);
    error.show(shared.error("text"), () => shared.error("text"));
    const state =
      shared.conflicts.size || shared.fault
        ? "Not saved"
        : shared.unsaved
          ? "Saving…"
          : !edit
            ? ""
            : edit.by === "agent"
              ? "Revised by the agent"
              : "Saved";
    saved.show(state, () => state);
  }

  document.addEventListener("selectionchange", selectionChanged, { signal });
  signal.addEventListener("abort", () => mark(null));
  const onchange = (mode) => ((kept.editing = mode === "Edit"), update());
  const actions =
    editable &&
    segmented({ label: "Mode", options: ["Read", "Edit"], value: kept.editing ? "Edit" : "Read", onchange });
  return {
    element: h(
      "div.canvas-document",
      disputed.element,
      page,
      editor,
      error.element,
      h("footer", selected.element, saved.element),
    ),
    update,
    actions,
  };
}

/** The stretch of lines in which two versions differ. */
function compare(theirs, mine) {
  const [old, now] = [theirs.split("\n"), mine.split("\n")];
  let [start, end] = [0, 0];
  const most = Math.min(old.length, now.length);
  while (start < most && old[start] === now[start]) start++;
  while (end < most - start && old.at(-1 - end) === now.at(-1 - end)) end++;
  const [gone, added] = [old.slice(start, old.length - end), now.slice(start, now.length - end)];
  const lines = [
    `@@ -${start + 1},${gone.length} +${start + 1},${added.length} @@`,
    ...gone.map((line) => `-${line}`),
    ...added.map((line) => `+${line}`),
  ];
  return [h("p.hint", "Theirs is in red, and yours in green."), diff(lines.join("\n"))];
}
