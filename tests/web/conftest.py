import pytest

from support.browser import chromium
from support.daemon import Stepped
from support.web import served


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def daemon(home):
    stepped = Stepped(home)
    yield stepped
    stepped.close()


@pytest.fixture
def view(daemon):
    with served(daemon.clock) as running:
        yield running
