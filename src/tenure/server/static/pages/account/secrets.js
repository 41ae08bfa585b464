// Secrets, by name. No value ever comes back.

import { del, get, path, put } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { badge, button, card, confirm, dialog, empty, field, live, menu, table, toast } from "../../lib/ui.js";
import { actionsColumn, mayChange } from "../parts/common.js";

/** @param {string} [had] */
function store(had) {
  const name = field({
    name: "name",
    label: "Name",
    required: true,
    pattern: "[A-Za-z_][A-Za-z0-9_]*",
    placeholder: "DEPLOY_TOKEN",
    autocapitalize: "characters",
    hint: "As for an environment variable: letters, digits and _.",
  });
  return dialog({
    title: had ? `Replace ${had}` : "New secret",
    body: [
      !had && name,
      field({
        name: "value",
        label: "Value",
        type: "code",
        rows: 3,
        required: true,
        class: "masked",
        autocomplete: "off",
        hint: "It is encrypted, and never shown again.",
      }),
    ],
    async onSubmit({ name = had, value }) {
      const stored = await put(path`/api/secrets/${name}`, { value });
      if (stored.redacted) toast(`${stored.replaced ? "Replaced" : "Stored"} ${name}.`);
      else toast(`${name} is too short to tell from ordinary text, so it is not hidden when printed.`, "warn");
    },
  });
}

async function remove(name) {
  const text = "Whatever uses it will fail until you store it again.";
  if (await confirm({ title: `Delete ${name}?`, text, action: "Delete", danger: true }))
    await del(path`/api/secrets/${name}`);
}

/** @param {any} me @param {AbortSignal} signal */
export async function secrets(me, signal) {
  const element = h("div.stack");
  const text = "An agent uses a secret by name, in a command that you approve. It is never shown the value.";
  const add = (options) => mayChange(me) && button("New secret", { icon: "plus", onclick: () => store(), ...options });
  const actions = ({ name }) =>
    menu(
      [
        { label: "Replace", icon: "edit", onclick: () => store(name) },
        { label: "Delete", icon: "trash", danger: true, onclick: () => remove(name) },
      ],
      { label: `Actions for ${name}` },
    );
  const columns = [
    { label: "Name", cell: (secret) => h("span.mono.name", secret.name) },
    {
      label: "Value",
      cell: (secret) =>
        secret.readable
          ? h("span.muted", { role: "img", "aria-label": "Hidden" }, "••••••••••••")
          : badge("Its key is lost", "bad"),
    },
    mayChange(me) && actionsColumn(actions),
  ];
  await live(element, "secrets", signal, async () => {
    const rows = await get("/api/secrets");
    if (!rows.length) return empty({ icon: "key", title: "No secrets", text, action: add({ kind: "primary" }) });
    return card(
      { title: "Secrets", description: text, actions: add({ small: true }), flush: true },
      table({ label: "Secrets", columns, rows }),
    );
  });
  return element;
}
