// Offering a thing to other users.

import { get, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { dialog, field, toast } from "../../lib/ui.js";
import { choices } from "./common.js";

export const KINDS = { workflow: "Workflow", skill: "Skill", specialist: "Specialist", memory: "Memory" };
const LISTS = { workflow: "/api/workflows", skill: "/api/skills", specialist: "/api/agents" };

async function chooser() {
  const which = h("div");
  async function offer(kind) {
    const found = LISTS[kind] && (await get(LISTS[kind]));
    const names = (found?.skills ?? found)?.map((each) => each.name);
    const picked = names && { type: "select", options: names, hint: !names.length && "You have none yet." };
    fill(which, field({ name: "name", label: names ? "Which" : "Its path", required: true, ...picked }));
  }
  await offer("workflow");
  return [
    field({
      name: "kind",
      label: "What",
      type: "select",
      options: choices(KINDS),
      value: "workflow",
      onchange: (event) => offer(event.target.value),
    }),
    which,
  ];
}

/** Asks with whom; and what, if that is not given. @param {string} [kind] @param {string} [name] */
export async function share(kind, name) {
  const audiences = await get("/api/shares/audiences");
  const options = audiences.map((value) => ({ value, label: value === "everyone" ? "Everyone" : value }));
  return dialog({
    title: name ? `Share ${name}` : "Share something",
    description: "They can read it and take a copy. Rights that you granted it stay with you.",
    body: [
      !name && (await chooser()),
      field({ name: "audience", label: "With", type: "select", options, value: audiences[0] }),
    ],
    submit: "Share",
    async onSubmit(values) {
      const made = await post("/api/shares", { kind, name, ...values });
      toast(`Shared ${made.name} with ${made.audience}.`);
    },
  });
}
