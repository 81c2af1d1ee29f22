import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from affectune.ui import sensors
from affectune.ui.page import state
from helpers.rigs import CHROMIUM_FLAGS

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)


@pytest.fixture
def patient(monkeypatch):
    """Rows do not grow old, however loaded the machine is."""
    for module in (sensors, state):
        monkeypatch.setattr(module, "STALE_SECONDS", 600)


@pytest.fixture
def tab(browser):
    """A small phone. No script may fail, and nothing may come from another host."""
    with browser.new_context(viewport={"width": 320, "height": 568}, has_touch=True) as context:
        context.set_default_timeout(60_000)
        errors, hosts = [], set()
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        tab = context.new_page()
        yield tab
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not errors
    assert len(hosts) == 1
