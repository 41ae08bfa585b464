// The address bar: which page a path names, and going to another.

/**
 * @typedef {object} Page
 * @property {string} path With `:name` for a parameter.
 * @property {string} module A file in pages/, less its ending.
 * @property {boolean | string} [css] Loads the module's own style sheet, or the one named.
 * @property {string} [title] With `icon` and `group`, puts it in the sidebar.
 * @property {string} [icon]
 * @property {string} [group]
 * @property {string} [key] Pressed after "g", goes there.
 * @property {string} [under] The path of the sidebar's entry that it belongs to, if its own does not begin so.
 * @property {boolean} [admin] Listed for admins only.
 * @property {boolean} [full] Lays itself out in the whole window, and scrolls itself.
 */

/** @typedef {{params: Record<string, string>, query: URLSearchParams, signal: AbortSignal, me: any}} Visit */

/** @param {string} to @param {{replace?: boolean}} [options] */
export function navigate(to, { replace = false } = {}) {
  history[replace || to === location.pathname + location.search ? "replaceState" : "pushState"](null, "", to);
  dispatchEvent(new Event("navigated"));
}

/** Draws the page again. */
export const refresh = () => void dispatchEvent(new CustomEvent("navigated", { detail: "again" }));

/** Keeps a page's state in its address, without drawing it again. @param {Record<string, any>} values */
export function setQuery(values) {
  const address = new URL(location.href);
  for (const [name, value] of Object.entries(values)) {
    if (value == null || value === "") address.searchParams.delete(name);
    else address.searchParams.set(name, value);
  }
  history.replaceState(null, "", address);
}

/** @param {Page[]} pages @param {string} pathname */
export function match(pages, pathname) {
  const given = pathname.replace(/\/+$/, "").split("/");
  for (const page of pages) {
    const wanted = page.path.split("/");
    if (wanted.length !== given.length || wanted.some((part, i) => part[0] !== ":" && part !== given[i])) continue;
    try {
      const named = wanted.flatMap((part, i) =>
        part[0] === ":" ? [[part.slice(1), decodeURIComponent(given[i])]] : [],
      );
      return { page, params: Object.fromEntries(named) };
    } catch {
      return null; // a stray % in the address
    }
  }
  return null;
}

/** Makes a plain click on a link to one of the pages go there without a reload. @param {Page[]} pages */
export function interceptLinks(pages) {
  addEventListener("click", (event) => {
    const link = /** @type {Element} */ (event.target).closest?.("a[href]");
    if (!(link instanceof HTMLAnchorElement) || link.target || link.hasAttribute("download")) return;
    if (event.defaultPrevented || event.button || event.metaKey || event.ctrlKey || event.shiftKey) return;
    if (link.origin !== location.origin || link.getAttribute("href")[0] === "#") return;
    if (link.pathname !== "/" && !match(pages, link.pathname)) return;
    event.preventDefault();
    navigate(link.pathname + link.search + link.hash);
  });
}
