"""The files that a session is written up in, wherever `paths.reports` has pointed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from debriefd.config import Config
from debriefd.core.files import file_name, write_whole
from debriefd.sources.registry import AGENTS

_HEADING = b"## Session Report"


def report_paths(config: Config, agent: str, session: str) -> tuple[Path, Path]:
    """Where a session's report and its timeline are written."""
    folder, name = config.reports_dir / agent, file_name(session)
    return folder / f"{name}.md", folder / f"{name}.timeline.json"


def note_reports_folder(config: Config) -> None:
    """Call before writing there, so that the files are still found once the setting has changed."""
    noted = _noted(config)
    if config.paths.reports and config.paths.reports not in noted:
        write_whole(_notes_file(config), b"\0".join(map(os.fsencode, [*noted, config.paths.reports])))


def _notes_file(config: Config) -> Path:
    return config.data_dir / "report-folders"


def _noted(config: Config) -> list[Path]:
    try:
        return [Path(os.fsdecode(name)) for name in _notes_file(config).read_bytes().split(b"\0") if name]
    except FileNotFoundError:
        return []


class SessionFiles:
    """Every file named `AGENT/ID.*` in a folder of ours, as of when this was made."""

    def __init__(self, config: Config) -> None:
        self._files: dict[tuple[str, str], list[Path]] = {}
        self.unreadable: list[Path] = []
        usual = (config.data_dir / "reports", config.data_dir / "notes")
        folders = (config.reports_dir, *usual, *_noted(config))
        for folder in dict.fromkeys(map(os.path.realpath, folders)):
            for agent in AGENTS:
                self._list(Path(folder, agent))

    def _list(self, folder: Path) -> None:
        try:
            for file in filter(Path.is_file, folder.iterdir()):
                # A draft that a crash left behind begins with a dot.
                name = file.name.removeprefix(".").partition(".")[0]
                self._files.setdefault((folder.name, name), []).append(file)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError:
            self.unreadable.append(folder)

    def take(self, agent: str, session: str) -> list[Path]:
        """A session's files, which are then no longer among the `rest`."""
        return self._files.pop((agent, file_name(session)), [])

    def rest(self) -> dict[tuple[str, str], list[Path]]:
        """By agent and file name. The folder may be shared, so only what is plainly a write-up counts."""
        return {name: files for name, files in self._files.items() if any(map(_is_write_up, files))}


def _is_write_up(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return path.name.endswith(".timeline.json") or file.read(len(_HEADING)) == _HEADING
    return False


def remove_files(files: Iterable[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
