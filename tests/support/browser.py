"""Opens a built site in a real browser, from a file."""

import os

import pytest


@pytest.fixture(scope="module")
def browser():
    # Every test of the reports loads this file, and few need a browser.
    from playwright.sync_api import Error, sync_playwright

    from tools.screenshot import launch_chromium

    with sync_playwright() as playwright:
        try:
            chromium = launch_chromium(playwright)
        except Error as error:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"no Chromium; install it, or run `playwright install chromium`: {error.message[:200]}")
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, sample):
    """Opens a view. Afterwards, there must have been no script error, alert or outside request."""
    trouble, pages = [], []

    def open_view(fragment="", folder=sample, **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: trouble.append(error.message))
        page.on("dialog", lambda dialog: (trouble.append("an alert"), dialog.dismiss()))
        page.on(
            "request",
            lambda sent: sent.url.startswith((folder.as_uri(), "data:")) or trouble.append(sent.url),
        )
        page.goto(f"{(folder / 'index.html').as_uri()}#{fragment}")
        if options.get("java_script_enabled", True):
            page.wait_for_selector("#views a")
        return page

    yield open_view
    for page in pages:
        page.close()
    assert trouble == []
