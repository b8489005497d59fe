"""A browser for the tests of the page."""

import shutil

import pytest
from pages import html_of


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs chromium")
    with api.sync_playwright() as playwright:
        try:
            started = playwright.chromium.launch(executable_path=program, timeout=60_000)
        except api.Error as error:  # as Ubuntu's does where snaps cannot run
            pytest.skip(f"{program} does not start: {error.message.splitlines()[0]}")
        yield started
        started.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report as a file. No page may log an error, or ask for anything more."""
    pages, problems = [], []

    def open_page(*arguments, **options):
        path = tmp_path / f"report{len(pages)}.html"
        path.write_text(html_of(*arguments))
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
