import pytest

from support.web import served


@pytest.fixture
def view(daemon):
    with served(daemon.clock) as running:
        yield running
