// Files that go to the server as uploads, and come back as downloads.

import { post } from "./api.js";
import { h } from "./dom.js";

const MOST_FILES = 200; // the server's limit
const LITTER = /(^|\/)(\.git|\.venv|\.env|node_modules|__pycache__|\.DS_Store)(\/|$)/;

/** @param {File} file @returns {Promise<string>} Its id. */
export async function upload(file) {
  const body = new FormData();
  body.append("file", file);
  return (await post("/api/uploads", body)).id;
}

/** Those that were chosen as a folder keep their paths. @param {File[]} files */
export async function parcels(files) {
  const wanted = files.filter((file) => !LITTER.test(file.webkitRelativePath));
  if (wanted.length > MOST_FILES)
    throw new Error(`That is more than ${MOST_FILES} files. Send an archive, or a few at a time.`);
  // The name of a folder of skills would become their category; that of one skill may be its name.
  const single = wanted.some((file) => /^[^/]+\/skill\.md$/i.test(file.webkitRelativePath));
  const pathOf = ({ webkitRelativePath: inside, name }) => (single ? inside : inside.replace(/^[^/]+\//, "")) || name;
  const sent = [];
  for (const file of wanted) sent.push({ upload: await upload(file), path: pathOf(file) });
  return sent;
}

/** @param {string} name @param {string} text */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
