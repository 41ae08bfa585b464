// Requests to the server, its event streams, and whether it can be reached.

import { advised } from "./advice.js";

export class ApiError extends Error {
  /** @param {number} status 0 if the server did not answer. @param {string} message @param {any} [body] */
  constructor(status, message, body) {
    super(message);
    this.status = status;
    this.body = body;
  }
}

/** Sends "away" and "back" as the server is lost and found, "signedout", and "change". */
export const connection = new EventTarget();
export let away = false;

const UNREACHABLE = "The server cannot be reached.";
const GATEWAY_FAULTS = [502, 503, 504];

/** A template tag that encodes what is put into a path: path`/api/agents/${name}`. */
export const path = (/** @type {TemplateStringsArray} */ parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** A path with a query, less the values that are empty. @param {string} base @param {Record<string, any>} [query] */
export function withQuery(base, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null || value === "" ? [] : [[name, String(value)]])),
  );
  return pairs.length ? `${base}${base.includes("?") ? "&" : "?"}${new URLSearchParams(pairs)}` : base;
}

/** @param {string} to @param {Record<string, any>} [query] */
export const get = (to, query) => request("GET", withQuery(to, query));
/** @param {string} to @param {any} [body] @param {{key?: string}} [options] With a key, sending it twice does it once. */
export const post = (to, body, options) => request("POST", to, body, options);
/** @param {string} to @param {any} [body] */
export const put = (to, body) => request("PUT", to, body);
/** @param {string} to @param {any} [body] */
export const patch = (to, body) => request("PATCH", to, body);
/** @param {string} to @param {any} [body] */
export const del = (to, body) => request("DELETE", to, body);

/** A fresh idempotency key. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @returns {Promise<any>} */
async function request(method, to, body, { key = "" } = {}) {
  const headers = new Headers({ Accept: "application/json" });
  if (key) headers.set("Idempotency-Key", key);
  if (body !== undefined && !(body instanceof FormData)) {
    headers.set("Content-Type", "application/json");
    body = JSON.stringify(body);
  }
  const response = await reach(to, { method, headers, body });
  const text = await response.text();
  return text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : text;
}

async function reach(to, options) {
  let response;
  try {
    response = await fetch(to, options);
  } catch (error) {
    if (options.signal?.aborted) throw error;
    watchForReturn();
    throw new ApiError(0, UNREACHABLE);
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (!body && GATEWAY_FAULTS.includes(response.status)) {
    watchForReturn();
    throw new ApiError(0, UNREACHABLE);
  }
  if (response.status === 401 && !to.startsWith("/api/session")) connection.dispatchEvent(new Event("signedout"));
  const said = body?.error ?? `The server answered with status ${response.status}.`;
  throw new ApiError(response.status, advised(said), body);
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const healthy = () =>
  fetch("/healthz", { cache: "no-store" }).then(
    (response) => response.ok,
    () => false,
  );

let watching = null;

/** Resolves once the server answers. One lost request is not yet an outage. */
function watchForReturn() {
  watching ??= (async () => {
    for (let wait = 250; !(await healthy()); wait = Math.min(wait * 1.5, 4000)) {
      if (!away) connection.dispatchEvent(new Event("away"));
      away = true;
      await pause(wait);
    }
    const was = away;
    [away, watching] = [false, null];
    if (was) connection.dispatchEvent(new Event("back"));
  })();
  return watching;
}

/**
 * Follows server-sent events until the signal is aborted, and after a break goes on from the last one.
 * @param {string} to
 * @param {{signal: AbortSignal, onEvent: (name: string, data: any, id: string) => void, after?: string,
 *   onOpen?: () => void, onError?: (error: ApiError) => void}} options `onError` is told why the server refuses it.
 */
export async function stream(to, { signal, onEvent, after = "", onOpen, onError }) {
  while (!signal.aborted) {
    let wait = 300;
    try {
      const headers = { Accept: "text/event-stream", ...(after && { "Last-Event-ID": after }) };
      const response = await reach(to, { headers, signal, cache: "no-store" });
      guarded(() => onOpen?.());
      for await (const { event = "message", data, id } of messages(response)) {
        after = id ?? after;
        if (data !== undefined && !signal.aborted) guarded(() => onEvent(event, JSON.parse(data), after));
      }
    } catch (error) {
      const status = error instanceof ApiError ? error.status : 0;
      if (status === 429 || status >= 500) wait = 3000;
      else if (status) return onError?.(error);
    }
    if (signal.aborted) return;
    await pause(wait);
    await watchForReturn();
  }
}

/** A fault in a listener is reported, and not taken for a broken connection. */
function guarded(listener) {
  try {
    listener();
  } catch (error) {
    reportError(error);
  }
}

/** @param {Response} response @returns {AsyncGenerator<Record<string, string>>} */
async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + read.value).split(/\r?\n\r?\n/);
    rest = blocks.pop();
    for (const block of blocks) {
      /** @type {Record<string, string>} */
      const fields = {};
      for (const [, name, value] of block.matchAll(/^(event|data|id): ?([^\r\n]*)/gm)) {
        fields[name] = name === "data" && "data" in fields ? `${fields.data}\n${value}` : value;
      }
      yield fields;
    }
  }
}

/**
 * A browser allows six connections to a server, over all its tabs, so one that is hidden lets go of its streams.
 * @param {(signal: AbortSignal) => void} follow Called whenever the tab comes into sight.
 * @param {AbortSignal} [signal]
 */
export function whileVisible(follow, signal) {
  let seen = new AbortController();
  function changed() {
    seen.abort();
    seen = new AbortController();
    if (!document.hidden) follow(signal ? AbortSignal.any([signal, seen.signal]) : seen.signal);
  }
  document.addEventListener("visibilitychange", changed, { signal });
  changed();
}

/** Opens the tab's one stream of changes. Whatever happened before it opened counts as a change of every kind. */
export function followChanges() {
  const onEvent = (_, { kind }) =>
    connection.dispatchEvent(new CustomEvent("change", { detail: kind === "caught_up" ? null : kind }));
  whileVisible((signal) => stream("/api/changes", { signal, onEvent }));
}

/**
 * Calls `listener` when one of these kinds of thing changes, and after a break in which any may have.
 * Changes that come while it runs lead to one more call.
 * @param {string | string[]} kinds
 * @param {() => any} listener
 * @param {AbortSignal} [signal]
 */
export function onChange(kinds, listener, signal) {
  let [due, running] = [false, false];
  async function changed(event) {
    if (event.detail && ![kinds].flat().includes(event.detail)) return;
    due = true;
    if (running) return;
    for (running = true; due && !signal?.aborted; await pause(400)) {
      due = false;
      try {
        await listener();
      } catch (error) {
        if (!(error instanceof ApiError)) reportError(error);
      }
    }
    running = false;
  }
  connection.addEventListener("change", changed, { signal });
}
