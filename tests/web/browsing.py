"""Chromium for tests: it talks to nobody but the server, and what goes wrong in a page is kept."""

import shutil

from tests.support import REAL_ENV, program

# This list replaces Playwright's. The first row would call home, the second draws a toolbar that nobody sees for each
# window, and the third gets in the way of automation.
UNWANTED = """AimEnabled LensOverlay MediaRouter NetworkTimeServiceQuerying OptimizationHints PreconnectToSearch
InitialWebUI PreloadTopChromeWebUI WebUIOmniboxAimPopup WebUIOmniboxPopup WebUIReloadButton
DestroyProfileOnBrowserClose HttpsUpgrades PaintHolding SpareRendererForSitePerProcess"""
QUIET = [
    f"--disable-features={','.join(UNWANTED.split())}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE = 30_000  # milliseconds
# The browser logs these itself. They are what a refusal or a stopped server looks like, not faults of the page.
EXPECTED = ("status of 4", "ERR_CONNECTION_", "ERR_INCOMPLETE_CHUNKED_ENCODING", "ERR_EMPTY_RESPONSE")


def launch(playwright, home="/nonexistent"):
    environ = {"PATH": REAL_ENV["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
    # The same engine without the browser around it, in which a new window costs half as much.
    shell = shutil.which("chromium-headless-shell", path=REAL_ENV["PATH"])
    return playwright.chromium.launch(executable_path=shell or program("chromium"), args=QUIET, env=environ)


def watch(context, url):
    """A list that grows with each console error, uncaught exception, missing file and request to another host.

    Such a request either breaks the page's policy, which is logged, or fails, since no name resolves.
    """
    faults = []

    def logged(message):
        source = message.location.get("url", "")
        missing = "status of 404" in message.text and source.startswith(f"{url}/static/")
        if message.type == "error" and (missing or not any(each in message.text for each in EXPECTED)):
            faults.append(f"console: {message.text} ({source})")

    def failed(request):
        if not request.url.startswith((f"{url}/", "data:", "blob:")):
            faults.append(f"request to {request.url}")

    context.on("console", logged)
    context.on("weberror", lambda error: faults.append(f"uncaught: {error.error.stack or error.error}"))
    context.on("requestfailed", failed)
    return faults
