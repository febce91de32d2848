import pytest

from debriefd.sources.claude.source import ClaudeSource
from support.streams import read_all


@pytest.fixture
def read(home):
    return lambda transcript, **options: read_all(ClaudeSource(), transcript.write(home), **options)
