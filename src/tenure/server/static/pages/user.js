// One account, for admins.

import { ApiError, get, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate, refresh } from "../lib/router.js";
import { button, card, facts, menu, pageHeader, time } from "../lib/ui.js";
import { ruleList } from "./parts/common.js";
import { credentials } from "./users/credentials.js";
import { actionsOn, inChargeOf, roleBadges } from "./users/managing.js";
import { allowances } from "./users/quota.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, signal, me }) {
  if (me.role !== "admin") throw new ApiError(403, "This is for admins. Your own settings are under Account.");
  const account = await get(path`/api/users/${params.name}`);
  const [edit, ...more] = actionsOn(account, me, (removed) => (removed ? navigate("/users") : refresh()));
  const trail = { label: "What they did", icon: "audit", href: withQuery("/audit", { user: account.name }) };
  const about = facts([
    ["Approves", ruleList(account.approves) || "Only their own runs"],
    ["Password", account.has_password ? "Set" : "Not set"],
    ["Added", account.created > 0 && time(account.created)],
  ]);
  fill(
    root,
    pageHeader({
      title: account.name,
      badges: roleBadges(account),
      back: { href: "/users", label: "Users" },
      actions: [button(edit.label, { icon: edit.icon, onclick: edit.onclick }), menu([trail, ...more])],
    }),
    h(
      "div.columns",
      await credentials(account.name, { signal, changeable: inChargeOf(me, account), enabled: !account.disabled }),
      h("div.stack", card({ title: "Use and quota" }, allowances(account, true)), card({ title: "Account" }, about)),
    ),
  );
}
