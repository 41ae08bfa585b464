// The menus that choose a conversation's agent and mode.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { button, icon, menu, sentence } from "../../lib/ui.js";

const MODES = [
  { value: "plan", label: "Plan", icon: "list", hint: "Reads, and changes nothing." },
  { value: "default", label: "Ask first", icon: "shield", hint: "Asks before it changes a file or runs a command." },
  {
    value: "accept-edits",
    label: "Accept edits",
    icon: "edit",
    hint: "Changes the workspace freely. Asks before it runs code.",
  },
  {
    value: "auto",
    label: "Auto",
    icon: "bolt",
    hint: "Also runs code in the sandbox. Asks before it reaches outside.",
  },
];
const ASSISTANT = {
  value: "assistant",
  label: "Assistant",
  icon: "chat",
  hint: "Does anything, and delegates to specialists.",
};

async function agents() {
  const staff = (await get("/api/agents").catch(() => [])).filter(({ state }) => state === "active");
  const auto = {
    value: "auto",
    label: "Best fit",
    icon: "skills",
    hint: "The specialist whose charter fits the task, or else the assistant.",
  };
  return [
    ASSISTANT,
    ...(staff.length ? [auto] : []),
    ...staff.map(({ name, tier, charter }) => ({
      value: name,
      label: name,
      icon: "agents",
      hint: `${sentence(tier)}. ${charter}`,
    })),
  ];
}

/** A menu that shows its choice. `onchange` may refuse one by throwing. */
function picker(label, options, value, onchange) {
  const element = h("span.picker");
  function draw() {
    const focused = element.contains(document.activeElement);
    const chosen = options.find((option) => option.value === value) ?? { label: value, icon: "agents" };
    const trigger = button([chosen.label, icon("chevron-down")], {
      icon: chosen.icon,
      kind: "ghost",
      small: true,
      "aria-label": `${label}: ${chosen.label}`,
    });
    const choose = async (next) => (await onchange(next), show(next));
    const items = options.map((option) => ({
      ...option,
      checked: option.value === value,
      onclick: () => choose(option.value),
    }));
    fill(element, menu(items, { label, trigger }));
    if (focused) trigger.focus();
  }
  const show = (next) => next !== value && ((value = next), draw());
  draw();
  return { element, show, offer: (more) => ((options = more), draw()) };
}

/** @typedef {{agent: string, mode: string}} Chosen */

/** @param {Chosen} chosen @param {(change: Partial<Chosen>) => any} onChoose */
export function choices(chosen, onChoose) {
  const agent = picker("Agent", [ASSISTANT], chosen.agent, (agent) => onChoose({ agent }));
  const mode = picker("Mode", MODES, chosen.mode, (mode) => onChoose({ mode }));
  agents().then((options) => options.length > 1 && agent.offer(options));
  return {
    elements: [agent.element, mode.element],
    /** What holds now, wherever it was chosen. @param {Chosen} now */
    show: (now) => (agent.show(now.agent), mode.show(now.mode)),
  };
}
