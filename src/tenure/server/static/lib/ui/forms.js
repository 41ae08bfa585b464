import { ApiError } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { icon } from "../icons.js";
import { arrowKeys, busy, button } from "./buttons.js";
import { problem } from "./layout.js";

/** @typedef {string | {value: string, label: string}} Option */

const spelledOut = (/** @type {Option[]} */ options) =>
  options.map((option) => (typeof option === "string" ? { value: option, label: option } : option));

/**
 * A labelled control. Anything else that is given becomes the control's attribute.
 * @param {{name: string, label: string, type?: string, value?: any, options?: Option[], hint?: any, [attribute: string]: any}} parts
 */
export function field({ label, type = "text", value, options = [], hint, ...attributes }) {
  const note = hint && h("p.hint", { id: newId() }, hint);
  const props = { id: newId(), "aria-describedby": note?.id, ...attributes };
  let control;
  if (type === "checkbox") control = h("input", { type, checked: !!value, ...props });
  else if (type === "select") control = select(options, { value, ...props });
  else if (type === "textarea") control = h("textarea", { rows: 3, value, ...props });
  else if (type === "code") control = h("textarea.mono", { rows: 12, spellcheck: "false", value, ...props });
  else control = h("input", { type, value, autocomplete: "off", step: type === "number" ? "any" : null, ...props });
  const caption = h("label", { for: props.id }, label);
  return type === "checkbox" ? h("div.field.check", control, caption, note) : h("div.field", caption, control, note);
}

/** A bare select: give it an `aria-label`. @param {Option[]} options @param {Record<string, any>} [props] */
export const select = (options, props = {}) =>
  h(
    "select",
    props,
    spelledOut(options).map(({ value, label }) => h("option", { value }, label)),
  );

/** A form's values by name: booleans for checkboxes, and numbers (or null) for number fields. @param {HTMLFormElement} element */
function valuesOf(element) {
  /** @type {Record<string, any>} */
  const values = {};
  for (const control of /** @type {any} */ (element.elements)) {
    if (!control.name || (control.type === "radio" && !control.checked)) continue;
    if (control.type === "checkbox") values[control.name] = control.checked;
    else if (control.type === "number") values[control.name] = control.value === "" ? null : control.valueAsNumber;
    else if (control.type === "file") values[control.name] = [...control.files];
    else values[control.name] = control.value;
  }
  return values;
}

/**
 * What `onSubmit` throws is shown in the form, which keeps what was typed. Ctrl+Enter submits from a text area.
 * @param {{fields: any, submit?: string, danger?: boolean, actions?: any, onSubmit: (values: any) => any}} parts
 */
export function form({ fields, submit = "Save", danger, actions, onSubmit }) {
  const fault = h("div.form-fault");
  const send = button(submit, { type: "submit", kind: danger ? "danger solid" : "primary" });
  const element = h("form.form", h("div.fields", fields, fault), h("footer", actions, send));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(send, async () => {
      fill(fault);
      try {
        await onSubmit(valuesOf(element));
      } catch (error) {
        if (!(error instanceof ApiError) && error.constructor !== Error) console.error(error);
        fill(fault, problem(error)).scrollIntoView({ block: "nearest" });
      }
    });
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  });
  return element;
}

/** @param {{label: string, value?: string, placeholder?: string, oninput: (text: string) => any}} parts */
export function searchBox({ label, value, placeholder = label, oninput }) {
  let timer;
  const input = h("input", { type: "search", "aria-label": label, placeholder, value, autocomplete: "off" });
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && oninput(input.value.trim()), 200);
  });
  return h("div.search", icon("search"), input);
}

/** One choice of a few. @param {{label: string, options: Option[], value: string, onchange: (value: string) => any}} parts */
export function segmented({ label, options, value, onchange }) {
  const choices = spelledOut(options);
  const mark = (chosen) =>
    buttons.forEach((each, i) =>
      Object.assign(each, { ariaChecked: i === chosen, tabIndex: i === Math.max(chosen, 0) ? 0 : -1 }),
    );
  const buttons = choices.map((choice, i) =>
    h("button", { type: "button", role: "radio", onclick: () => (mark(i), onchange(choice.value)) }, choice.label),
  );
  mark(choices.findIndex((choice) => choice.value === value));
  const group = h("div.segmented", { role: "radiogroup", "aria-label": label }, buttons);
  arrowKeys(group, "button", (each) => each.click());
  return group;
}
