// What this browser remembers of a person's choices.

/** @param {string} name */
export const recall = (name, storage = localStorage) => storage.getItem(`tenure.${name}`) ?? "";

/** An empty value forgets it. @param {string} name @param {string} value */
export function keep(name, value, storage = localStorage) {
  try {
    if (value) storage.setItem(`tenure.${name}`, value);
    else storage.removeItem(`tenure.${name}`);
  } catch {
    // The storage is full. The choice still holds until the page is left.
  }
}

/** @param {string} theme light, dark, or empty to follow the system. */
export function setTheme(theme) {
  keep("theme", theme);
  dispatchEvent(new Event("storage"));
}
