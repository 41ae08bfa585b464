// Dialogs and menus. The browser's own elements trap the focus and close on Escape.

import { h, newId } from "../dom.js";
import { icon } from "../icons.js";
import { arrowKeys, attempt, button, iconButton } from "./buttons.js";
import { form } from "./forms.js";

/** Shows a dialog element until it is closed, or the page is left. @param {HTMLDialogElement} element */
export function present(element) {
  const closed = new AbortController();
  addEventListener("leaving", () => element.close(), { signal: closed.signal });
  element.addEventListener("mousedown", (event) => {
    if (event.target === element && !element.querySelector(".field")) element.close(); // never loses what was typed
  });
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) =>
    element.addEventListener("close", () => {
      closed.abort();
      element.remove();
      resolve(undefined);
    }),
  );
}

/**
 * With `onSubmit` it is a form, which closes once that succeeds.
 * @param {{title: string, description?: any, body?: any, wide?: boolean, side?: boolean, submit?: string, danger?: boolean,
 *   onSubmit?: (values: any) => any}} parts `side` makes it a panel at the window's edge.
 * @returns {Promise<any>} What `onSubmit` returned (true for nothing), or undefined if it was dismissed.
 */
export async function dialog({ title, description, body, wide, side, submit, danger, onSubmit }) {
  let result;
  const close = () => element.close();
  const heading = h("h2", { id: newId() }, title);
  const content = onSubmit
    ? form({
        fields: body,
        submit,
        danger,
        actions: button("Cancel", { onclick: close }),
        async onSubmit(values) {
          result = (await onSubmit(values)) ?? true;
          close();
        },
      })
    : h("div.fields", { tabindex: -1 }, body);
  const header = h(
    "header",
    h("div.grow", heading, description && h("p", description)),
    iconButton("x", "Close", { small: true, onclick: close }),
  );
  const element = h(
    "dialog.dialog",
    { class: [wide && "large", side && "side"], "aria-labelledby": heading.id },
    header,
    content,
  );
  const closed = present(element);
  const first =
    onSubmit &&
    content.querySelector(
      `.fields :is(input, textarea, select):enabled, footer ${danger ? "button" : "[type=submit]"}`,
    );
  (first || content).focus();
  await closed;
  return result;
}

/** @param {{title: string, text?: any, action?: string, danger?: boolean}} parts @returns {Promise<boolean>} */
export const confirm = async ({ title, text, action = "Confirm", danger }) =>
  !!(await dialog({ title, body: text && h("p.muted", text), submit: action, danger, onSubmit: () => true }));

/**
 * @param {any[]} items Each has `label`, and `onclick` or `href`; and may have `icon`, `hint`, `danger`, `checked` and `download`.
 * @param {{label?: string, trigger?: HTMLButtonElement}} [options]
 */
export function menu(items, { label = "More actions", trigger = iconButton("more", label, { small: true }) } = {}) {
  const entry = ({ label, icon: name, hint, danger, checked, href, download, onclick }) =>
    h(
      href ? "a" : "button",
      {
        type: href ? null : "button",
        role: checked === undefined ? "menuitem" : "menuitemradio",
        "aria-checked": checked,
        class: danger && "danger",
        href,
        download,
        onclick: () => (list.hidePopover(), onclick && attempt(onclick)),
      },
      name && icon(name),
      h("span.grow", label, hint && h("small", hint)),
      checked && icon("check"),
    );
  const list = h("div.menu", { popover: "auto", role: "menu", "aria-label": label }, items.filter(Boolean).map(entry));
  Object.assign(trigger, { popoverTargetElement: list, ariaHasPopup: "menu" });
  arrowKeys(list, "[role^=menuitem]");
  list.addEventListener("beforetoggle", (event) => event.newState === "open" && requestAnimationFrame(open));
  function open() {
    const [at, { offsetWidth: width, offsetHeight: height }] = [trigger.getBoundingClientRect(), list];
    const left = at.left + width < innerWidth - 8 && at.left < innerWidth * 0.6 ? at.left : at.right - width;
    const top = at.bottom + height < innerHeight - 8 ? at.bottom + 4 : at.top - height - 4;
    Object.assign(list.style, { left: `${Math.max(8, left)}px`, top: `${Math.max(8, top)}px` });
    (list.querySelector("[aria-checked=true]") ?? list.firstElementChild)?.focus();
  }
  return h("span.menu-anchor", trigger, list);
}
