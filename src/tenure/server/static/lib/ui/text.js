// Markdown, code and diffs.

import { post } from "../api.js";
import { h } from "../dom.js";
import { button, copyButton } from "./buttons.js";
import { plural } from "./format.js";

const BATCH = { texts: 100, characters: 200_000 }; // the server's limits
const MOST_KNOWN = 500;
const DIFF_LINES = 400;
const GIT_HEADER = /(?<=^|\n)diff --git .*\n(?:(?:new|deleted) file mode 100644\n)?(?=--- )/g; // one that says nothing more

/** @type {{text: string, resolve: (html: string | null) => void}[]} */
const queue = [];
/** @type {Map<string, string>} So that a page which is drawn again does not flicker. */
const known = new Map();

/** Everything that is asked for in one turn of the event loop goes to the server together. */
async function flush() {
  while (queue.length) {
    let size = 0;
    const count = queue.findIndex((each, i) => i === BATCH.texts || (size += each.text.length) > BATCH.characters);
    const batch = queue.splice(0, count < 0 ? queue.length : count);
    const answer = await post("/api/render", { texts: batch.map((each) => each.text) }).catch(() => null);
    batch.forEach((each, i) => each.resolve(answer?.html[i] ?? null));
  }
}

/** @param {string} text @returns {Promise<string | null>} */
async function htmlOf(text) {
  if (text.length > BATCH.characters) return null;
  return new Promise((resolve) => queue.push({ text, resolve }) === 1 && setTimeout(flush));
}

/**
 * Markdown as the server renders and sanitises it, which is the only HTML that the UI parses.
 * @param {string} text
 * @returns {Promise<DocumentFragment | null>} Null if it could not be rendered.
 */
export async function rendered(text) {
  const html = await htmlOf(text);
  return html === null ? null : parsed(html);
}

/** @param {string} html */
function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  for (const block of template.content.querySelectorAll("pre")) {
    const frame = h("div.code");
    block.replaceWith(frame);
    block.tabIndex = 0;
    frame.append(block, copyButton(block.textContent, "Copy the code"));
  }
  return template.content;
}

/** An element that holds the plain text until the rendered one arrives. @param {string} text */
export function markdown(text) {
  if (!text || known.has(text)) return h("div.markdown", text && parsed(known.get(text)));
  const element = h("div.markdown", h("p.prewrap.unrendered", text));
  htmlOf(text).then((html) => {
    if (html === null) return;
    element.replaceChildren(parsed(html));
    if (known.set(text, html).size > MOST_KNOWN) known.delete(known.keys().next().value);
  });
  return element;
}

/** @param {any} value Text, or anything to show as JSON. Unless `whole`, a long one scrolls. */
export function code(value, { whole = false } = {}) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return h("div.code.plain", { class: whole && "whole" }, h("pre", { tabindex: 0 }, h("code", text)), copyButton(text));
}

/** A unified diff's lines, each with its kind and its number in the file. @param {string} text */
function diffLines(text) {
  const lines = text.replace(GIT_HEADER, "").replace(/\n$/, "").split("\n");
  let [before, after, owed] = [0, 0, 0];
  return lines.flatMap((line, i) => {
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    if (hunk) {
      [before, after, owed] = [+hunk[1], +hunk[3], +(hunk[2] ?? 1) + +(hunk[4] ?? 1)];
      return [{ kind: "hunk", text: line, number: 0 }];
    }
    if (owed <= 0 && line.startsWith("--- ") && lines[i + 1]?.startsWith("+++ ")) return [];
    if (owed <= 0 && line.startsWith("+++ ") && lines[i - 1]?.startsWith("--- ")) {
      const [was, is] = [lines[i - 1], line].map((each) => each.slice(4).replace(/^[ab]\//, ""));
      const title = was === "/dev/null" ? `${is} (new)` : is === "/dev/null" ? `${was} (deleted)` : is;
      return [{ kind: "file", text: title, number: 0 }];
    }
    const kind = { "+": "added", "-": "removed", " ": "same" }[line[0]];
    if (!kind) return [{ kind: "hunk", text: line, number: 0 }];
    owed -= kind === "same" ? 2 : 1;
    const number = kind === "removed" ? before : after;
    if (before && kind !== "added") before++;
    if (after && kind !== "removed") after++;
    return [{ kind, text: line.slice(1), number }];
  });
}

/** @param {string} text A unified diff. `bare` leaves out the name of its first file. */
export function diff(text, { bare = false } = {}) {
  const opening = (line, i, all) =>
    line.text.startsWith("@@") && line.kind === "hunk" && (all[i - 1]?.kind ?? "file") === "file";
  const lines = diffLines(text).filter(
    (line, i, all) => !opening(line, i, all) && !(bare && i === 0 && line.kind === "file"),
  );
  const draw = ({ kind, text, number }) =>
    kind === "file" || kind === "hunk"
      ? h("div", { class: kind }, text)
      : h(
          "div.line",
          { class: kind },
          h("span.gutter", { "aria-hidden": true }, number || ""),
          h({ added: "ins", removed: "del" }[kind] ?? "span", text),
        );
  const element = h(
    "div.diff",
    { tabindex: 0, role: "group", "aria-label": "Changes" },
    lines.slice(0, DIFF_LINES).map(draw),
  );
  if (lines.length > DIFF_LINES) {
    const rest = lines.slice(DIFF_LINES);
    const more = button(`Show ${plural(rest.length, "more line")}`, {
      kind: "ghost",
      small: true,
      onclick: () => more.replaceWith(h("div", rest.map(draw))),
    });
    element.append(more);
  }
  return element;
}
