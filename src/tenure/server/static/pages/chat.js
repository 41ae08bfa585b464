// The conversation list, one conversation or the start of a new one, and the canvas.

import { del, get, onChange, patch, path, post, stream, whileVisible } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import {
  attempt,
  button,
  confirm,
  dialog,
  empty,
  field,
  icon,
  iconButton,
  logo,
  menu,
  notice,
  problem,
  setTitle,
} from "../lib/ui.js";
import { mayChange } from "./parts/common.js";
import { canvasPane } from "./chat/beside.js";
import { composer } from "./chat/composer.js";
import { acceptDrops } from "./chat/files.js";
import { conversationList } from "./chat/list.js";
import { Transcript } from "./chat/transcript.js";
import { inbox, waiting } from "./inbox/waiting.js";

const SUGGESTIONS = [
  ["folder", "Look around", "Look through my workspace and tell me what is in it."],
  ["chart", "Chart a file", "Read the file that I attach, and chart what stands out on the canvas."],
  ["agents", "Hire a specialist", "Propose a specialist for a task that I do often: "],
  ["clock", "Schedule a task", "Every weekday at 9:00, "],
];
const readOnly = () => notice("neutral", "Your role is viewer: you can read, but not send messages.");

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, visit) {
  const [heading, pane] = [h("header.pane-header"), h("section.chat-pane")];
  const scrim = h("div.chat-scrim", { onclick: () => frame.classList.remove("listing") });
  const frame = h("div.chat", conversationList(visit.params.id, visit.signal), scrim, pane);
  heading.append(
    iconButton("sidebar", "Conversations", {
      class: "list-toggle",
      small: true,
      onclick: () => frame.classList.toggle("listing"),
    }),
  );
  fill(root, frame);
  fill(pane, heading);
  if (visit.me.role === "viewer" && !visit.params.id) {
    heading.append(h("h1", "Chat"));
    const text =
      "You can read, and answer the approvals that name a role of yours. To chat, ask an admin to make you a member.";
    const action = button("Go to the inbox", { href: "/inbox" });
    return pane.append(h("div.welcome", empty({ icon: "eye", title: "You are a viewer", text, action })));
  }
  const box = await (visit.params.id ? open : begin)({ frame, pane, heading }, visit);
  if (visit.me.role === "viewer") return box.element.replaceWith(readOnly());
  acceptDrops(pane, box.attach);
  box.focus();
}

function begin({ pane, heading }, { query, me, signal }) {
  const picked = query.get("agent") ? { agent: query.get("agent") } : {};
  const chosen = { agent: "assistant", mode: me.mode, ...picked };
  const box = composer({
    id: `new.${me.name}`,
    chosen,
    onChoose: (change) => Object.assign(chosen, Object.assign(picked, change)),
    async onSend(message, key) {
      const { id } = await post("/api/conversations", { ...message, ...picked }, { key });
      if (!signal.aborted) navigate(path`/chat/${id}`);
    },
  });
  const suggest = ([name, label, text]) => button(label, { icon: name, small: true, onclick: () => box.suggest(text) });
  const where = h(
    "p.muted.small.row",
    icon("folder"),
    h("span.truncate", me.role === "admin" ? me.workspace : "Your workspace"),
    me.model && ["·", h("span.truncate", me.model)],
  );
  heading.append(h("h1", "New chat"));
  pane.append(
    h(
      "div.welcome",
      logo(),
      h("h2", "What should we work on?"),
      box.element,
      h("div.row.wrap", SUGGESTIONS.map(suggest)),
      where,
    ),
  );
  return box;
}

