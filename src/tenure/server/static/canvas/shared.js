// One block as the server has it, with what this tab has done that the server does not have yet.

import { ApiError, newKey, patch, path, post } from "../lib/api.js";

const TAB = newKey();
const TYPING_PAUSE = 350; // milliseconds
const RETRY_PAUSE = 2000;

export const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export class Shared {
  /** Each is typed over the block as it was at revision `seen`. @type {Map<string, {value: any, seen: number}>} */
  drafts = new Map();
  /** The drafts that the server turned down, which stay here until the person has chosen. @type {Set<string>} */
  conflicts = new Set();
  fault = "";
  closed = false;
  onchange = () => {};
  #looks = {};
  #saving = Promise.resolve();
  #timer;

  /** @param {string} conversation @param {any} block */
  constructor(conversation, block) {
    this.block = block;
    this.address = path`/api/canvas/${conversation}/blocks/${block.id}`;
  }

  get view() {
    return { ...this.block.view, ...this.#looks };
  }

  get unsaved() {
    return this.drafts.size > 0;
  }

  /** Answers to requests and messages on the socket may overtake each other. */
  receive(block) {
    const had = this.block;
    const content = block.content ?? (block.content_revision === had.content_revision ? had.content : null);
    if (content && block.revision >= had.revision) this.block = { ...block, content };
    this.onchange();
  }

  /** The server's value. @param {string} key */
  stored(key) {
    const { edits, content, row_numbers } = this.block;
    if (Object.hasOwn(edits, key)) return edits[key].value;
    if (content.type === "document") return content.text;
    if (content.type === "form") return content.fields.find((field) => field.name === key)?.value;
    const [, row, name] = /^(\d+)\.(.*)$/s.exec(key) ?? [];
    return content.rows?.[row_numbers.indexOf(+row)]?.[content.columns.findIndex((column) => column.name === name)];
  }

  /** @param {string} key */
  value(key) {
    return this.drafts.has(key) ? this.drafts.get(key).value : this.stored(key);
  }

  /** @param {string} key */
  edit(key) {
    return Object.hasOwn(this.block.edits, key) ? this.block.edits[key] : null;
  }

  /** @param {string} key */
  error(key) {
    return Object.hasOwn(this.block.errors, key) && !this.conflicts.has(key) ? this.block.errors[key] : "";
  }

  /** @param {string} key @param {any} value @param {boolean} [typed] If so, more is likely to follow. */
  set(key, value, typed = false) {
    this.drafts.set(key, { value, seen: this.drafts.get(key)?.seen ?? this.block.revision });
    this.#changed(typed);
  }

  /** Changes the selection, filters or sorting. @param {Record<string, any>} changes */
  look(changes, typed = false) {
    Object.assign(this.#looks, changes);
    this.#changed(typed);
  }

  /** @param {string} key @param {boolean} mine */
  resolve(key, mine) {
    const { value } = this.drafts.get(key);
    this.conflicts.delete(key);
    this.drafts.delete(key);
    if (mine) this.set(key, value);
    else this.onchange();
  }

  /** One request at a time, so that they arrive in order. */
  save() {
    clearTimeout(this.#timer);
    return (this.#saving = this.#saving.then(() => this.#send()));
  }

  async submit() {
    const seen = this.block.revision;
    await this.save();
    if (!this.unsaved) this.receive(await post(`${this.address}/submit`, { seen, tab: TAB }));
  }

  #changed(typed) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.save(), typed ? TYPING_PAUSE : 0);
    this.onchange();
  }

  async #send() {
    const [edits, view] = [[...this.drafts].filter(([key]) => !this.conflicts.has(key)), { ...this.#looks }];
    if (this.closed || !(edits.length || Object.keys(view).length)) return;
    try {
      const { block, conflicts } = await patch(this.address, { edits: Object.fromEntries(edits), view, tab: TAB });
      for (const [key, sent] of edits) {
        if (conflicts.includes(key)) this.conflicts.add(key);
        else if (this.drafts.get(key) === sent) this.drafts.delete(key);
      }
      for (const [name, sent] of Object.entries(view)) if (this.#looks[name] === sent) delete this.#looks[name];
      this.fault = "";
      this.receive(block);
    } catch (error) {
      if (!(error instanceof ApiError)) return reportError(error);
      if (!error.status || error.status === 429 || error.status >= 500)
        this.#timer = setTimeout(() => this.save(), RETRY_PAUSE);
      if (error.status) this.fault = `Not saved. ${error.message}`;
      this.onchange();
    }
  }
}
