"""Opens our pages in a real Chromium."""

import shutil
from contextlib import contextmanager

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@contextmanager
def chromium():
    playwright = pytest.importorskip(
        "playwright.sync_api", reason="browser tests need the playwright package"
    )
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        pytest.skip("browser tests need Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=list(FLAGS))
        yield browser
        browser.close()


@contextmanager
def visit(browser, path, *, width=1200, dark=False, **options):
    """The open page. Its `requests` are all but that for the file itself; none is let through."""
    scheme = "dark" if dark else "light"
    with browser.new_context(
        viewport={"width": width, "height": 900}, color_scheme=scheme, **options
    ) as context:
        page = context.new_page()
        page.requests, page.complaints = [], []
        address = path.as_uri()
        context.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.on("request", lambda request: request.url == address or page.requests.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto(address)
        yield page


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def overflow(page):
    """By how many pixels the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
