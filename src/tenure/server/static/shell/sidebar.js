// The list of pages. On a phone it is a drawer, behind a bar at the top.

import { del, get, onChange } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { COMMAND } from "../lib/keys.js";
import { match } from "../lib/router.js";
import { recall, setTheme } from "../lib/settings.js";
import { avatar, icon, iconButton, logo, menu, sentence } from "../lib/ui.js";
import { pages } from "../pages/index.js";
import { inbox, keepWaiting, waiting } from "../pages/inbox/waiting.js";
import { showShortcuts } from "./keyboard.js";
import { openPalette } from "./palette.js";

const GROUPS = ["Work", "Workforce", "Automation", "Governance"];
const THEMES = [
  ["", "System", "monitor"],
  ["light", "Light", "sun"],
  ["dark", "Dark", "moon"],
];

/** The pages that this person is offered. @param {any} me */
export const listed = (me) => pages.filter((page) => page.title && (!page.admin || me.role === "admin"));

export async function signOut() {
  await del("/api/session");
  sessionStorage.clear(); // drafts
  location.assign("/sign-in");
}

/** @param {any} me */
export function sidebar(me) {
  const counts = [h("span.count"), h("span.count")];
  const unread = h("span.count.quiet");
  const link = (page) =>
    h(
      "a",
      { href: page.path },
      icon(page.icon),
      h("span.grow", page.title),
      { "/inbox": counts[0], "/notifications": unread }[page.path],
    );
  const groups = GROUPS.map((name, i) => {
    const links = listed(me)
      .filter((page) => page.group === name)
      .map(link);
    return (
      links.length > 0 &&
      h("div.nav-group", { role: "group", "aria-label": name }, i > 0 && h("p", { "aria-hidden": true }, name), links)
    );
  });
  const brand = () => h("a.brand", { href: "/chat" }, logo(), "Tenure");
  const find = h(
    "button.find",
    { type: "button", onclick: () => openPalette(me) },
    icon("search"),
    h("span.grow", "Search"),
    h("kbd", `${COMMAND} K`),
  );
  const nav = h("nav", { "aria-label": "Pages" }, groups);
  const aside = h("aside.sidebar", { "aria-label": "Sidebar" }, brand(), find, nav, footer(me));

  const toggle = iconButton("menu", "Menu", { "aria-expanded": false, onclick: () => slide(true) });
  const scrim = h("div.scrim", { onclick: () => slide(false) });
  const toInbox = h("a.button.ghost", { href: "/inbox", "aria-label": "Inbox" }, icon("inbox"), counts[1]);
  const bar = h(
    "header.top-bar",
    toggle,
    brand(),
    h("span.grow"),
    iconButton("search", "Search", { onclick: () => openPalette(me) }),
    toInbox,
  );

  function slide(open) {
    aside.classList.toggle("open", open);
    toggle.ariaExpanded = String(open);
    if (open) nav.querySelector("a").focus();
  }
  aside.addEventListener(
    "keydown",
    (event) => event.key === "Escape" && aside.matches(".open") && (slide(false), toggle.focus()),
  );

  function markCurrent() {
    const here = `${match(pages, location.pathname)?.page.under ?? location.pathname}/`;
    for (const each of nav.querySelectorAll("a"))
      each.ariaCurrent = here.startsWith(`${each.pathname}/`) ? "page" : null;
    slide(false);
  }
  addEventListener("navigated", markCurrent);
  markCurrent();

  const count = (element, { length }) => fill(element, length > 99 ? "99+" : length || "");
  inbox.addEventListener("change", () => counts.forEach((each) => count(each, waiting())));
  keepWaiting();
  onChange("notifications", async () => count(unread, await get("/api/notifications", { limit: 100 })));
  return [bar, aside, scrim];
}

function footer(me) {
  const trigger = h(
    "button.account",
    { type: "button" },
    avatar(me.name),
    h("span.grow.truncate", h("span.unseen", "Account: "), me.name),
  );
  const items = [
    { label: "Account", icon: "user", href: "/account", hint: sentence(me.role) },
    { label: "Keyboard shortcuts", icon: "keyboard", onclick: () => void showShortcuts(me) },
    { label: "Sign out", icon: "sign-out", onclick: signOut },
  ];
  return h("footer", menu(items, { label: "Account", trigger }), themeMenu());
}

function themeMenu() {
  const slot = h("span");
  function draw() {
    const focused = slot.contains(document.activeElement);
    const items = THEMES.map(([value, label, icon]) => ({
      label,
      icon,
      checked: value === recall("theme"),
      onclick: () => setTheme(value),
    }));
    const trigger = iconButton(document.documentElement.dataset.theme === "dark" ? "moon" : "sun", "Theme");
    fill(slot, menu(items, { label: "Theme", trigger }));
    if (focused) trigger.focus();
  }
  addEventListener("storage", draw);
  draw();
  return slot;
}
