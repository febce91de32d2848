import pytest

from debriefd.daemon.config import Config
from debriefd.daemon.storage.ledger import Ledger


@pytest.fixture
def config():
    return Config()


@pytest.fixture
def ledger(config):
    with Ledger(config.data_dir) as opened:
        yield opened
