import time

import pytest

from debriefd.sources.opencode.source import OpenCodeSource
from support.opencode import STORES, V1, V2


@pytest.fixture
def source():
    return OpenCodeSource()


@pytest.fixture
def later():
    """A source for which every write lies a minute back, so that it trusts its caches."""
    return OpenCodeSource(lambda: time.time() + 60)


@pytest.fixture
def make(tmp_path):
    """Makes stores, by default in one data folder, and closes them afterwards."""
    made = []

    def make(kind, folder="data #1?", **options):
        made.append(kind(tmp_path / folder, **options))
        return made[-1]

    yield make
    for store in made:
        store.close()


@pytest.fixture(params=STORES)
def store(request, make):
    return make(request.param)


@pytest.fixture(params=[V1, V2])
def database(request, make):
    return make(request.param)
