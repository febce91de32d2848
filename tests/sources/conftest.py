import pytest

from debriefd.sources.registry import AGENTS


@pytest.fixture(params=AGENTS)
def agent(request):
    return request.param
