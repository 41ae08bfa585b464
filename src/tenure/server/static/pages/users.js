// Everyone who can sign in. For admins.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { avatar, button, empty, live, menu, money, pageHeader, table } from "../lib/ui.js";
import { actionsColumn, ruleList } from "./parts/common.js";
import { actionsOn, addUser, roleBadges } from "./users/managing.js";
import { limits } from "./users/quota.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { signal, me }) {
  const add = (kind) => button("Add user", { icon: "plus", kind, onclick: addUser });
  const body = h("div.stack");
  root.append(
    pageHeader({
      title: "Users",
      description: "Who can sign in, what they may do, and how much they may spend.",
      actions: add("primary"),
    }),
    body,
  );

  const draw = await live(body, "users", signal, async () => {
    const [accounts, { rows }] = await Promise.all([get("/api/users"), get("/api/usage", { by: "user" })]);
    const spent = (account) => rows.find((row) => row.user === account.name)?.known_cost_usd ?? 0;
    const list = table({
      label: "Users",
      rows: accounts,
      href: (account) => path`/users/${account.name}`,
      columns: [
        {
          label: "Name",
          sort: (account) => account.name,
          cell: ({ name }) =>
            h("span.row", avatar(name), h("span.name", name), name === me.name && h("span.muted", "you")),
        },
        {
          label: "Role",
          sort: (account) => account.role,
          cell: (account) => h("span.row.wrap.rules", roleBadges(account)),
        },
        { label: "Approves", wide: true, cell: (account) => ruleList(account.approves) || h("span.muted", "–") },
        { label: "Quota", wide: true, cell: (account) => limits(account.quota) || h("span.muted", "No limit") },
        { label: "Spent in 30 days", wide: true, numeric: true, sort: spent, cell: (account) => money(spent(account)) },
        actionsColumn((account) =>
          menu(
            actionsOn(account, me, () => draw()),
            { label: `Actions for ${account.name}` },
          ),
        ),
      ],
    });
    const text =
      "Each user gets a workspace, memory and agents of their own. A member's commands always run in a sandbox.";
    return [
      list,
      accounts.length === 1 && empty({ icon: "users", title: "It is only you so far", text, action: add() }),
    ];
  });
}
