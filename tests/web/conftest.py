"""A real server and a real Chromium.

Playwright's blocking API holds this thread's event loop for as long as it runs, and async tests elsewhere need one.
So the browser lasts for one module.
"""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.rig import serving
from tests.web.browsing import PATIENCE, launch, watch

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with sync_playwright() as playwright:
        chromium = launch(playwright, tmp_path_factory.mktemp("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def server(model, workspace):
    with serving() as running:
        yield running


@pytest.fixture
def new_page(browser, server):
    """Opens a page in a browser profile of its own, signed in as `user` unless that is None."""
    contexts, faults = [], []

    def open_page(user="owner", **options):
        context = browser.new_context(base_url=server.url, reduced_motion="reduce", **options)
        context.set_default_timeout(PATIENCE)
        contexts.append(context)
        faults.append(watch(context, server.url))
        if user:
            answer = context.request.post(
                "/api/session", data={"token": server.token(user)}, headers={"Origin": server.url}
            )
            assert answer.ok, answer.text()
        return context.new_page()

    yield open_page
    found = [fault for each in faults for fault in each]
    for context in contexts:
        context.close()
    assert not found, "\n".join(found)


@pytest.fixture
def page(new_page):
    return new_page()
