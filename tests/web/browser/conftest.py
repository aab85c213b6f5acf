"""A real Chromium. `make test-browser` runs these tests, and no other target collects them."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.support.web import served

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def address(app):
    """Under a prefix, which only relative links survive."""
    with served(Starlette(routes=[Mount("/memory", app)])) as origin:
        yield f"{origin}/memory/"


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium, or set CHROMIUM to the path of a browser that is built on it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, address):
    """A test fails if a script does, if the page breaks its security policy, or if it asks another server."""
    with browser.new_context(locale="en-GB") as context:
        opened, faults = context.new_page(), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        opened.on("request", lambda request: address in request.url or faults.append(request.url))
        yield opened
    assert faults == []


@pytest.fixture
def visit(page, address, tenant):
    def go(view, scope="alice", **rights):
        page.goto(f"{address}#token={tenant.tokens().create(**rights).secret}&scope={scope}&view={view}")

    return go
