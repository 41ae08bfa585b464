// One box that finds pages, commands, specialists and conversations.

import { get, path } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import { setTheme } from "../lib/settings.js";
import { attempt, icon, present, time } from "../lib/ui.js";
import { showShortcuts } from "./keyboard.js";
import { listed, signOut } from "./sidebar.js";

/** @typedef {{group: string, label: string, icon: string, aside?: any, run: () => any}} Entry */

/** @returns {Entry[]} */
function commands(me) {
  const keys = (...names) => names.map((name) => h("kbd", name.toUpperCase()));
  const command = (label, icon, run, aside = null) => ({ group: "Commands", label, icon, run, aside });
  return [
    ...listed(me).map(({ title, icon, key, path }) => ({
      group: "Go to",
      label: title,
      icon,
      aside: key && keys("g", key),
      run: () => navigate(path),
    })),
    command("New chat", "plus", () => navigate("/chat"), keys("n")),
    command("Light theme", "sun", () => setTheme("light")),
    command("Dark theme", "moon", () => setTheme("dark")),
    command("System theme", "monitor", () => setTheme("")),
    command("Keyboard shortcuts", "keyboard", () => showShortcuts(me), keys("?")),
    command("Sign out", "sign-out", signOut),
  ];
}

/** @returns {Promise<Entry[]>} */
async function conversations(q) {
  const found = await get("/api/conversations", { q, limit: 6 }).catch(() => []);
  return found.map(({ id, title, updated }) => ({
    group: "Conversations",
    label: title || "New chat",
    icon: "chat",
    aside: time(updated),
    run: () => navigate(path`/chat/${id}`),
  }));
}

/** @returns {Promise<Entry[]>} */
async function specialists() {
  const staff = await get("/api/agents").catch(() => []);
  return staff.flatMap(({ name, state }) => [
    { group: "Specialists", label: name, icon: "agents", run: () => navigate(path`/agents/${name}`) },
    ...(state === "active"
      ? [
          {
            group: "Specialists",
            label: `Chat with ${name}`,
            icon: "chat",
            run: () => navigate(path`/chat?agent=${name}`),
          },
        ]
      : []),
  ]);
}

/** @param {any} me */
export function openPalette(me) {
  const list = h("div.results", { role: "listbox", id: newId(), "aria-label": "Results" });
  const input = h("input", {
    role: "combobox",
    placeholder: "Search conversations, pages and commands",
    autocomplete: "off",
    "aria-label": "Search",
    "aria-expanded": true,
    "aria-controls": list.id,
  });
  const element = h(
    "dialog.dialog.palette",
    { "aria-label": "Search and commands" },
    h("div.row", icon("search"), input, h("kbd", "Esc")),
    list,
  );
  let [entries, options, chosen, timer, staff] = [[], [], 0, 0, null];

  function choose(index) {
    chosen = (index + entries.length) % entries.length || 0;
    options.forEach((option, i) => (option.ariaSelected = i === chosen));
    input.setAttribute("aria-activedescendant", options[chosen]?.id ?? "");
    options[chosen]?.scrollIntoView({ block: "nearest" });
  }

  function run(entry) {
    element.close();
    attempt(entry.run);
  }

  function show(found, searching) {
    entries = found;
    options = entries.map((entry, i) =>
      h(
        "div",
        { role: "option", id: newId(), onclick: () => run(entry), onmousemove: () => i === chosen || choose(i) },
        icon(entry.icon),
        h("span.grow.truncate", entry.label),
        h("span.row.muted.small", entry.aside),
      ),
    );
    const heading = (i) =>
      entries[i].group !== entries[i - 1]?.group && h("p", { "aria-hidden": true }, entries[i].group);
    fill(
      list,
      options.length
        ? options.map((option, i) => [heading(i), option])
        : h("p.none", searching ? "Searching…" : "Nothing matches."),
    );
    choose(chosen);
  }

  function search() {
    const text = input.value.trim();
    const words = text.toLowerCase().split(/\s+/);
    const fits = ({ label }) => words.every((word) => label.toLowerCase().includes(word));
    const local = commands(me).filter(fits);
    chosen = 0;
    show(local, true);
    clearTimeout(timer);
    if (!text) return;
    timer = setTimeout(async () => {
      const [named, found] = await Promise.all([(staff ??= specialists()), conversations(text)]);
      if (input.value.trim() === text) show([...local, ...named.filter(fits), ...found], false);
    }, 150);
  }

  input.addEventListener("input", search);
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) choose(chosen + step);
    else if (event.key === "Enter" && !event.isComposing && entries[chosen]) run(entries[chosen]);
    else return;
    event.preventDefault();
  });
  present(element);
  search();
}