/** Keeps the end in view as the content grows, unless the reader has scrolled up. */
function scroller(content, signal) {
  const view = h("div.chat-scroll", { tabindex: 0, role: "region", "aria-label": "Messages" }, content);
  let [pinned, last] = [true, 0];
  const pin = () => {
    [pinned, jump.hidden] = [true, true];
    view.scrollTop = view.scrollHeight;
    last = view.scrollTop;
  };
  const jump = iconButton("arrow-down", "Go to the end", { kind: "", class: "jump", hidden: true, onclick: pin });
  view.addEventListener("scroll", () => {
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 24;
    pinned = atEnd || (pinned && view.scrollTop >= last);
    [last, jump.hidden] = [view.scrollTop, pinned];
  });
  content.addEventListener("click", (event) => event.target.closest("summary") && (pinned = false)); // stay at what was opened
  const observer = new ResizeObserver(() => pinned && pin());
  [content, view].forEach((each) => observer.observe(each));
  signal.addEventListener("abort", () => observer.disconnect());
  return { view, jump, pin };
}

function actions(at, current, mayAct) {
  const rename = () =>
    dialog({
      title: "Rename",
      body: field({ name: "title", label: "Title", value: current().title, required: true, maxlength: 200 }),
      onSubmit: (body) => patch(at, body),
    });
  async function remove() {
    const text = "It leaves this list, with its canvas. Its runs stay in the audit trail.";
    if (!(await confirm({ title: "Delete this conversation?", text, action: "Delete", danger: true }))) return;
    await del(at);
    navigate("/chat");
  }
  return menu([
    mayAct && { label: "Rename", icon: "edit", onclick: rename },
    { label: "See its runs", icon: "processes", href: path`/runs?session=${current().id}` },
    mayAct && { label: "Delete", icon: "trash", danger: true, onclick: remove },
  ]);
}

async function open({ frame, pane, heading }, { params, me, signal }) {
  const { id } = params;
  const at = path`/api/conversations/${id}`;
  let conversation = await get(at);
  const canvas = canvasPane(frame, id, signal);
  const transcript = new Transcript({ me, reveal: canvas.reveal, onAnswered: () => box.focus() });
  const { view, jump, pin } = scroller(transcript.element, signal);
  const onStop = () => post(`${at}/stop`);
  const box = composer({
    id,
    chosen: { agent: conversation.agent, mode: conversation.mode },
    onChoose: (change) => patch(at, change),
    onSend: (message, key) => post(`${at}/messages`, message, { key }).then(pin),
    onStop,
  });
  const title = h("h1.grow.truncate");
  heading.append(
    title,
    canvas.toggle,
    actions(at, () => conversation, mayChange(me)),
  );
  const blank = empty({ icon: "chat", title: "No messages yet", action: canvas.invitation });
  pane.append(view, h("div.chat-foot", jump, box.element));
  frame.append(canvas.pane);

  function describe() {
    if (signal.aborted) return;
    setTitle((title.textContent = conversation.title || "New chat"));
    transcript.showStall(conversation.status);
    box.showChoices(conversation);
  }
  const refresh = async () => ((conversation = await get(at)), describe());
  const questions = () =>
    transcript.showChildQuestions(
      waiting().flatMap(({ kind, data }) => (kind === "approval" && data.conversation === id ? [data] : [])),
    );

  let after = "";
  function onEvent(_, event, last) {
    after = last;
    transcript.take(event);
    if (event.kind === "caught_up") {
      transcript.live = true;
      describe();
      questions();
    }
    if (event.kind === "run_started") blank.remove();
    else if (event.kind === "caught_up" && transcript.isEmpty) transcript.element.prepend(blank);
    box.setState(transcript.state);
  }
  const onError = (error) => transcript.element.append(problem(error));
  whileVisible((signal) => stream(`${at}/events`, { signal, after, onEvent, onError }), signal);
  onChange("conversations", refresh, signal);
  inbox.addEventListener("change", () => transcript.live && questions(), { signal });
  const stopKey = (event) =>
    event.key === "." && (event.ctrlKey || event.metaKey) && transcript.state === "running" && attempt(onStop);
  addEventListener("keydown", stopKey, { signal });
  describe();
  return box;
}
