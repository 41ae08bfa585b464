// The frame around a block: its title, its actions, and whatever needs saying about it.

import { del } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { badge, confirm, icon, iconButton, menu, notice, plural } from "../lib/ui.js";
import { chart } from "./chart.js";
import { textDocument } from "./document.js";
import { form } from "./form.js";
import { region } from "./parts.js";
import { statusPanel } from "./status.js";
import { table } from "./table.js";

/** Each builds a block's body from its content. `update` then brings that in line with all that can change. */
const BODIES = { chart, table, form, document: textDocument, status: statusPanel };
const ICONS = { chart: "chart", table: "table", form: "edit", document: "file", status: "processes" };

export class Card {
  #drawn = 0;
  #life = new AbortController();
  /** What a body wants to keep for when it is built again. */
  #kept = {};
  #update = () => {};
  #heading = h("h2", { id: newId() });
  #mark = h("span.canvas-mark");
  #actions = h("div.canvas-actions");
  #badges = region("span.canvas-badges");
  #notices = region("div.canvas-notices", { role: "status" });
  #body = h("div.canvas-body");

  /** @param {import("./shared.js").Shared} shared */
  constructor(shared) {
    this.shared = shared;
    this.element = h(
      "section.canvas-block",
      { "aria-labelledby": this.#heading.id, dataset: { block: shared.block.id }, onfocusout: () => shared.save() },
      h("header", this.#mark, this.#heading, this.#badges.element, this.#actions),
      this.#notices.element,
      this.#body,
    );
    this.element.addEventListener("toggle", (event) => event.target === this.element && this.#toggled(event.newState));
    shared.onchange = () => this.#show();
    this.#show();
  }

  close() {
    this.shared.closed = true;
    this.#life.abort();
    this.element.remove();
  }

  #show() {
    const { block, fault, closed, unsaved } = this.shared;
    if (closed) return;
    if (this.#drawn !== block.content_revision) this.#build();
    this.#update();
    this.element.classList.toggle("waiting", block.waiting);
    this.element.toggleAttribute("data-unsaved", unsaved);
    this.#badges.show([block.waiting, block.submitted], () => [
      block.waiting && badge("Waiting for you", "warn"),
      block.submitted && badge("Submitted", "good"),
    ]);
    this.#notices.show([fault, block.dropped_edits], () => [
      fault && notice("bad", fault),
      block.dropped_edits > 0 &&
        notice("info", `The agent's last change dropped ${plural(block.dropped_edits, "edit")} of yours.`),
    ]);
  }

  #build() {
    const { block } = this.shared;
    const focused = /** @type {any} */ (this.#body.contains(document.activeElement) && document.activeElement);
    const { selectionStart, selectionEnd } = focused;
    this.#life.abort();
    [this.#life, this.#drawn] = [new AbortController(), block.content_revision];
    const body = BODIES[block.type](this.shared, { signal: this.#life.signal, kept: this.#kept });
    this.#heading.textContent = block.title;
    this.element.dataset.type = block.type;
    fill(this.#mark, icon(ICONS[block.type]));
    fill(this.#actions, body.actions, this.#expander(), this.#menu());
    fill(this.#body, body.element);
    (this.#update = body.update)();
    const again =
      focused &&
      [...this.#body.querySelectorAll("[data-key]")].find((each) => each.dataset.key === focused.dataset.key);
    if (again) again.focus({ preventScroll: true });
    if (again && selectionStart != null && again.selectionStart != null)
      again.setSelectionRange(selectionStart, selectionEnd);
  }

  #expander() {
    if (!["chart", "table", "document"].includes(this.shared.block.type)) return null;
    const expand = () => {
      this.element.popover = "auto";
      this.element.showPopover();
      this.element.querySelector(".canvas-shrink").focus();
    };
    return [
      iconButton("expand", "Expand", { small: true, class: "canvas-expand", onclick: expand }),
      iconButton("x", "Close", { small: true, class: "canvas-shrink", onclick: () => this.element.hidePopover() }),
    ];
  }

  #toggled(state) {
    if (state !== "closed") return;
    this.element.popover = null;
    this.element.querySelector(".canvas-expand")?.focus();
  }

  #menu() {
    const { shared } = this;
    const { id, type, title } = shared.block;
    const saveText = () => download(`${id}.md`, shared.value("text") ?? "");
    const remove = async () => {
      if (
        await confirm({ title: `Remove ${title}?`, text: "Your edits to it go too.", action: "Remove", danger: true })
      )
        await del(shared.address);
    };
    const items = [
      ["chart", "table"].includes(type) && {
        label: "Download as CSV",
        icon: "download",
        onclick: () => shared.save().then(() => h("a", { href: `${shared.address}/csv`, download: `${id}.csv` }).click()),
      },
      type === "document" && { label: "Download as Markdown", icon: "download", onclick: saveText },
      { label: "Remove", icon: "trash", danger: true, onclick: remove },
    ];
    return menu(items.filter(Boolean), { label: `Actions for ${title}` });
  }
}
