import pytest

from support.codex import read


@pytest.fixture
def events(tmp_path):
    """Writes a rollout and reads it. Nothing in it may be skipped or unknown."""

    def write_and_read(rollout, **options):
        follower = read(rollout.write(tmp_path), **options)
        assert (follower.tally.skipped, follower.tally.unknown) == ({}, {})
        return follower

    return write_and_read
