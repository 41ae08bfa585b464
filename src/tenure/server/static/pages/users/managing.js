// What an admin does with an account.

import { del, patch, path, post, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { badge, confirm, dialog, field, sentence, toast } from "../../lib/ui.js";
import { pair } from "../parts/common.js";
import { setPassword, showLink } from "./credentials.js";

const OWNER = "owner";
const ROLES = [
  { value: "member", label: "Member: works in a sandbox of their own" },
  { value: "viewer", label: "Viewer: looks, and runs nothing" },
  { value: "admin", label: "Admin: manages users, and reaches the server" },
];
const PERIODS = [
  { value: "month", label: "A month" },
  { value: "day", label: "A day" },
  { value: "ever", label: "In all" },
];

/** @param {any} account */
export const roleBadges = (account) => [
  badge(sentence(account.role), account.role === "admin" ? "accent" : "neutral"),
  account.disabled && badge("Disabled", "bad"),
];

/** Whether this admin may change how that user signs in. @param {any} me @param {any} account */
export const inChargeOf = (me, account) => account.name !== OWNER || me.name === OWNER;

function fields({ name = "", role = "member", approves = [], quota = /** @type {any} */ ({}) }, fixedRole = false) {
  const limit = (key, label, step) =>
    field({ name: key, label, type: "number", min: 0, step, value: quota[key], placeholder: "No limit" });
  const period = field({
    name: "per",
    label: "Counted",
    type: "select",
    options: PERIODS,
    value: quota.per ?? "month",
  });
  return [
    !fixedRole && field({ name: "role", label: "Role", type: "select", options: ROLES, value: role }),
    field({
      name: "approves",
      label: "Approver roles",
      value: approves.join(", "),
      placeholder: "None",
      hint: "Such as ciso or ops. A request that names one comes to this user, whoever's run asks.",
    }),
    name !== OWNER && [
      h("h3.divider", "Quota"),
      h("div.pair.three", limit("usd", "US dollars", "any"), limit("tokens", "Tokens", 1), period),
      pair(limit("runs", "Runs at once", 1), limit("storage_mb", "Storage in MB", 1)),
    ],
  ];
}

const given = ({ role, approves, usd, tokens, per, runs, storage_mb }) => ({
  role,
  approves: approves.split(/[,;\s]+/).filter(Boolean),
  quota: per && { usd, tokens, per, runs, storage_mb },
});

export async function addUser() {
  const added = await dialog({
    title: "Add a user",
    description: "They get their own conversations, memory, agents, secrets and workspace.",
    body: [
      field({
        name: "name",
        label: "Name",
        required: true,
        maxlength: 64,
        autocapitalize: "off",
        placeholder: "A short name, or an email address",
      }),
      fields({}),
    ],
    submit: "Add user",
    onSubmit: (values) => post("/api/users", { name: values.name, token: false, ...given(values) }),
  });
  if (added) await showLink(added.name, `${added.name} was added`);
}

/** As items of a menu. @param {any} account @param {any} me @param {(removed?: boolean) => any} then */
export function actionsOn(account, me, then) {
  const { name, disabled } = account;
  const address = path`/api/users/${name}`;
  const spared = [OWNER, me.name].includes(name);
  const canSignIn = !disabled && inChargeOf(me, account);
  const edit = () =>
    dialog({
      title: `Edit ${name}`,
      body: fields(account, spared),
      onSubmit: (values) => patch(address, given(values)),
    });

  async function toggle() {
    const text = "They are signed out, their runs stop, and their schedules wait. Nothing of theirs is lost.";
    if (!disabled && !(await confirm({ title: `Disable ${name}?`, text, action: "Disable", danger: true }))) return;
    await patch(address, { disabled: !disabled });
    await then();
  }

  async function remove() {
    const text = "This cannot be undone, and the name cannot be used again. Their journal stays, for the audit trail.";
    const body = [
      h("p.muted", text),
      field({ name: "erase", type: "checkbox", label: "Also erase their workspace, memory and all else" }),
    ];
    const onSubmit = ({ erase }) => del(withQuery(address, { erase }));
    if (!(await dialog({ title: `Remove ${name} for good?`, body, submit: "Remove", danger: true, onSubmit }))) return;
    toast(`Removed ${name}.`);
    await then(true);
  }

  return [
    { label: "Edit", icon: "edit", onclick: async () => (await edit()) && then() },
    canSignIn && { label: "Sign-in link", icon: "link", onclick: () => showLink(name) },
    canSignIn && { label: "Set a password", icon: "key", onclick: () => setPassword(account, name === me.name) },
    !spared && { label: disabled ? "Enable" : "Disable", icon: disabled ? "check-circle" : "ban", onclick: toggle },
    !spared && { label: "Remove", icon: "trash", danger: true, onclick: remove },
  ].filter(Boolean);
}
