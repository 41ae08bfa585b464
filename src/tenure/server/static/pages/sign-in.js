// Signing in: by the link that the server printed, by password, or by token.

import { post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { dialog, field, form, logo, problem, segmented, setTitle } from "../lib/ui.js";

const WAYS = {
  password: () => [
    field({ name: "name", label: "Name", required: true, autocomplete: "username", autocapitalize: "none" }),
    field({ name: "password", label: "Password", type: "password", required: true, autocomplete: "current-password" }),
  ],
  token: () =>
    field({
      name: "token",
      label: "Token",
      type: "password",
      required: true,
      hint: "The one that you use for the API.",
    }),
};

/** Tries the code in the address, which is taken out of it first. @param {any} before Who was signed in, if anyone. */
async function redeem(before) {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code || location.pathname !== "/sign-in") return before;
  history.replaceState(null, "", location.pathname);
  // A link works once, but whoever opens it a second time may still be signed in.
  const me = await post("/api/session", { code }).catch((error) => before ?? Promise.reject(error));
  if (before && before.name !== me.name) {
    const text = `The link that you opened is ${me.name}'s, and signed ${before.name} out of this browser. If you did not mean that, sign out before you type anything.`;
    await dialog({ title: `You are now ${me.name}`, body: h("p", text) });
  }
  return me;
}

/** Resolves to the person, once they have signed in. @param {HTMLElement} root @param {any} before */
export function signIn(root, before) {
  return new Promise((resolve) => {
    const [fault, fields] = [h("div"), h("div")];

    function offer(way) {
      const onSubmit = async (values) => {
        fill(fault);
        resolve(await post("/api/session", way === "token" ? { token: values.token.trim() } : values));
      };
      fill(fields, form({ fields: WAYS[way](), submit: "Sign in", onSubmit }));
    }

    function ask() {
      const options = [
        { value: "password", label: "Password" },
        { value: "token", label: "Token" },
      ];
      const ways = segmented({ label: "Sign in with", options, value: "password", onchange: offer });
      const help = h(
        "p.muted.small",
        "No password yet? Open the link that ",
        h("code", "tenure serve"),
        " printed, or make one with ",
        h("code", "tenure users link"),
        ".",
      );
      setTitle("Sign in");
      offer("password");
      fill(
        root,
        h("main.sign-in", logo(), h("h1", "Sign in to Tenure"), h("div.card.stack", fault, ways, fields), help),
      );
      fields.querySelector("input").focus();
    }

    async function followLink() {
      const me = await redeem(before).catch((error) => void fill(fault, problem(error)));
      if (me) resolve(me);
      else ask();
    }

    addEventListener("hashchange", () => fields.isConnected && followLink());
    followLink();
  });
}
