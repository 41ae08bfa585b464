// Loads and draws the page that the address names.

import { ApiError, connection } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { match, navigate, refresh } from "../lib/router.js";
import { announce, button, empty, setTitle, worded } from "../lib/ui.js";
import { pages } from "../pages/index.js";

/** @type {Map<string, Promise<HTMLLinkElement>>} */
const sheets = new Map();

/** @param {string} name */
function loadSheet(name) {
  if (!sheets.has(name)) {
    const link = h("link", {
      rel: "stylesheet",
      href: `/static/pages/${name}.css`,
      media: "not all",
      "data-page": name,
    });
    const loaded = new Promise((resolve) => {
      link.onload = () => resolve(link);
      link.onerror = () => (sheets.delete(name), resolve(link));
    });
    sheets.set(name, loaded);
    document.head.append(link);
  }
  return sheets.get(name);
}

/** Only the current page's sheet applies, so pages need not avoid each other's class names. @param {HTMLLinkElement} [sheet] */
function useSheet(sheet) {
  for (const link of document.querySelectorAll("link[data-page]"))
    link.setAttribute("media", link === sheet ? "all" : "not all");
}

/** @param {Error} error @param {AbortSignal} signal */
function failure(error, signal) {
  const status = error instanceof ApiError ? error.status : null;
  if (status === null) console.error(error);
  // A module that failed to load stays failed until the document is loaded again.
  const again = status === null ? () => location.reload() : refresh;
  if (!status) connection.addEventListener("back", again, { signal });
  const refusal = { 403: ["lock", "You can't open this"], 404: ["search", "Nothing here"] }[status];
  const [icon, title] = refusal ?? ["alert", "This page could not be shown"];
  const action = refusal
    ? button("Go to the chat", { href: "/chat" })
    : button("Try again", { icon: "refresh", onclick: again });
  setTitle(title);
  return h("div.page-failure", { role: "alert" }, empty({ icon, title, text: worded(error.message), action }));
}

/** @param {HTMLElement} main @param {any} me */
export function showPages(main, me) {
  let visit = new AbortController();
  let first = true;

  async function show(event) {
    if (location.pathname === "/") return navigate("/chat", { replace: true });
    visit.abort();
    dispatchEvent(new Event("leaving"));
    const { signal } = (visit = new AbortController());
    const found = match(pages, location.pathname);
    const root = h("div.page", { class: found?.page.full && "full" });
    const [again, scrolled] = [event?.detail === "again", main.scrollTop];
    main.ariaBusy = "true";
    try {
      if (!found) throw new ApiError(404, "There is no page at this address.");
      const { module, css, title } = found.page;
      const [loaded, sheet] = await Promise.all([
        import(`../pages/${module}.js`),
        css && loadSheet(css === true ? module : css),
      ]);
      if (signal.aborted) return;
      if (title) setTitle(title);
      useSheet(sheet);
      fill(main, root);
      await loaded.default(root, { params: found.params, query: new URLSearchParams(location.search), signal, me });
    } catch (error) {
      if (!signal.aborted) fill(main, failure(error, signal));
    }
    if (signal.aborted) return;
    main.ariaBusy = null;
    main.scrollTop = again ? scrolled : 0;
    if (!first && !again) announce(document.title);
    if (!first && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
    first = false;
  }

  addEventListener("navigated", show);
  addEventListener("popstate", () => dispatchEvent(new Event("navigated")));
  show();
}
