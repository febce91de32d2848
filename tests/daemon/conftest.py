import pytest

from support.daemon import Stepped


@pytest.fixture
def daemon(home):
    stepped = Stepped(home)
    yield stepped
    stepped.close()
