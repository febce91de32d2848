import pytest

from support.browser import chromium


# Not for the whole session: Playwright keeps an event loop running, which asyncio tests cannot share.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running
