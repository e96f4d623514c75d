"""These tests need two programs on PATH: chromium, and SeaweedFS's weed."""

import pytest
from playwright.sync_api import sync_playwright

from tests.results.system.programs import program


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """A tab that fails the test on any error in a script, and on anything that its content policy blocks."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    yield page
    page.close()
    assert problems == []
