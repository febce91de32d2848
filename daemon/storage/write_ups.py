"""The files that a session is written up in."""

from contextlib import suppress
from pathlib import Path

from debriefd.daemon.config import Config
from debriefd.outputs.files import file_name


def report_paths(config: Config, agent: str, session: str) -> tuple[Path, Path]:
    """Where a session's report and its timeline are written."""
    folder, name = config.reports_dir / agent, file_name(session)
    return folder / f"{name}.md", folder / f"{name}.timeline.json"


def remove_files(config: Config, agent: str, session: str) -> None:
    for path in report_paths(config, agent, session):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
