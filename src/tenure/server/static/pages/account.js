// One's own settings.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { refresh } from "../lib/router.js";
import { button, card, facts, pageHeader, tabs } from "../lib/ui.js";
import { policy } from "./account/policy.js";
import { secrets } from "./account/secrets.js";
import { shares } from "./account/shares.js";
import { mayChange, ruleList } from "./parts/common.js";
import { credentials, setPassword } from "./users/credentials.js";
import { roleBadges } from "./users/managing.js";
import { allowances } from "./users/quota.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { signal, me }) {
  const account = await get("/api/users/me");

  async function signingIn() {
    const change = button(account.has_password ? "Change password" : "Set a password", {
      icon: "key",
      small: true,
      kind: account.has_password ? null : "primary",
      onclick: async () => (await setPassword(account, true)) && refresh(),
    });
    const text = account.has_password
      ? "You can sign in with your name and password."
      : "You have none, so signing in takes a new link each time.";
    return h(
      "div.columns",
      await credentials("me", { signal }),
      h(
        "div.stack",
        card({ title: "Password", description: text }, h("div", change)),
        mayChange(me) && card({ title: "Use and quota" }, allowances(account, true)),
        account.approves.length > 0 &&
          card({ title: "Approvals" }, facts([["You answer for", ruleList(account.approves)]])),
      ),
    );
  }

  fill(
    root,
    pageHeader({ title: "Account", description: `Signed in as ${account.name}.`, badges: roleBadges(account) }),
    tabs([
      { id: "sign-in", label: "Sign-in", render: signingIn },
      { id: "secrets", label: "Secrets", render: () => secrets(me, signal) },
      { id: "policy", label: "Policy", render: () => policy(me, signal) },
      { id: "sharing", label: "Sharing", render: () => shares(me, signal) },
    ]),
  );
}
