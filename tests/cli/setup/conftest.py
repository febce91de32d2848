import os
import shutil
import sys

import pytest

from support.programs import script


@pytest.fixture(autouse=True)
def programs(home, monkeypatch):
    """The PATH holds no agent, and only stand-ins for the service managers. Gives a way to add one."""
    folder = home / "bin"

    def add(name, text="exit 0"):
        """Gives the calls that it has had."""
        calls = home / f"{name}.calls"
        calls.touch()
        script(folder / name, f'printf "%s\\n" "$1 $2" >> {calls}\n{text}')
        return lambda: calls.read_text().splitlines()

    add("systemctl", "exit 1")
    add("launchctl", "exit 1")
    for name in ("git", "sleep"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", os.fspath(folder))
    return add


@pytest.fixture
def manager(programs):
    if sys.platform == "darwin":
        pytest.skip("systemd is not this machine's manager")
    return programs("systemctl")
