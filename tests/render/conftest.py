import shutil
from pathlib import Path

import pytest

SCREENS = {"desktop": {"width": 1440, "height": 900}, "phone": {"width": 390, "height": 700}}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("it needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def visit(browser):
    """Opens a file with no network. The test fails if the page raises, opens a dialog or loads anything."""
    trouble, contexts = [], []

    def open_page(path, screen="desktop", address="", **options):
        contexts.append(browser.new_context(offline=True, viewport=SCREENS[screen], **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
        page.goto(Path(path).resolve().as_uri() + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []
