// The box in which a message is written, with its files, agent and mode.

import { newKey } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { keep, recall } from "../../lib/settings.js";
import { attempt, busy, iconButton } from "../../lib/ui.js";
import { choices } from "./choices.js";
import { attachments } from "./files.js";

const PLACEHOLDERS = {
  running: "Steer it while it works…",
  waiting: "Answer above, or say what to do instead…",
  form: "Fill in the form, or ask about it…",
};

/**
 * @param {object} parts
 * @param {string} parts.id Under which the draft is kept.
 * @param {{agent: string, mode: string}} parts.chosen
 * @param {(change: {agent?: string, mode?: string}) => any} parts.onChoose
 * @param {(message: {text: string, uploads: string[]}, key: string) => Promise<any>} parts.onSend
 * @param {() => any} [parts.onStop]
 */
export function composer({ id, chosen, onChoose, onSend, onStop }) {
  const files = attachments();
  const input = h("textarea", { rows: 1, "aria-label": "Message", value: recall(`draft.${id}`, sessionStorage) });
  const chooser = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => (files.add(chooser.files), (chooser.value = "")),
  });
  const send = iconButton("arrow-up", "Send", { kind: "primary", type: "submit" });
  const stop = iconButton("stop", "Stop", { kind: "", class: "stop", onclick: onStop });
  const menus = choices(chosen, onChoose);
  const element = h(
    "form.composer",
    { onsubmit: (event) => (event.preventDefault(), submit()) },
    files.element,
    input,
    h(
      "div.row",
      iconButton("attach", "Attach files", { small: true, onclick: () => chooser.click() }),
      menus.elements,
      h("span.grow"),
      stop,
      send,
      chooser,
    ),
  );
  let [state, sent] = ["idle", { body: "", key: "" }];

  function update() {
    input.placeholder = PLACEHOLDERS[state] ?? "Ask, or hand over a task…";
    send.disabled = !input.value.trim();
    send.hidden = state === "running" && send.disabled;
    stop.hidden = state !== "running";
    input.style.height = "auto";
    if (input.value && input.isConnected) input.style.height = `${input.scrollHeight}px`;
  }

  function write(text) {
    input.value = text;
    keep(`draft.${id}`, text, sessionStorage);
    update();
  }

  async function deliver() {
    const [text, uploads] = [input.value, await files.ids()];
    if (!uploads) return;
    // If the answer was lost and the same message is sent again, the server knows it by its key.
    const body = JSON.stringify([text, uploads, chosen]);
    if (sent.body !== body) sent = { body, key: newKey() };
    await onSend({ text: text.trim(), uploads }, sent.key);
    sent = { body: "", key: "" };
    files.clear();
    write(input.value.startsWith(text) ? input.value.slice(text.length) : input.value); // they may have typed on
  }

  const submit = () => input.value.trim() && busy(send, () => attempt(deliver));

  input.addEventListener("input", () => (keep(`draft.${id}`, input.value, sessionStorage), update()));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") input.blur();
    const plain = !event.shiftKey && !matchMedia("(pointer: coarse)").matches; // a phone's Enter is its only new line
    if (event.key !== "Enter" || event.isComposing || !(plain || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit();
  });
  input.addEventListener("paste", (event) => {
    // Cells that are copied from a spreadsheet come with a picture of themselves.
    if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/plain")) return;
    event.preventDefault();
    files.add(event.clipboardData.files);
  });
  update();
  requestAnimationFrame(update);

  return {
    element,
    attach: files.add,
    showChoices: menus.show,
    focus: () => matchMedia("(pointer: coarse)").matches || input.focus(),
    suggest: (text) => (write(text), input.focus()),
    /** @param {string} next As the transcript has it. */
    setState(next) {
      if (state === next) return;
      state = next;
      update();
    },
  };
}
