import os
import re
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from debriefd.config import Config
from debriefd.ingest.syncer import Syncer
from debriefd.store.ledger import Ledger
from support import ROOT
from support.browser import chromium
from support.daemon import PATIENCE, InlinePool, Stepped, eventually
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

CORPUS = Path(os.environ.get("DEBRIEFD_CORPUS") or ROOT.parent / "shared" / "corpus")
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
    for name in ("osascript", "terminal-notifier", "launchctl"):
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


@pytest.fixture(autouse=True)
def workers(request, monkeypatch):
    """Starting them takes most of a command's time, so only the tests of reading have real ones."""
    if request.path.parent.name not in ("ingest", "daemon", "formats"):
        monkeypatch.setitem(Syncer.__init__.__kwdefaults__, "pool", InlinePool)


@pytest.fixture
def daemon(home):
    stepped = Stepped(home)
    yield stepped
    stepped.close()


@pytest.fixture
def config():
    return Config()


@pytest.fixture
def ledger(config):
    with Ledger(config.data_dir) as opened:
        yield opened


# Not for the whole session: Playwright keeps an event loop running, which asyncio tests cannot share.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def dunst():
    """Runs `dunstctl` against a real notification server, whose bus is at `.address`."""
    if not all(map(shutil.which, ("dunst", "xvfb-run", "dbus-run-session"))):
        pytest.skip("needs dunst, xvfb and dbus")
    script = 'dunst >/dev/null 2>&1 & echo "$DBUS_SESSION_BUS_ADDRESS"; read _; kill $!'
    command = ["xvfb-run", "-a", "dbus-run-session", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as desktop:

        def dunstctl(*arguments):
            environment = os.environ | {"DBUS_SESSION_BUS_ADDRESS": dunstctl.address}
            return subprocess.run(
                ["dunstctl", *arguments], env=environment, capture_output=True, timeout=PATIENCE
            )

        dunstctl.address = next(line for line in desktop.stdout if line.startswith("unix:")).strip()
        eventually(lambda: dunstctl("count").returncode == 0)
        yield dunstctl


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        real_client = item.path.parent.name == "clients" or item.path.name.startswith("test_real_")
        kills = re.search("_(sig)?kill", item.originalname)
        if real_client or kills or {"browser", "corpus"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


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


@pytest.fixture
def lifeline(home):
    """A FIFO that reads as ended only when every process that opened it has gone."""
    os.mkfifo(home / "lifeline")
    with open(os.open(home / "lifeline", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        yield reader


@pytest.fixture(autouse=True, scope="session")
def ctrl_c():
    """A shell starts a background job with SIGINT ignored, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
