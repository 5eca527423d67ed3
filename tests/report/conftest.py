import shutil
from pathlib import Path

import pytest

from tests.cli.conftest import blobs, covey, places, tiny_batches  # noqa: F401
from tests.conftest import _missing


@pytest.fixture(scope="module")
def chromium():
    found = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not found:
        _missing("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so not even a request that a test failed to intercept can leave.
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=found, args=flags)


@pytest.fixture
def browse(chromium):
    """Opens a file. At the end, its page must have logged no error and asked for nothing."""
    pages, faults = [], []

    def open_page(path, width=1200, motion="reduce", ready=True):
        page = chromium.new_page(viewport={"width": width, "height": 750}, reduced_motion=motion)
        pages.append(page)
        address = Path(path).resolve().as_uri()
        page.route(lambda url: url != address, lambda r: (faults.append(r.request.url), r.abort()))
        page.on(
            "console", lambda note: note.type in ("error", "warning") and faults.append(note.text)
        )
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        if ready:
            page.wait_for_selector("#map canvas")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
