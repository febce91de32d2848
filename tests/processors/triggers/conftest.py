import pytest

from debriefd.config import load_config
from debriefd.ingest.loading import load_session
from support.claude import Transcript


@pytest.fixture
def talk():
    """A session in which the agent has already acted."""
    return Transcript().user("Set up the project").say("I'll install the dependencies with pip.")


@pytest.fixture
def corrections(home):
    def of(transcript, **options):
        return load_session(transcript.write(home), load_config(), **options).conclusions.corrections

    return of
