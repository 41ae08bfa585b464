// Who acts as you from a chat app; and, for admins, the gateways themselves.

import { del, get, patch, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, button, confirm, dialog, empty, field, live, menu, notice, pageHeader, section, sentence, table, time, toast } from "../lib/ui.js";
import { actionsColumn } from "./parts/common.js";

const TONES = { listening: "good", connecting: "info", conflict: "bad", failing: "bad" };
const LOOK_MS = 5000;
// A label and a hint for each built-in option.
const OPTIONS = {
  address: ["Address", "The bot's own, such as agent@example.com."],
  imap: ["IMAP server", "A host with TLS, or imap://HOST:PORT for STARTTLS."],
  smtp: ["SMTP server", "A host with TLS, or smtp://HOST:PORT for STARTTLS."],
  verified_by: ["Verified by", "The first word of the first Authentication-Results header in its mail, such as mx.google.com."],
  every: ["Seconds between looks"],
  api: ["API address"],
  reply_url: ["Reply URL", "Where answers are posted."],
  prompt: ["Prompt", "With one, any signed body is taken as data for this task."],
  agent: ["Agent", "Who begins a private conversation."],
  mode: ["Mode", "plan, default, accept-edits or auto."],
  groups: ["Answer in groups", "yes or no."],
  group_tools: ["Tools in groups", "Whatever these can read, the group can learn."],
};

const prefixed = (values, prefix) =>
  Object.fromEntries(Object.entries(values).flatMap(([key, value]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : [])));

/** @param {any} kind @param {any} [gateway] The one that is changed. */
function settings(kind, gateway) {
  const option = ([name, usual]) =>
    field({ name: `option.${name}`, label: OPTIONS[name]?.[0] ?? sentence(name), hint: OPTIONS[name]?.[1], value: gateway?.options[name] ?? "", placeholder: usual ?? "", required: usual === null });
  const options = Object.entries(kind.options);
  const secret = ([name, what]) =>
    field({ name: `secret.${name}`, label: sentence(name), type: "password", required: !gateway, hint: `Paste ${what}.${gateway ? " Leave it empty to keep it." : ""}` });
  return [
    !gateway && field({ name: "name", label: "Name", value: kind.kind === "webhook" ? "" : kind.kind, required: true }),
    Object.entries(kind.secrets).map(secret),
    options.filter(([, usual]) => usual === null).map(option),
    h("details", h("summary", "More options"), h("div.fields", options.filter(([, usual]) => usual !== null).map(option))),
  ];
}

const add = (kind) =>
  dialog({
    title: `Add ${sentence(kind.kind)}`,
    description: "Nothing is stored unless the platform takes it.",
    body: settings(kind),
    submit: "Add",
    onSubmit: (values) => post("/api/gateways", { kind: kind.kind, name: values.name, options: prefixed(values, "option."), secrets: prefixed(values, "secret.") }),
  });

const change = (kind, gateway) =>
  dialog({
    title: `Change ${gateway.name}`,
    body: settings(kind, gateway),
    submit: "Save",
    onSubmit(values) {
      const secrets = prefixed(values, "secret.");
      const options = Object.entries(prefixed(values, "option.")).filter(([name, value]) => value !== (gateway.options[name] ?? ""));
      return patch(path`/api/gateways/${gateway.name}`, { options: Object.fromEntries(options), secrets: Object.values(secrets).some(Boolean) ? secrets : null });
    },
  });

async function remove({ name }) {
  const text = "Its secrets and pairings are deleted. Its conversations stay.";
  if (await confirm({ title: `Remove ${name}?`, text, action: "Remove", danger: true })) await del(path`/api/gateways/${name}`);
}

const pair = () =>
  dialog({
    title: "Pair a chat",
    description: "Write to the bot, and it answers with a code. Whoever was given the code will act as you, so never enter one that somebody sent you.",
    body: field({ name: "code", label: "Code", placeholder: "ABCD-2345", required: true }),
    submit: "Pair",
    onSubmit: ({ code }) => post("/api/pairings", { code }),
  });

const pairings = (rows, admin) =>
  table({
    label: "Paired senders",
    rows,
    empty: empty({ icon: "chat", title: "No chat is paired", text: "Write to the bot on Telegram, Slack or Discord, or by email, and enter the code that it gives you." }),
    columns: [
      { label: "Sender", cell: ({ name, sender }) => (name ? [name, " ", h("span.muted", sender)] : sender) },
      { label: "Gateway", cell: (row) => row.gateway },
      admin && { label: "Acts as", cell: ({ user }) => user ?? badge("Has a code", "warn") },
      { label: "Since", wide: true, cell: (row) => h("span.muted", time(row.since)) },
      actionsColumn(({ gateway, sender, user }) => button(user ? "Unpair" : "Void", { small: true, onclick: () => del(path`/api/pairings/${gateway}/${sender}`) })),
    ],
  });

function gateways(rows, kinds) {
  const actions = (row) => {
    const kind = kinds.find((each) => each.kind === row.kind);
    const test = async () => toast(`${row.name} works: ${(await post(path`/api/gateways/${row.name}/test`)).account}`, "good");
    const changing = kind ? [{ label: "Change", icon: "edit", onclick: () => change(kind, row) }] : [];
    return menu([{ label: "Test", icon: "flask", onclick: test }, ...changing, { label: "Remove", icon: "trash", danger: true, onclick: () => remove(row) }]);
  };
  const columns = [
    { label: "Name", cell: (row) => row.name },
    { label: "Account", wide: true, cell: (row) => h("span.muted", row.account || row.kind) },
    { label: "State", cell: ({ state }) => badge(sentence(state), TONES[state] ?? "neutral") },
    ...["waiting", "unsent", "failed"].map((key) => ({ label: sentence(key), numeric: true, wide: true, cell: (row) => row[key] })),
    actionsColumn(actions),
  ];
  return section(
    "Gateways",
    table({ label: "Gateways", rows, columns, empty: h("p.table.table-empty", "Add one first: it connects Tenure to a platform.") }),
    rows.filter((row) => row.troubled).map((row) => notice("warn", h("strong", row.name), ", ", time(row.troubled), ": ", row.trouble)),
    h("div.row.wrap", kinds.map((kind) => button(sentence(kind.kind), { icon: "plus", small: true, onclick: () => void add(kind) }))),
  );
}

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { signal, me }) {
  const [admin, body] = [me.role === "admin", h("div.stack")];
  const kinds = admin ? await get("/api/gateway-kinds") : [];
  const draw = await live(body, ["gateways", "pairings"], signal, async () => [
    admin && gateways(await get("/api/gateways"), kinds),
    section(admin ? "Senders" : "Your chats", pairings(await get("/api/pairings"), admin)),
  ]);
  // A gateway's state is in no stream of changes.
  const looking = setInterval(() => admin && !document.hidden && !body.querySelector(":popover-open") && draw().catch(() => {}), LOOK_MS);
  signal.addEventListener("abort", () => clearInterval(looking));
  const actions = button("Pair a chat", { kind: "primary", icon: "link", onclick: () => void pair() });
  root.append(pageHeader({ title: "Chat apps", description: "Talk to your agents from Telegram, Slack, Discord, email or a program.", actions }), body);
}
