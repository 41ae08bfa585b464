// Signing in: by the link that the server printed, by password, or by token.

import { post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, form, logo, problem, segmented, setTitle } from "../lib/ui.js";

const WAYS = {
  password: () => [
    field({ name: "name", label: "Name", required: true, autocomplete: "username", autocapitalize: "none" }),
    field({ name: "password", label: "Password", type: "password", required: true, autocomplete: "current-password" }),
  ],
  token: () => field({ name: "token", label: "Token", type: "password", required: true, hint: "The one that you use for the API." }),
};

/** Tries the code in the address, which is taken out of it first. */
function redeem() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return null;
  history.replaceState(null, "", location.pathname);
  return post("/api/session", { code });
}

/** Resolves to the person, once they have signed in. @param {HTMLElement} root */
export function signIn(root) {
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
      const options = [{ value: "password", label: "Password" }, { value: "token", label: "Token" }];
      const ways = segmented({ label: "Sign in with", options, value: "password", onchange: offer });
      const help = h("p.muted.small", "No password yet? Open the link that ", h("code", "tenure serve"), " printed, or ask an admin for one.");
      setTitle("Sign in");
      offer("password");
      fill(root, h("main.sign-in", logo(), h("h1", "Sign in to Tenure"), h("div.card.stack", fault, ways, fields), help));
      fields.querySelector("input").focus();
    }

    async function followLink() {
      try {
        const me = await redeem();
        if (me) return resolve(me);
      } catch (error) {
        // A link works once, but whoever opens it a second time may still be signed in.
        const still = await fetch("/api/session").catch(() => null);
        if (still?.ok) return resolve(still.json());
        fill(fault, problem(error));
      }
      ask();
    }

    addEventListener("hashchange", () => location.pathname === "/sign-in" && followLink());
    followLink();
  });
}
