"""Parses a large error index in a process of its own, which leaves what it learns in the ledger."""

import subprocess
import sys
from pathlib import Path

from debriefd.core.errors import Problem, reason
from debriefd.core.files import Busy


class IndexParser:
    def __init__(self, index: Path, data_dir: Path) -> None:
        self._index, self._data_dir = index, data_dir
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(self._index), str(self._data_dir)]
        null = subprocess.DEVNULL
        self._process = subprocess.Popen(command, stdin=null, stdout=subprocess.PIPE, stderr=null)

    def check(self) -> None:
        """Raise `Busy` while a parse runs, and `Problem`, once, if it failed."""
        if (process := self._process) is None:
            return
        if process.poll() is None:
            raise Busy
        self._process = None
        said = process.communicate()[0].decode(errors="replace")
        if process.returncode:
            raise Problem(said or f"{self._index}: its parser ended with status {process.returncode}")


def _main(index: str, data_dir: str) -> None:
    from debriefd.outputs.index.writer import note_contents
    from debriefd.store.ledger import Ledger

    try:
        with Ledger(Path(data_dir)) as ledger:
            note_contents(Path(index), ledger)
    except (Problem, OSError) as error:
        sys.stdout.buffer.write(reason(error).encode(errors="replace"))
        sys.exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
