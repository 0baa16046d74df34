"""Headless Chromium, which talks to nothing but what a test opens."""

import shutil
from contextlib import contextmanager

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
)


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra")
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        pytest.skip(f"needs a browser: none of {', '.join(_NAMES)} is on PATH")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=list(_QUIET))
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, origin, width=1440, **options):
    """Fails on a script's error, a dialog, a breach of the page's policy, or a request beyond `origin`."""
    page = browser.new_page(viewport={"width": width, "height": 900}, reduced_motion="reduce", **options)
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
    # The browser also logs each refused request, which tests make on purpose.
    page.on(
        "console", lambda line: line.text.startswith("Failed to load resource") or faults.append(line.text)
    )
    try:
        yield page
    finally:
        page.close()
    assert not faults
