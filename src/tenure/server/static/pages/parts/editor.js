// A YAML editor. A text area lies over a coloured copy of its text, and the server checks it as it is typed.

import { advised } from "../../lib/advice.js";
import { ApiError, get, post, put } from "../../lib/api.js";
import { fill, h, newId } from "../../lib/dom.js";
import { button, icon, notice, plural, toast, worded } from "../../lib/ui.js";

const PAUSE = 350; // ms without typing before a check
const MOST_COLOURED = 3000; // lines
const TOKENS = /((?<=^|\s)#.*)|(\{\{.*?\}\})|((?<=^[\s-]*|[{,]\s*)[\w-]+(?=:(?:\s|$)))/g;

/** @param {string} line */
function coloured(line) {
  const parts = [];
  let at = 0;
  for (const found of line.length < 500 ? line.matchAll(TOKENS) : []) {
    parts.push(
      line.slice(at, found.index),
      h("span", { class: found[1] ? "remark" : found[2] ? "template" : "key" }, found[0]),
    );
    at = found.index + found[0].length;
  }
  return [...parts, line.slice(at)];
}

/** @param {string} text @param {number} [faulty] */
const rows = (text, faulty) =>
  text
    .split("\n")
    .map((line, i) => h("div", { class: i + 1 === faulty && "faulty" }, i < MOST_COLOURED ? coloured(line) : line));

/** To read, and not to change. @param {string} text @param {string} label */
export const listing = (text, label) =>
  h(
    "div.editor",
    h(
      "div.sheet",
      { tabindex: 0, role: "group", "aria-label": label },
      h("div.leaf", h("div.lines", rows(text.trimEnd()))),
    ),
  );

/**
 * What is typed is kept for the tab under `key` until `settle`, so that leaving the page loses nothing.
 * @param {{key: string, label: string, source: string, placeholder?: string, check: string, signal: AbortSignal,
 *   describe: (checked: any) => string, onChecked?: (checked: any) => void, onSave: () => any}} parts
 */
export function editor({ key, label, source, placeholder, check, signal, describe, onChecked, onSave }) {
  const slot = `draft:${key}`;
  const draft = JSON.parse(sessionStorage.getItem(slot));
  const verdict = h("div.verdict", { id: newId(), role: "status" });
  const lines = h("div.lines", { "aria-hidden": true });
  const input = h("textarea", {
    value: draft?.text ?? source,
    placeholder,
    spellcheck: "false",
    autocapitalize: "off",
    "aria-label": label,
    "aria-describedby": verdict.id,
  });
  const stale = draft && draft.source !== source ? " The stored text has changed since then." : "";
  const discard = button("Discard them", {
    small: true,
    onclick: () => ((input.value = source), restored.remove(), typed()),
  });
  const restored = notice("info", h("div.spread.wrap", `These are changes that you had not saved.${stale}`, discard));
  let timer;

  async function examine() {
    clearTimeout(timer);
    const text = input.value;
    const checked = await post(check, { source: text });
    if (text === input.value && !signal.aborted) show(checked);
    return checked;
  }

  function show(checked) {
    const { problem, line } = checked;
    fill(lines, rows(input.value, line));
    input.ariaInvalid = String(!!problem);
    verdict.className = `verdict ${problem ? "bad" : "good"}`;
    const place = line && h("button.line-number", { type: "button", onclick: () => goTo(line) }, `Line ${line}`);
    fill(
      verdict,
      icon(problem ? "alert" : "check-circle"),
      h("span", place, problem ? worded(advised(problem)) : describe(checked)),
    );
    onChecked?.(checked);
  }

  function goTo(line) {
    const all = input.value.split("\n");
    const start = all.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    input.focus({ preventScroll: true });
    input.setSelectionRange(start, start + (all[line - 1] ?? "").length);
    lines.children[line - 1]?.scrollIntoView({ block: "nearest" });
  }

  const quietly = () =>
    examine().catch((error) => (error instanceof ApiError ? show({ problem: error.message }) : reportError(error)));

  function typed() {
    fill(lines, rows(input.value));
    input.scrollTo(0, 0); // the sheet scrolls, so that the two stay in step
    lines.children[input.value.slice(0, input.selectionEnd).split("\n").length - 1].scrollIntoView({
      block: "nearest",
    });
    if (input.value === source) sessionStorage.removeItem(slot);
    else sessionStorage.setItem(slot, JSON.stringify({ source, text: input.value }));
    clearTimeout(timer);
    timer = setTimeout(quietly, PAUSE);
  }

  input.addEventListener("input", typed);
  input.addEventListener("keydown", (event) => {
    const command = event.ctrlKey || event.metaKey;
    if (command && ["s", "Enter"].includes(event.key)) {
      event.preventDefault();
      onSave();
    } else if (event.key === "Enter" && !event.isComposing) {
      event.preventDefault();
      const line = input.value.slice(0, input.selectionStart).split("\n").pop();
      const indent = /^ *(- )?/.exec(line)[0].length + (/(:|: [|>]-?)$/.test(line) ? 2 : 0);
      document.execCommand("insertText", false, `\n${" ".repeat(indent)}`); // unlike setRangeText, it can be undone
    }
  });
  signal.addEventListener("abort", () => clearTimeout(timer));
  fill(lines, rows(input.value));
  quietly();

  return {
    element: h(
      "div.stack.tight",
      draft && restored,
      h("div.editor", h("div.sheet", h("div.leaf", lines, input)), verdict),
    ),
    input,
    /** What the server makes of the text. If it has a fault, the cursor goes there and the answer is null. */
    async valid() {
      const checked = await examine();
      if (checked.problem) goTo(checked.line ?? 1);
      return checked.problem ? null : checked;
    },
    /** The text as it stands was saved, or given up. */
    settle() {
      source = input.value;
      sessionStorage.removeItem(slot);
      restored.remove();
    },
  };
}

/**
 * The editor of policy.yaml or hooks.yaml.
 * @param {{address: string, name: string, noun: string, example: string, signal: AbortSignal, onSaved?: () => any}} parts
 */
export async function fileEditor({ address, name, noun, example, signal, onSaved }) {
  let { source, revision } = await get(address);
  const save = button("Save", {
    kind: "primary",
    async onclick() {
      if (!(await sheet.valid())) return;
      ({ revision } = await put(address, { source: sheet.input.value, revision }));
      sheet.settle();
      toast(`Saved ${name}. It holds from now on.`);
      await onSaved?.();
    },
  });
  const describe = ({ entries }) => (entries ? `${plural(entries, noun)}, and no fault.` : `No ${noun} yet.`);
  const sheet = editor({
    key: name,
    label: name,
    source,
    check: `${address}/check`,
    signal,
    describe,
    onSave: () => save.click(),
  });
  const insert = button("Add an example", {
    icon: "plus",
    onclick() {
      const text = sheet.input.value.trimEnd();
      sheet.input.value = `${text}${text && "\n\n"}${example}`;
      sheet.input.dispatchEvent(new Event("input"));
      sheet.input.focus();
    },
  });
  return h("div.stack", sheet.element, h("div.spread", insert, save));
}
