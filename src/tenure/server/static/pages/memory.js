// What Tenure remembers, by folder or by search.

import { ApiError, get, post, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate, setQuery } from "../lib/router.js";
import {
  attempt,
  button,
  card,
  empty,
  field,
  icon,
  iconButton,
  live,
  menu,
  number,
  pageHeader,
  plural,
  searchBox,
  time,
  worded,
} from "../lib/ui.js";
import { accept, marks, showMemory } from "./memory/details.js";
import { add, correct, folderOf, forget, importMemories, isEpisode } from "./memory/editing.js";
import { mayChange } from "./parts/common.js";
import { author, errands, meta } from "./roster/parts.js";

const PAGE = 100;
const MOST_LISTED = 1000; // the server's limit
const REVIEW = "review";
const PLACES = [
  {
    path: "/user/profile",
    title: "Profile",
    icon: "pin",
    about: "The few facts that matter in most tasks. They are in every request.",
    none: "Keep here what should always hold, such as “Answer in British English”.",
  },
  {
    path: "/user",
    title: "About you",
    icon: "user",
    about: "Facts about you and your projects, recalled when they bear on a task.",
    none: "Add a fact, or tell the assistant in chat what to remember.",
  },
  {
    path: "/shared",
    title: "Shared",
    icon: "users",
    about: "What your agents keep for each other.",
    none: "Any of your agents can write here, and all of them can read it.",
  },
  {
    path: "/agents",
    title: "Agents",
    icon: "agents",
    about: "Each agent's own notes, which no other sees.",
    none: "A specialist keeps notes here as it works.",
  },
  {
    path: "/user/imported",
    title: "Imported",
    icon: "upload",
    about: "What you brought from a file.",
    none: "Import an export, Markdown, JSON lines or CSV.",
  },
  {
    path: "/sessions",
    title: "Conversations",
    icon: "chat",
    about: "What was said before, as agents can search it.",
    none: "Each conversation is indexed here.",
  },
  {
    path: REVIEW,
    title: "To review",
    icon: "alert",
    about: "Memories that came from untrusted content, or may conflict with another.",
    none: "No memory is untrusted, and none seems to conflict.",
  },
];

