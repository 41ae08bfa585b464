// What the pages for specialists, memory and skills share.

import { ApiError, get, path, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { button, code, field, icon, iconButton, live, notice, tabs, time, worded, UNCHANGED } from "../../lib/ui.js";

const ERRANDS = {
  learn: "Learning",
  train: "Training",
  evolve: "Evolution",
  trial: "The trial",
  extract: "Extraction",
  reindex: "Reindexing",
};
const RECENT_SECONDS = 900;

/** Specialists sign their work as `agent:NAME`. @param {string} name */
export const author = (name) => name.replace(/^agent:/, "");

/** @param {...any} parts */
export const meta = (...parts) =>
  h(
    "div.meta",
    parts.filter(Boolean).map((part) => h("span", part)),
  );

/** @param {string} title @param {any} content */
export const labelled = (title, content) => content && h("div.stack.labelled", h("h3", title), content);

/** @param {Event} event One from inside the dialog. */
export const closeDialog = (event) => /** @type {Element} */ (event.target).closest("dialog")?.close();

export const budgetField = (hint) =>
  field({ name: "budget", label: "Budget in US dollars", type: "number", min: 0, hint });

/**
 * A disclosure that is filled when it is first opened, and stays as it was left when the page is drawn again.
 * @param {Map<string, boolean>} opened @param {string} key @param {any} summary @param {() => any} render
 */
export function fold(opened, key, summary, render, open = false) {
  const body = h("div");
  const element = h(
    "details.fold",
    { open: opened.get(key) ?? open },
    h("summary", icon("chevron-right"), summary),
    body,
  );
  const show = async () => element.open && !body.firstChild && fill(body, await render());
  element.addEventListener("toggle", () => (opened.set(key, element.open), show()));
  if (element.open) show();
  return element;
}

/**
 * A renderer for `live` that leaves the page alone, with its selection and scrolling, unless what `read` gives is new.
 * @param {() => Promise<any>} read @param {(found: any) => any} render
 */
export function whenNew(read, render) {
  let seen;
  return async () => {
    const found = await read();
    const now = JSON.stringify(found);
    if (now === seen) return UNCHANGED;
    const content = await render(found);
    seen = now;
    return content;
  };
}

/**
 * Tabs, of which only the one in sight follows changes.
 * @param {AbortSignal} signal
 * @param {{id: string, label: string, count?: number, draw: (panel: HTMLElement, signal: AbortSignal) => Promise<any>}[]} items
 */
export function liveTabs(signal, items) {
  let shown = new AbortController();
  const render = (draw) => async () => {
    shown.abort();
    shown = new AbortController();
    const panel = h("div.stack");
    await draw(panel, AbortSignal.any([signal, shown.signal]));
    return panel;
  };
  return tabs(items.map(({ draw, ...item }) => ({ ...item, render: render(draw) })));
}

/**
 * Saves an edit. If it is refused as stale, `place` shows what stands now, and the next save is made over that.
 * @param {HTMLElement} place @param {() => Promise<any>} save @param {() => Promise<string>} reload Gives the newer text.
 */
export async function saveUnlessStale(place, save, reload) {
  try {
    return await save();
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 409)) throw error;
    fill(place, labelled("What is there now", code(await reload())));
    throw new Error(`${error.message} Bring what you want of it into your text, and save again.`);
  }
}

/**
 * An agent's background work of some kinds: what is under way, and how the latest came out.
 * @param {string} agent @param {string[] | null} kinds @param {AbortSignal} signal @param {boolean} may
 */
export async function errands(agent, kinds, signal, may) {
  const element = h("div.stack.tight.errands", { role: "status" });
  const isOpen = ({ state }) => state === "waiting" || state === "running";
  function running({ id, kind, state, outcome }) {
    const stop = may && button("Stop", { small: true, onclick: () => post(path`/api/errands/${id}/stop`).then(draw) });
    const text = h(
      "span.grow",
      h("strong", `${ERRANDS[kind]} ${outcome && state === "waiting" ? "waits" : "is under way"}. `),
      outcome ? worded(outcome) : "You can leave this page.",
    );
    return h("div.notice.errand", { class: outcome ? "warn" : "info" }, h("span.spinner"), text, stop);
  }
  function ended({ id, kind, state, outcome, updated }) {
    const dismiss = iconButton("x", "Dismiss", {
      small: true,
      onclick: () => (sessionStorage.setItem(`errand ${id}`, "seen"), draw()),
    });
    const title = h(
      "strong",
      `${ERRANDS[kind]} ${state === "done" ? "finished" : "could not finish"} `,
      time(updated),
      ". ",
    );
    return notice(
      state === "done" ? "good" : "bad",
      h("div.errand", h("span.grow.prewrap", title, worded(outcome)), dismiss),
    );
  }
  async function read() {
    const found = (await get("/api/errands", { agent })).filter((each) => !kinds || kinds.includes(each.kind));
    const last = found.find((each) => !isOpen(each));
    const news = last && last.state !== "stopped" && Date.now() / 1000 - last.updated < RECENT_SECONDS;
    return [found.filter(isOpen), news && !sessionStorage.getItem(`errand ${last.id}`) && last];
  }
  const render = ([open, last]) => [open.map(running), last && ended(last)];
  const draw = await live(
    element,
    ["agents", "errands", "notifications", "memory", "skills"],
    signal,
    whenNew(read, render),
  );
  return element;
}
