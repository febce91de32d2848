import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.programs import script

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

CORPUS = Path(os.environ.get("DEBRIEFD_CORPUS") or Path(__file__).parents[2] / "shared" / "corpus")
OUTSIDE = (
    "CLAUDE",
    "CODEX_",
    "COPILOT_",
    "OPENCODE_",
    "PI_",
    "XDG_",
    "DEBRIEFD_",
    "DBUS_",
    "NOTIFY_SOCKET",
    "WATCHDOG_",
    "JOURNAL_",
)


@pytest.fixture(scope="session", autouse=True)
def no_desktop(tmp_path_factory):
    """On a Mac these need no variable to reach the user, so they fail, in the processes of tests too."""
    folder = tmp_path_factory.mktemp("programs")
    for name in ("osascript", "launchctl"):
        script(folder / name, "exit 1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty HOME, and no way to the user's own agents, config or desktop."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in list(os.environ):
        if name.startswith(OUTSIDE):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def corpus():
    """The folder of real transcripts and labelled messages, which is not part of the repository."""
    if not (CORPUS / "home.tar.xz").exists():
        pytest.skip("the corpus of real transcripts is absent; set DEBRIEFD_CORPUS to its folder")
    return CORPUS


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def corpus_home(corpus, tmp_path_factory):
    """A home folder of real sessions. Tests share it, so they only read it."""
    return unpack(corpus / "home.tar.xz", tmp_path_factory.mktemp("corpus")) / "home"


@pytest.fixture(scope="session")
def client_samples(corpus, tmp_path_factory):
    """What the real clients wrote for a scripted session. Tests share it, so they only read it."""
    return unpack(corpus / "clients.tar.xz", tmp_path_factory.mktemp("samples")) / "clients"