const link = (path) => withQuery("/memory", { path });
const placeOf = (path) =>
  PLACES.filter((each) => `${path}/`.startsWith(`${each.path}/`)).sort((a, b) => b.path.length - a.path.length)[0] ??
  PLACES[1];

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  const [may, places, list] = [mayChange(me), h("nav.places", { "aria-label": "Folders" }), h("div.stack")];
  let [at, words, archived, limit] = [query.get("path"), query.get("q") ?? "", false, PAGE];

  const draw = await live(list, "memory", signal, async () => {
    const [top, own, { waiting }] = await Promise.all([
      get("/api/memory", { limit: 1 }),
      get("/api/memory", { path: "/user", limit: 1 }),
      get("/api/memory/review"),
    ]);
    const counts = Object.fromEntries([...top.folders, ...own.folders].map((each) => [each.path, each.memories]));
    counts["/user"] -= (counts["/user/profile"] ?? 0) + (counts["/user/imported"] ?? 0);
    counts[REVIEW] = waiting.length;
    at ??= counts["/user"] || !counts["/user/profile"] ? "/user" : "/user/profile";
    const entry = (each) =>
      h(
        "a",
        { href: link(each.path), "aria-current": !words && each === placeOf(at) ? "page" : null },
        icon(each.icon),
        h("span.grow", each.title),
        counts[each.path] > 0 &&
          h("span.count", { class: each.path === REVIEW && "due" }, number(counts[each.path], { compact: true })),
      );
    fill(places, PLACES.map(entry));
    return words ? found() : at === REVIEW ? shelf([], waiting, 0) : folder();
  });

  async function found() {
    const within = isEpisode(at) ? "/sessions" : "/";
    const { hits, degraded } = await get("/api/memory/search", { query: words, folder: within, archived, limit: 30 });
    const description = `In ${within === "/" ? "all but past conversations" : "past conversations"}, the best first.`;
    return [
      card(
        { title: plural(hits.length, "match", "matches"), description, flush: true },
        hits.length
          ? h(
              "ul.lines.memories",
              hits.map((each) => row(each, true)),
            )
          : empty({
              icon: "search",
              title: "Nothing matches",
              text: "Try other words, or look among the archived ones too.",
            }),
      ),
      degraded && h("p.hint", worded(`Search is degraded. ${degraded}`)),
    ];
  }

  async function folder() {
    const gone = (error) =>
      error instanceof ApiError && error.status === 404
        ? { folders: [], memories: [], more: 0 }
        : Promise.reject(error);
    const { folders, memories, more } = await get("/api/memory", { path: at, archived, limit }).catch(gone);
    const conversations = /^\/sessions\/[^/]+$/.test(at) ? await get("/api/conversations", { limit: PAGE }) : [];
    for (const each of folders) each.title = conversations.find(({ id }) => each.path.endsWith(`/${id}`))?.title;
    return shelf(
      folders.filter((each) => !PLACES.some((place) => place.path === each.path)),
      isEpisode(at) ? memories : memories.reverse(),
      more,
    );
  }

  function shelf(folders, memories, more) {
    const place = placeOf(at);
    const below = at.startsWith(`${place.path}/`) ? at.slice(place.path.length + 1).split("/") : [];
    const crumb = (name, i) =>
      i === below.length
        ? name
        : [h("a", { href: link([place.path, ...below.slice(0, i)].join("/")) }, name), h("span.muted", " / ")];
    const opening = ({ path, title, memories: count }) =>
      h(
        "li",
        icon("folder"),
        h("a.grow.opens.truncate", { href: link(path) }, title || path.split("/").at(-1)),
        h("span.muted", number(count)),
      );
    const filled = folders.length + memories.length > 0;
    const actions =
      filled &&
      at !== REVIEW &&
      menu(
        [
          {
            label: "Export this folder",
            icon: "download",
            href: withQuery("/api/memory/export", { path: at }),
            download: "memory.md",
          },
          may && {
            label: "Forget all that is in it",
            hint: at === "/user" && "The profile and imports too",
            icon: "trash",
            danger: true,
            onclick: () => forget(at, true),
          },
        ],
        { label: "Actions for this folder" },
      );
    const full = memories.length === limit;
    return [
      card(
        { title: [place.title, ...below].map(crumb), description: place.about, actions, flush: true },
        filled
          ? h(
              "ul.lines.memories",
              folders.map(opening),
              memories.map((each) => row(each, at === REVIEW)),
            )
          : empty({
              icon: at === REVIEW ? "check-circle" : "memory",
              title: at === REVIEW ? "Nothing to review" : "Nothing is here yet",
              text: place.none,
            }),
      ),
      more > 0 &&
        (full && limit < MOST_LISTED
          ? button("Show more", { onclick: () => ((limit = Math.min(limit * 3, MOST_LISTED)), draw()) })
          : h(
              "p.hint",
              full
                ? `Search to reach the other ${number(more)}.`
                : `${number(more)} more ${more === 1 ? "is" : "are"} archived.`,
            )),
    ];
  }

  function row(memory, withFolder) {
    const { text, speaker, path, version, created } = memory;
    const actions = may && [
      at === REVIEW && !words && button("Accept", { small: true, onclick: () => accept(memory) }),
      !isEpisode(path) && iconButton("edit", "Correct", { small: true, onclick: () => correct(memory) }),
      iconButton("trash", "Forget", { small: true, onclick: () => forget(path) }),
    ];
    return h(
      "li",
      h(
        "div.grow",
        h(
          at === REVIEW ? "button.opens.prewrap" : "button.opens.clamped", // what is accepted here is read whole
          { type: "button", onclick: () => attempt(() => showMemory(path, may)) },
          speaker && h("strong", `${speaker}: `),
          at === REVIEW ? text : text.slice(0, 600),
        ),
        h(
          "div.row.wrap",
          meta(
            withFolder && folderOf(path),
            !speaker && author(memory.author),
            time(created),
            version > 1 && `version ${version}`,
          ),
          marks(memory),
        ),
      ),
      h("div.row.row-actions", actions),
    );
  }

  const show = (path) => path && navigate(link(path));
  const actions = [
    may && button("Import", { icon: "upload", onclick: async () => show(await importMemories()) }),
    may &&
      button("Add a memory", {
        icon: "plus",
        kind: "primary",
        onclick: async () => show(folderOf((await add(at))?.path ?? "")),
      }),
    menu([
      { label: "Export all", icon: "download", href: "/api/memory/export", download: "memory.md" },
      may && {
        label: "Extract facts now",
        hint: "From recent conversations",
        icon: "bolt",
        onclick: () => post("/api/memory/extract"),
      },
      may && {
        label: "Rebuild the indexes",
        hint: "Fetches the search models if need be",
        icon: "refresh",
        onclick: () => post("/api/memory/reindex"),
      },
    ]),
  ];
  const toolbar = h(
    "div.toolbar",
    searchBox({ label: "Search memory", value: words, oninput: (q) => (setQuery({ q: (words = q) }), attempt(draw)) }),
    field({
      name: "archived",
      label: "Archived too",
      type: "checkbox",
      onchange: ({ target }) => ((archived = target.checked), attempt(draw)),
    }),
  );
  fill(
    root,
    pageHeader({
      title: "Memory",
      description: "What your agents know from one conversation to the next, and where each fact came from.",
      actions,
    }),
    await errands("assistant", ["extract", "reindex"], signal, may),
    h("div.browser", places, h("div.stack", toolbar, list)),
  );
  if (query.get("open")) attempt(() => showMemory(query.get("open"), may));
}
