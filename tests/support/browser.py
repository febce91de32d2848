"""Opens our pages in a real Chromium."""

import shutil
from contextlib import contextmanager

import pytest

MARKUP = """" data-x='1'><img src=x.png onerror=alert(1)></title><script>x</script><i>&amp;"""
NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


def executable():
    return next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def chromium():
    playwright = pytest.importorskip(
        "playwright.sync_api", reason="browser tests need the playwright package"
    )
    if not (program := executable()):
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


def assert_inert(page):
    """Nothing in `MARKUP` became an element or an attribute, and nothing was asked for or blocked."""
    assert page.locator("img, script, i, [onerror], [data-x]").count() == 0
    assert (page.requests, page.complaints) == ([], [])
    assert page.evaluate(
        "[...document.querySelectorAll('[href]')].every(a => a.getAttribute('href')[0] == '#')"
    )


_CONTRAST = """() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = colour => parts(colour).slice(0, 3).map(v => ((v / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return parts(colour)[3] === 0 ? behind(node.parentElement) : light(colour);
  };
  const ratios = [...document.querySelectorAll('main *')]
    .filter(node => [...node.childNodes].some(child => child.nodeType == 3 && child.data.trim()))
    .map(node => light(getComputedStyle(node)[node.tagName == 'text' ? 'fill' : 'color']) / behind(node));
  return [behind(document.body) < 0.3, Math.min(...ratios.map(r => Math.max(r, 1 / r)))];
}"""


def contrast(page):
    """Whether the page is dark, and the least contrast ratio of any text with what is behind it."""
    return page.evaluate(_CONTRAST)
