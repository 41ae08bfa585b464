// A form. The server judges every value, so the errors shown here are the ones that the agent reads.

import { ApiError } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { busy, button, icon, notice, plural } from "../lib/ui.js";
import { control, disputes, region } from "./parts.js";

const SHORT = ["number", "integer", "date", "select"];

/** @param {import("./shared.js").Shared} shared */
export function form(shared) {
  const { description, fields, submit_label } = shared.block.content;
  const rows = fields.map((each) => row(shared, each));
  const strays = disputes(shared, (key) =>
    fields.some((each) => each.name === key) ? null : { label: key, gone: true },
  );
  const send = button(submit_label || "Submit", { kind: "primary", type: "submit" });
  const [fault, state] = [h("div.form-fault", { role: "alert" }), region("span.hint.grow", { tabindex: -1 })];
  const inputs = h(
    "fieldset.canvas-fields",
    rows.map((each) => each.element),
  );

  async function submit() {
    fill(fault);
    try {
      await shared.submit();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return fill(fault, notice("bad", error.message));
    }
    if (shared.block.submitted) return state.element.focus({ preventScroll: true });
    if (shared.unsaved && !shared.conflicts.size)
      fill(fault, notice("bad", "It was not submitted, since your last edit could not be saved."));
    const first = element.querySelector(".canvas-conflict button, [aria-invalid]");
    (first?.querySelector("input") ?? first)?.focus();
  }

  const element = h(
    "form.canvas-form",
    {
      novalidate: true,
      onsubmit: (event) => (event.preventDefault(), busy(send, submit)),
      onkeydown: (event) => event.key === "Enter" && (event.metaKey || event.ctrlKey) && element.requestSubmit(),
    },
    description && h("p.canvas-description.prewrap", description),
    strays.element,
    inputs,
    fault,
    h("footer", state.element, send),
  );

  function update() {
    const { submitted, waiting, errors } = shared.block;
    for (const each of [strays, ...rows]) each.update();
    for (const each of inputs.querySelectorAll("input, select, textarea, .canvas-date button"))
      each.disabled = submitted;
    send.hidden = submitted;
    const wrong = Object.keys(errors).length;
    state.show([submitted, waiting, wrong], () => {
      if (submitted) return h("span.canvas-sent", icon("check-circle"), "Sent to the agent");
      if (wrong)
        return `${plural(wrong, "field")} to mend. The agent sees ${wrong > 1 ? "these errors" : "this error"} too.`;
      return waiting ? "The agent goes on when you submit." : "The agent can see what you type.";
    });
  }

  return { element, update };
}

function row(shared, field) {
  const [id, key] = [newId(), field.name];
  const {
    element: box,
    input,
    update: show,
  } = control(shared, key, field, { id, "aria-describedby": `${id}-error ${id}-help` });
  const label = h(
    "label",
    { for: field.type === "multiselect" ? null : id, id: `${id}-label` },
    field.label || key,
    field.required && h("span.canvas-required", { "aria-hidden": true }),
  );
  const error = region("p.canvas-error", { id: `${id}-error`, "aria-live": "polite" });
  const disputed = disputes(shared, (other) => (other === key ? { focus: () => input.focus() } : null));
  const element = h(
    "div.canvas-field",
    { class: [field.type === "boolean" && "tick", SHORT.includes(field.type) && "short"], dataset: { field: key } },
    field.type === "boolean" ? h("div.row", box, label) : [label, box],
    error.element,
    h("p.hint", { id: `${id}-help` }, field.help),
    disputed.element,
  );
  function update() {
    const text = shared.error(key);
    show();
    disputed.update();
    error.show(text, () => text && [icon("alert"), h("span", text)]);
    element.classList.toggle("by-agent", shared.edit(key)?.by === "agent" && !shared.drafts.has(key));
  }
  return { element, update };
}
