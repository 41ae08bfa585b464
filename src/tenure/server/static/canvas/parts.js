// What several types of block draw: controls, conflicts, and the line that says what is selected.

import { fill, h } from "../lib/dom.js";
import { button, icon, iconButton } from "../lib/ui.js";
import { same } from "./shared.js";

/** @typedef {import("./shared.js").Shared} Shared */

const KEYBOARDS = { email: "email", url: "url" };
const LONGEST_VALUE = 10_000;

/** As the server spells a value when it filters. */
export const shown = (value) =>
  typeof value === "boolean" ? (value ? "yes" : "no") : Array.isArray(value) ? value.join(", ") : String(value ?? "");

/** An element that is drawn again only when what it shows has changed, and so keeps the focus. */
export function region(tag, props = {}) {
  const element = h(tag, props);
  let last;
  return {
    element,
    show(facts, draw) {
      if (last !== (last = JSON.stringify(facts))) fill(element, draw());
    },
  };
}

/** Keeps the caret where it was. @param {any} input @param {string} text */
export function setText(input, text) {
  if (input.value === text) return;
  const { selectionStart, selectionEnd } = input;
  input.value = text;
  if (input === document.activeElement && selectionStart != null) input.setSelectionRange(selectionStart, selectionEnd);
}

/**
 * The control for a field or a cell. Numbers and dates are typed as text, so that half of one reaches the server too.
 * @param {Shared} shared @param {string} key @param {any} field @param {Record<string, any>} props
 * @returns {{element: any, input: any, update: () => void}}
 */
export function control(shared, key, field, { inCell = false, ...given }) {
  const props = { ...given, dataset: { key }, "aria-required": field.required || null };
  const kind =
    field.type === "boolean"
      ? tick
      : field.type === "select"
        ? choice
        : field.type === "multiselect" && !inCell
          ? choices
          : typed;
  const {
    element,
    input = element,
    show,
  } = /** @type {any} */ (kind((value, more) => shared.set(key, value, more), field, props, inCell));
  return {
    element,
    input,
    update() {
      show(shared.value(key));
      input.ariaInvalid = shared.error(key) ? "true" : null;
    },
  };
}

function tick(set, _field, props) {
  const element = h("input", { ...props, type: "checkbox", onchange: () => set(element.checked) });
  return { element, show: (value) => (element.checked = /^(y|yes|true|on|1)$/i.test(shown(value))) };
}

function choice(set, field, props, inCell) {
  const stray = h("option", { hidden: true });
  const options = [
    h("option", { value: "" }, inCell ? "" : field.placeholder || "Choose…"),
    field.options.map((each) => h("option", { value: each }, each)),
    stray,
  ];
  const element = h("select", { ...props, onchange: () => set(element.value) }, options);
  function show(value) {
    const text = shown(value);
    stray.value = stray.textContent = field.options.includes(text) ? "" : text;
    element.value = text;
    element.classList.toggle("muted", !text);
  }
  return { element, show };
}

function choices(set, field, { id, dataset, "aria-required": _, ...props }) {
  const boxes = field.options.map((each) =>
    h("input", { type: "checkbox", value: each, dataset: { key: `${dataset.key} ${each}` } }),
  );
  const onchange = () => set(boxes.filter((box) => box.checked).map((box) => box.value));
  const element = h(
    "div.canvas-choices",
    { ...props, id, role: "group", "aria-labelledby": `${id}-label`, onchange },
    boxes.map((box) => h("label", box, h("span", box.value))),
  );
  return { element, show: (value) => boxes.forEach((box) => (box.checked = [value].flat().includes(box.value))) };
}

