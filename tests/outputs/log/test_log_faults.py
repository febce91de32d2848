"""The log beside other writers, on a full disk, and under a kill at each step."""

import itertools
import os
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from debriefd.config import Config
from debriefd.config.sections import PathSettings
from debriefd.outputs.log.entries import Cover, parse_log
from debriefd.outputs.log.writer import append_corrections, mark_reported, read_entries
from debriefd.outputs.shared_file import SharedFile
from debriefd.store.ledger import Ledger
from support.reflection import TIME, item, line, write_log

START = f"# Log\n{line('one', session='a')}\n{line('two', session='b')}\nnotes\n".encode()
COVERS = {entry.key: Cover("/r/a.html", TIME, "S-1") for entry in parse_log(START)}
ITEMS = [item(f"not like that, {n}", key=f"k{n}", time=f"2026-07-11T00:00:0{n}.000Z") for n in range(3)]
STEPS = ("open", "write", "pwrite", "fsync", "replace", "unlink", "close")


def work(config):
    with Ledger(config.data_dir) as ledger:
        append_corrections(config, ledger, ITEMS)
        mark_reported(config, ledger, COVERS)


def place(folder):
    folder.mkdir(exist_ok=True)
    (folder / "log.md").write_bytes(START)
    config = Config(paths=PathSettings(data=folder / "data", reflection_log=folder / "log.md"))
    Ledger(config.data_dir).close()
    return config


@pytest.fixture
def clean(tmp_path):
    config = place(tmp_path / "clean")
    work(config)
    data = config.reflection_log.read_bytes()
    assert (data.count(b"status: open"), data.count(b"story: S-1")) == (3, 2)
    return data


def before_step(number, act, patch=setattr):
    """Call `act(name, call, arguments)` just before the system call with this number."""
    steps = itertools.count()

    def watched(name, call):
        def step(*arguments, **options):
            if next(steps) == number:
                act(name, call, arguments)
            return call(*arguments, **options)

        return step

    for name in STEPS:
        patch(os, name, watched(name, getattr(os, name)))


def in_child(act):
    """Run `act` in a process of its own, and give its exit code: negative for a signal."""
    if (pid := os.fork()) == 0:
        code = 1
        try:
            act()
            code = 0
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def die_halfway(name, call, arguments):
    if name.endswith("write"):
        file, data, *offset = arguments
        call(file, data[: len(data) // 2], *offset)
    os.kill(os.getpid(), signal.SIGKILL)


def killed_at(step, config):
    code = in_child(lambda: (before_step(step, die_halfway), work(config)))
    assert code in (0, -signal.SIGKILL)
    return code != 0


def test_a_kill_at_any_step_doubles_and_tears_nothing(tmp_path, clean):
    for step in itertools.count():
        config = place(tmp_path / str(step))
        if not killed_at(step, config):
            break
        work(config)
        assert config.reflection_log.read_bytes() == clean, step
    assert step > 20


def test_a_line_appended_after_a_kill_survives_the_recovery(tmp_path):
    for step in itertools.count():
        config = place(tmp_path / str(step))
        if not killed_at(step, config):
            break
        with config.reflection_log.open("ab") as file:
            file.write(b"\ntheirs\n")
        work(config)
        lines = config.reflection_log.read_bytes().split(b"\n")
        assert (lines.count(b"theirs"), lines.count(b"notes")) == (1, 1), step
        assert sum(each.endswith(b"story: S-1") for each in lines) == 2, step
        assert [sum(f"not like that, {n}".encode() in each for each in lines) for n in range(3)] == [1] * 3


def test_a_line_appended_at_any_step_of_a_status_change_is_kept(tmp_path, monkeypatch):
    expected = None
    for step in (-1, *range(200)):
        config = place(tmp_path / str(step))
        with config.reflection_log.open("ab", buffering=0) as theirs, Ledger(config.data_dir) as ledger:
            with monkeypatch.context() as patch:
                before_step(step, lambda *_, file=theirs: file.write(b"meanwhile\n"), patch.setattr)
                mark_reported(config, ledger, COVERS)
            appended = theirs.tell() > len(START)
            theirs.write(b"through a descriptor opened before\n")
        data = config.reflection_log.read_bytes()
        if step >= 0 and not appended:
            break
        expected = expected or data.replace(b"through", b"meanwhile\nthrough")
        assert data == expected or step < 0, step
    assert step > 10


def test_no_line_of_a_busy_writer_is_lost(config, ledger):
    log = write_log(*(line(f"entry {n}") for n in range(30)))
    script = "import sys\nfor n in range(4000):\n with open(sys.argv[1], 'a') as f: f.write(f'{n}\\n')"
    with subprocess.Popen([sys.executable, "-c", script, log]) as writer:
        while not log.read_bytes().endswith((b"1\n", b"9\n")):
            assert writer.poll() in (None, 0)
        for entry in read_entries(config, ledger):
            mark_reported(config, ledger, {entry.key: Cover("r.html", TIME)})
    lines = log.read_text().split("\n")
    assert all("status: reported" in each for each in lines[:30])
    assert lines[30:] == [*map(str, range(4000)), ""]


@pytest.mark.parametrize("by_renaming", [False, True])
def test_an_editor_that_saves_during_a_change_keeps_its_edit(tmp_path, by_renaming):
    path = tmp_path / "log.md"
    path.write_bytes(b"first\nopen\n")

    def change(data):
        if b"first" in data:
            saved = tmp_path / "saved" if by_renaming else path
            saved.write_bytes(b"edited\nopen\n")
            saved.replace(path)
        return data.replace(b"open", b"reported")

    assert SharedFile(path, tmp_path / "redo").edit(change)
    assert path.read_bytes() == b"edited\nreported\n"


@contextmanager
def files_no_larger_than(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("room", [0, 10, 150])
def test_a_full_disk_loses_nothing(tmp_path, clean, room):
    config = place(tmp_path / "full")
    with Ledger(config.data_dir) as ledger:
        for act, given in ((append_corrections, ITEMS), (mark_reported, COVERS)):
            before = config.reflection_log.read_bytes()
            with (
                pytest.raises(OSError, match=r"No space|too large"),
                files_no_larger_than(len(before) + room),
            ):
                act(config, ledger, given)
            assert config.reflection_log.read_bytes() == before
            act(config, ledger, given)
    assert config.reflection_log.read_bytes() == clean


def test_a_read_only_folder_loses_nothing():
    def as_a_user():
        if os.geteuid() == 0:
            os.setuid(65534)
        with tempfile.TemporaryDirectory(dir="/tmp") as name:
            folder = Path(name, "reflection")
            folder.mkdir(0o500)
            config = Config(paths=PathSettings(data=Path(name, "data"), reflection_log=folder / "log.md"))
            with pytest.raises(PermissionError, match=r"log\.md"):
                work(config)
            folder.chmod(0o700)
            work(config)
            assert len(parse_log(config.reflection_log.read_bytes())) == 3

    assert in_child(as_a_user) == 0
