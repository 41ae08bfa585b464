// The files that will go with the next message. Each is uploaded as soon as it is chosen.

import { h } from "../../lib/dom.js";
import { upload } from "../../lib/files.js";
import { bytes, icon, iconButton, toast } from "../../lib/ui.js";

export function attachments() {
  const element = h("div.attachments");
  /** @type {Map<HTMLElement, Promise<string | null>>} */
  const uploads = new Map();

  function remove(chip) {
    uploads.delete(chip);
    chip.remove();
  }

  /** @param {File} file */
  function add(file) {
    const mark = h("span.spinner", { role: "img", "aria-label": "Uploading" });
    const drop = iconButton("x", `Remove ${file.name}`, { small: true, onclick: () => remove(chip) });
    const chip = h("span.file-chip", mark, h("span.truncate", file.name), h("span.muted", bytes(file.size)), drop);
    const done = (id) => (mark.replaceWith(icon(file.type.startsWith("image/") ? "image" : "file")), id);
    const failed = (error) => (remove(chip), toast(`${file.name} was not attached. ${error.message}`, "bad"), null);
    uploads.set(chip, upload(file).then(done, failed));
    element.append(chip);
  }

  return {
    element,
    /** @param {Iterable<File>} files */
    add: (files) => [...files].forEach(add),
    /** Waits for those under way. Null if one of them fails. */
    async ids() {
      const ids = await Promise.all(uploads.values());
      return ids.includes(null) ? null : ids;
    },
    clear: () => [...uploads.keys()].forEach(remove),
  };
}

/** Takes the files that are dropped anywhere on an element. @param {HTMLElement} zone @param {(files: FileList) => void} onFiles */
export function acceptDrops(zone, onFiles) {
  const over = (/** @type {DragEvent} */ event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") onFiles(event.dataTransfer.files);
  };
  zone.addEventListener("dragover", over);
  zone.addEventListener("drop", over);
  zone.addEventListener(
    "dragleave",
    (event) => zone.contains(/** @type {Node} */ (event.relatedTarget)) || zone.classList.remove("dropping"),
  );
}