function typed(set, field, props, inCell) {
  const long = field.type === "textarea";
  const numeric = ["number", "integer"].includes(field.type);
  const input = h(long ? "textarea" : "input", {
    ...props,
    rows: long && (inCell ? 1 : 3),
    maxlength: LONGEST_VALUE,
    autocomplete: "off",
    spellcheck: String(long || (field.type === "text" && !field.pattern && !inCell)),
    inputmode: numeric && field.min != null && field.min >= 0 ? "decimal" : KEYBOARDS[field.type], // that keypad has no minus
    placeholder: field.placeholder || (field.type === "date" ? "YYYY-MM-DD" : null),
    oninput: () => set(input.value, true),
  });
  function show(value) {
    setText(input, shown(value));
    if (inCell && !long) input.size = Math.min(Math.max(input.value.length, 4), 40);
  }
  if (field.type !== "date" || inCell) return { element: input, show };
  const picker = h("input.canvas-picker", {
    type: "date",
    min: field.min,
    max: field.max,
    tabindex: -1,
    "aria-hidden": true,
    onchange: () => set(picker.value),
  });
  const open = () => ((picker.value = /^\d{4}-\d\d-\d\d$/.test(input.value) ? input.value : ""), picker.showPicker());
  return {
    element: h(
      "div.canvas-date",
      input,
      picker,
      iconButton("calendar", `Pick ${field.label || field.name}`, { small: true, onclick: open }),
    ),
    input,
    show,
  };
}

const quoted = (value) => (shown(value) ? h("q", shown(value)) : h("i", "empty"));

/**
 * Two edits met, or the agent wrote over the person's: says so, and offers the choice.
 * @param {Shared} shared
 * @param {(key: string) => {label?: string, gone?: boolean, focus?: () => void} | null} describe Null for another's key.
 */
export function disputes(shared, describe, { compare = null } = {}) {
  const { element, show } = region("div.canvas-disputes");

  function conflict(key) {
    const { label, gone, focus } = describe(key);
    const resolve = (mine) => () => (shared.resolve(key, mine), focus?.());
    const [mine, theirs] = [shared.value(key), shared.stored(key)];
    const closed = gone || shared.block.submitted;
    const who = shared.edit(key)?.by === "person" ? "Another tab or terminal" : "The agent";
    const what = gone
      ? "was removed before your edit was saved."
      : shared.block.submitted
        ? "was submitted before your edit was saved."
        : "";
    return h(
      "div.canvas-conflict",
      { role: "alert" },
      h(
        "p",
        icon("alert"),
        h("strong", what ? `${label ?? "This"} ${what}` : `${who} changed ${label ?? "this"} while you were editing.`),
      ),
      compare && !closed
        ? compare(shown(theirs), shown(mine))
        : h("dl", h("dt", "Yours"), h("dd", quoted(mine)), !gone && [h("dt", "Theirs"), h("dd", quoted(theirs))]),
      h(
        "div.row.wrap",
        !closed && button("Keep mine", { small: true, onclick: resolve(true) }),
        button(closed ? "Discard mine" : "Use theirs", { small: true, onclick: resolve(false) }),
      ),
    );
  }

  function displaced(key) {
    const { label, focus } = describe(key);
    const had = shared.edit(key).displaced;
    const restore = h(
      "button.canvas-link",
      { type: "button", onclick: () => (shared.set(key, had), focus?.()) },
      "Restore mine",
    );
    return h(
      "p.canvas-displaced",
      icon("agents"),
      h("span", `The agent changed ${label ?? "this"}`, !compare && [" from ", quoted(had)], ". ", restore),
    );
  }

  function update() {
    const { block, conflicts, drafts } = shared;
    const disputed = [...conflicts].filter(describe);
    const over = Object.keys(block.edits).filter((key) => {
      const { displaced, value } = block.edits[key];
      return shown(displaced) && !same(displaced, value) && !drafts.has(key) && !block.submitted && describe(key);
    });
    const facts = [
      disputed.map((key) => [key, shared.value(key), shared.stored(key)]),
      over.map((key) => [key, block.edits[key].version]),
      block.submitted,
    ];
    show(facts, () => [disputed.map(conflict), over.map(displaced)]);
  }

  return { element, update };
}

/** What the agent can see to be selected, with a way to clear that. */
export function selection(hint, clear) {
  const { element, show } = region("div.canvas-selection", { "aria-live": "polite" });
  const chip = (text) =>
    h(
      "span.canvas-chip",
      icon("eye"),
      h("span.truncate", { title: "The agent can see this" }, text),
      iconButton("x", "Clear the selection", { small: true, onclick: clear }),
    );
  return { element, update: (text) => show(text, () => (text ? chip(text) : h("span.hint", hint))) };
}
