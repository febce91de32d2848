"""The output of a long command that must never look hung, on a terminal or in a log."""

import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from debriefd.core.errors import without_controls

_QUIET = 1.0
"""Seconds of silence after which a line is written, where there can be no bar."""
_WIDEST = 100


class Screen:
    """What it says goes to stdout, and progress to stderr."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._bar: Progress | None = None
        self._doing = self._count = ""
        self._spoke = time.monotonic()

    def say(self, text: str = "", *, lead: str = "", bold: bool = False, err: bool = False) -> None:
        """One paragraph. On a terminal it is wrapped, with its lines set in by the width of `lead`."""
        text = lead + without_controls(text)
        if (sys.stderr if err else sys.stdout).isatty():
            width = min(shutil.get_terminal_size().columns - 1, _WIDEST)
            wrapper = textwrap.TextWrapper(max(width, 20), subsequent_indent=" " * len(lead))
            wrapper.break_long_words = wrapper.break_on_hyphens = False  # Paths get copied.
            text = wrapper.fill(text)
        if self._bar:
            self._bar.stop()
        click.secho(text, bold=bold or None, err=err)
        self._spoke = time.monotonic()
        if self._bar:
            self._bar.start()

    def warn(self, text: str) -> None:
        self.say(f"Warning: {text}", err=True)

    def step(self, doing: str, done: int = 0, total: int = 0) -> None:
        """Call it within `working`."""
        self._doing, self._count = doing, f"{done:,} of {total:,}" if total else ""
        if self._bar:
            task = self._bar.tasks[0]
            task.total, task.finished_time = total or None, None  # `update` can undo neither.
            # A full bar would stop the spinner and the clock, though the work goes on.
            self._bar.update(task.id, description=doing, completed=min(done, total - 0.01), count=self._count)

    @contextmanager
    def working(self, doing: str) -> Iterator[None]:
        """Shows signs of life from a thread, so also while this one is held up."""
        with self._drawing() if self._console.is_interactive else self._logging():
            self.step(doing)
            yield

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        columns = (
            *(SpinnerColumn(), TextColumn("{task.description}"), BarColumn(24)),
            *(TextColumn("{task.fields[count]}"), TimeElapsedColumn()),
        )
        self._bar = Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False, refresh_per_second=5
        )
        self._bar.add_task("", total=None, count="")
        try:
            with self._bar:
                yield
        finally:
            self._bar = None

    @contextmanager
    def _logging(self) -> Iterator[None]:
        ended, began = threading.Event(), time.monotonic()

        def beat() -> None:
            while not ended.wait(max(0.01, self._spoke + _QUIET - time.monotonic())):
                if (now := time.monotonic()) - self._spoke >= _QUIET:
                    self._spoke = now
                    state = ": ".join(filter(None, (self._doing, self._count)))
                    click.echo(f"{state} ({now - began:.0f} s)", err=True)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
