// A conversation's canvas: its blocks, kept in step with the server over a socket.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { announce, empty, notice, toast } from "../lib/ui.js";
import { Card } from "./card.js";
import { Shared } from "./shared.js";

const LONGEST_PAUSE = 5000; // milliseconds between tries to connect
const PROBE_PAUSE = 15_000; // a connection that died while the machine slept is found out only by sending

/** @type {Promise<any> | undefined} */
let styled;

/**
 * @param {HTMLElement} element
 * @param {string} conversation
 * @param {{signal: AbortSignal, onBlocks?: (blocks: {id: string, type: string, title: string, waiting: boolean}[]) => void}} options
 * @returns {{reveal: (id: string) => void}}
 */
export function mountCanvas(element, conversation, { signal, onBlocks }) {
  /** @type {Map<string, Card>} */
  const cards = new Map();
  const away = h(
    "div.canvas-away",
    { hidden: true, role: "status" },
    notice("warn", "Reconnecting. What you type here is kept, and saved once the server is back."),
  );
  const nothing = h(
    "div",
    { hidden: true },
    empty({
      icon: "canvas",
      title: "Nothing here yet",
      text: "Ask for a chart, a table, a form or a draft. The agent sees what you select and change.",
    }),
  );
  const list = h("div.canvas-blocks");
  element.replaceChildren(h("div.canvas-root", away, nothing, list));
  let [listed, wanted] = ["", ""];

  function reveal(id) {
    const card = cards.get(id);
    wanted = card ? "" : id;
    if (card)
      requestAnimationFrame(() =>
        card.element.scrollIntoView({
          block: "start",
          behavior: matchMedia("(prefers-reduced-motion)").matches ? "auto" : "smooth",
        }),
      );
  }

  function receive({ blocks, changed }) {
    for (const [id, card] of cards) {
      if (blocks.includes(id)) continue;
      if (card.shared.unsaved) toast(`${card.shared.block.title} was removed before your last edit was saved.`, "warn");
      card.close();
      cards.delete(id);
    }
    for (const block of changed) {
      if (block.waiting && !cards.get(block.id)?.shared.block.waiting) wanted = block.id;
      if (cards.has(block.id)) cards.get(block.id).shared.receive(block);
      else {
        cards.set(block.id, new Card(new Shared(conversation, block)));
        if (listed) announce(`${block.title} is on the canvas`);
        if (listed && !list.contains(document.activeElement)) wanted ||= block.id;
      }
    }
    blocks.forEach((id, at) => {
      const card = cards.get(id).element;
      if (list.children[at] !== card) list.insertBefore(card, list.children[at] ?? null);
    });
    nothing.hidden = cards.size > 0;
    const summary = blocks
      .map((id) => cards.get(id).shared.block)
      .map(({ id, type, title, waiting }) => ({ id, type, title, waiting }));
    if (listed !== (listed = JSON.stringify(summary))) onBlocks?.(summary);
    if (wanted) reveal(wanted);
  }

  function connected(is) {
    away.hidden = is || !cards.size;
    if (is) for (const card of cards.values()) card.shared.save();
  }

  styled ??= new Promise((done) =>
    document.head.append(
      h("link", { rel: "stylesheet", href: new URL("canvas.css", import.meta.url).href, onload: done, onerror: done }),
    ),
  );
  styled.then(() => follow(path`/api/canvas/${conversation}/socket`, signal, receive, connected));
  const unsaved = () => [...cards.values()].some((card) => card.shared.unsaved);
  addEventListener("beforeunload", (event) => unsaved() && event.preventDefault(), { signal });
  signal.addEventListener("abort", () => cards.forEach((card) => card.shared.save().then(() => card.close())));
  return { reveal };
}

/** Each new connection begins with the whole canvas, so nothing can be missed. */
async function follow(to, signal, receive, connected) {
  for (let pause = 250; !signal.aborted; pause = Math.min(pause * 1.5, LONGEST_PAUSE)) {
    const socket = new WebSocket(location.origin.replace(/^http/, "ws") + to);
    const leave = () => (socket.readyState === WebSocket.CONNECTING ? (socket.onopen = leave) : socket.close());
    signal.addEventListener("abort", leave);
    socket.onopen = () => ((pause = 250), connected(true));
    socket.onmessage = (message) => signal.aborted || receive(JSON.parse(message.data));
    const probing = setInterval(() => socket.readyState === WebSocket.OPEN && socket.send(""), PROBE_PAUSE);
    await new Promise((closed) => (socket.onclose = closed));
    clearInterval(probing);
    signal.removeEventListener("abort", leave);
    connected(false);
    await new Promise((later) => setTimeout(later, pause));
  }
}
