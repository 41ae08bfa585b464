// Signs in, draws the shell, and shows the page that the address names.

import { ApiError, away, connection, followChanges, get } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { interceptLinks, navigate } from "./lib/router.js";
import { tick } from "./lib/ui.js";
import { pages } from "./pages/index.js";
import { signIn } from "./pages/sign-in.js";
import { listenForKeys } from "./shell/keyboard.js";
import { sidebar } from "./shell/sidebar.js";
import { showPages } from "./shell/stage.js";

const app = document.getElementById("app");
const next = (name) => new Promise((resolve) => connection.addEventListener(name, resolve, { once: true }));

function showOutages() {
  const banner = document.getElementById("outage");
  connection.addEventListener("away", () => fill(banner, h("span.spinner"), "The server is away. Reconnecting…"));
  connection.addEventListener("back", () => fill(banner));
}

/** Who is signed in, or null. */
async function whoAmI() {
  for (;;) {
    try {
      return await get("/api/session");
    } catch (error) {
      if (error instanceof ApiError && error.status === 401) return null;
      await (away ? next("back") : new Promise((resolve) => setTimeout(resolve, 1500)));
    }
  }
}

showOutages();
const me = await signIn(app, await whoAmI());
if (location.pathname === "/sign-in") navigate("/chat", { replace: true });

const main = h("main", { id: "main", tabindex: -1 });
const skip = h(
  "a.skip",
  { href: "#main", onclick: (event) => (event.preventDefault(), main.focus()) },
  "Skip to the page",
);
fill(app, h("div.shell", skip, sidebar(me), main));
next("signedout").then(() => location.reload()); // which asks again, and then returns to this address
connection.addEventListener("back", async () => (await whoAmI())?.version === me.version || location.reload()); // upgraded
interceptLinks(pages);
listenForKeys(me);
followChanges();
showPages(main, me);
setInterval(tick, 20_000);
