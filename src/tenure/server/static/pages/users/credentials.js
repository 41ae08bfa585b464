// How a user signs in: tokens, sessions, a password and one-time links.

import { del, get, path, post, put } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import {
  badge,
  button,
  card,
  confirm,
  copyButton,
  dialog,
  field,
  live,
  sentence,
  table,
  time,
  toast,
  worded,
} from "../../lib/ui.js";
import { actionsColumn, twoLines } from "../parts/common.js";

const DAY = 86400;
const LIVES = [
  [30, "In 30 days"],
  [90, "In 90 days"],
  [365, "In a year"],
  [0, "Never"],
].map(([days, label]) => ({ value: String(days), label: String(label) }));

/** A secret that is shown this once. @param {{title: string, label: string, secret: string, text: any}} parts */
function reveal({ title, label, secret, text }) {
  const box = h(
    "div.secret",
    h("code", { "aria-label": label, role: "textbox", "aria-readonly": true, tabindex: 0 }, secret),
    copyButton(secret, `Copy the ${label.toLowerCase()}`),
  );
  return dialog({ title, body: [h("p.muted", text), box] });
}

/** @param {string} user @param {string} [title] */
export async function showLink(user, title = `Sign-in link for ${user}`) {
  const { link } = await post(path`/api/users/${user}/link`, { expires_in: DAY });
  await reveal({
    title,
    label: "Link",
    secret: link,
    text: `Send this link to ${user}, and to nobody else. It signs them in once, within a day. They can then set a password.`,
  });
}

/** @param {any} account @param {boolean} own */
export function setPassword(account, own) {
  const secret = (name, label, more) =>
    field({ name, label, type: "password", required: true, autocomplete: "new-password", ...more });
  return dialog({
    title: own ? `${account.has_password ? "Change your" : "Set a"} password` : `Set a password for ${account.name}`,
    description: own ? "Your other sessions are signed out." : "Their sessions are signed out.",
    body: [
      own && h("input", { hidden: true, autocomplete: "username", value: account.name }), // for password managers
      own && account.has_password && secret("current", "Current password", { autocomplete: "current-password" }),
      secret("password", "New password", {
        minlength: 10,
        hint: "At least 10 characters. A few words make a good one.",
      }),
      secret("again", "The same again"),
    ],
    async onSubmit({ current, password, again }) {
      if (password !== again) throw new Error("The two passwords differ. Type them again.");
      await put(path`/api/users/${own ? "me" : account.name}/password`, { password, current });
      toast("The password is set.");
    },
  });
}

async function issue(address) {
  const issued = await dialog({
    title: "New token",
    body: [
      field({ name: "name", label: "What is it for?", required: true, maxlength: 100, placeholder: "Nightly export" }),
      field({ name: "days", label: "Expires", type: "select", options: LIVES, value: "90" }),
    ],
    submit: "Create token",
    onSubmit: ({ name, days }) => post(address, { name, expires_in: days * DAY || null }),
  });
  const text = worded("Copy it now: it is not shown again. Programs send it as `Authorization: Bearer TOKEN`.");
  if (issued) await reveal({ title: "The new token", label: "Token", secret: issued.token, text });
}

/** Cards of tokens and of sessions. @param {string} user A name, or "me". @param {{signal: AbortSignal, changeable?: boolean, enabled?: boolean}} options */
export async function credentials(user, { signal, changeable = true, enabled = true }) {
  const address = path`/api/users/${user}/tokens`;
  const element = h("div.stack");

  async function revoke(token) {
    const asked = {
      title: `Revoke “${token.name}”?`,
      text: "Whatever uses it stops working at once.",
      action: "Revoke",
      danger: true,
    };
    if (token.kind === "api" && !(await confirm(asked))) return;
    await del(`${address}/${token.id}`);
    await draw();
  }

  const list = (label, rows, verb, empty) =>
    table({
      label,
      rows: rows.toReversed(),
      empty,
      columns: [
        {
          label: "Name",
          cell: (token) =>
            twoLines(token.kind === "api" ? token.name : sentence(token.name), ["Created ", time(token.created)]),
        },
        { label: "Last used", cell: (token) => (token.used ? time(token.used) : h("span.muted", "Never")) },
        {
          label: "Expires",
          wide: true,
          cell: (token) => (token.expires ? time(token.expires) : h("span.muted", "Never")),
        },
        changeable &&
          actionsColumn((token) =>
            token.current
              ? badge("This one", "accent")
              : button(verb, { small: true, "aria-label": `${verb} ${token.name}`, onclick: () => revoke(token) }),
          ),
      ],
    });

  const draw = await live(element, "users", signal, async () => {
    const all = await get(address);
    const [tokens, sessions] = ["api", "session"].map((kind) => all.filter((token) => token.kind === kind));
    const actions =
      changeable && enabled && button("New token", { icon: "plus", small: true, onclick: () => issue(address) });
    return [
      card(
        {
          title: "API tokens",
          description: "For scripts, and for chat clients that speak OpenAI's API.",
          actions,
          flush: true,
        },
        list("API tokens", tokens, "Revoke", "No tokens."),
      ),
      card(
        { title: "Sessions", description: "The browsers that signed in with a link or a password.", flush: true },
        list("Sessions", sessions, "Sign out", "No sessions."),
      ),
    ];
  });
  return element;
}
