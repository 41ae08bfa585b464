// Opens each page in the list, and each of its tabs, and returns what is wrong with them.
// A page with parameters is opened for a thing that does not exist, or if `full`, by a link from another page.
async (full) => {
  const { pages } = await import("/static/pages/index.js");
  const { match, navigate } = await import("/static/lib/router.js");
  const moment = () => new Promise((later) => setTimeout(later, 15));
  while (!document.querySelector("main#main")) await moment();
  const main = document.querySelector("main");

  let requests = 0;
  const fetched = window.fetch;
  window.fetch = (...given) => (requests++, fetched(...given).finally(() => requests--));
  async function settled() {
    for (let quiet = 0; quiet < 3; quiet = requests || main.ariaBusy ? 0 : quiet + 1) await moment();
  }

  const named = (control) =>
    control.ariaLabel ||
    control.labels?.length ||
    control.hasAttribute("aria-labelledby") ||
    control.title ||
    (control.matches("a, button") && control.textContent.trim());
  const faults = new Set();
  const wanted = new Map(
    pages
      .filter(({ path }) => !full || !path.includes(":"))
      .map((page) => [page, page.path.replace(/:\w+/g, "nothing")]),
  );

  function inspect(page) {
    const fault = (text) => faults.add(`${page.path}: ${text}`);
    const failure = main.querySelector(".page-failure, [role=tabpanel] > [role=alert]")?.textContent;
    if (failure && (full || !page.path.includes(":") || !failure.startsWith("Nothing here"))) fault(failure);
    if (!failure && !main.querySelector("h1")) fault("no heading");
    if (main.scrollWidth > main.clientWidth) fault("wider than the window");
    for (const [text] of main.innerText.matchAll(/.*(\bundefined\b|\bNaN\b|\[object \w+\]).*/g)) fault(text);
    for (const control of main.querySelectorAll("a, button, input, select, textarea")) {
      if (!control.hidden && !named(control)) fault(`no label on ${control.outerHTML.slice(0, 120)}`);
    }
    for (const link of main.querySelectorAll("a[href^='/']:not([href^='/api/'])")) {
      const found = match(pages, link.pathname);
      if (!found) fault(`a link to ${link.pathname}, which is no page`);
      else if (!wanted.has(found.page)) wanted.set(found.page, link.pathname + link.search);
    }
  }

  for (const [page, address] of wanted) {
    navigate(address);
    await settled();
    inspect(page);
    for (const tab of main.querySelectorAll("[role=tab][aria-selected=false]")) {
      tab.click();
      await settled();
      inspect(page);
    }
  }
  window.fetch = fetched;
  return [...faults, ...pages.filter((page) => !wanted.has(page)).map(({ path }) => `${path}: no link leads here`)];
};
