"""Parameter types and output that the commands share."""

import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path

import click
import orjson

from debriefd.config import Config, load_config
from debriefd.config.destinations import check_destination
from debriefd.core.errors import Problem, escape_controls, reason, without_controls
from debriefd.core.files import open_descriptor, write_whole
from debriefd.core.options import parse_duration

FILE = click.Path(dir_okay=False, path_type=Path)
_QUIET = 1.0
"""Seconds of silence after which a line is written, where there can be no bar."""
_WIDEST = 100


def duration(ctx: click.Context, parameter: click.Parameter, value: str | None) -> timedelta | None:
    try:
        return None if value is None else parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


length_option = partial(click.option, callback=duration)


def destination(ctx: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """A file that the command will append to."""
    if path is None or ctx.resilient_parsing:
        return path

    from debriefd.core.logs import older_copy

    try:
        config = load_config()
    except Problem:  # The command says so itself, once its log is open.
        config = Config()
    check_destination(config, path, parameter.opts[0])
    if parameter.name == "log_file":
        check_destination(config, older_copy(path), parameter.opts[0])
    return path


def on_a_terminal(*, stdout: bool = True) -> bool:
    """Whether a person can be asked. What they are asked about must not go to a pager or a file."""
    streams = (sys.stdin, sys.stderr, *[sys.stdout] * stdout)
    return all(each is not None and each.isatty() for each in streams)


def print_markdown(text: str) -> None:
    """Rendered on a terminal, and anywhere else in UTF-8, as a file has it."""
    text = without_controls(text)
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console(emoji=False).print(Markdown(text, hyperlinks=False))
    else:
        click.echo(text.encode(errors="replace"), nl=False)


def json_text(value: object) -> str:
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return escape_controls(orjson.dumps(value, option=options)).decode()


def write_output(config: Config, path: Path, data: bytes, option: str = "-o") -> bool:
    """Write to a path that the user named. False if it is a stream, which is added to and not replaced."""
    check_destination(config, path, option)
    if (descriptor := open_descriptor(path)) is not None:
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(data)
    elif path.exists() and not path.is_file():
        path.write_bytes(data)
    else:
        write_whole(path, data)
        return True
    return False


class Screen:
    """For a long command, which must never look hung. What it says goes to stdout, and progress to stderr."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        self.has_failed, self._spoke = False, time.monotonic()
        doing, count = map(TextColumn, ("{task.description}", "{task.fields[count]}"))
        columns = (SpinnerColumn(), doing, BarColumn(24), count, TimeElapsedColumn())
        console = Console(stderr=True)
        self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._bar.disable, self._bar.live.refresh_per_second = not console.is_interactive, 5
        self._bar.add_task("", total=None, count="")
        [self._task] = self._bar.tasks

    def say(self, text: str = "", *, lead: str = "", bold: bool = False, err: bool = False) -> None:
        """One paragraph. On a terminal it is wrapped, with its lines set in by the width of `lead`."""
        text = lead + without_controls(text)
        if (sys.stderr if err else sys.stdout).isatty():
            width = min(shutil.get_terminal_size().columns - 1, _WIDEST)
            wrapper = textwrap.TextWrapper(max(width, 20), subsequent_indent=" " * len(lead))
            wrapper.break_long_words = wrapper.break_on_hyphens = False  # Paths get copied.
            text = wrapper.fill(text)
        if is_drawn := self._bar.live.is_started:
            self._bar.stop()
        click.secho(text, bold=bold or None, err=err)
        self._spoke = time.monotonic()
        if is_drawn:
            self._bar.start()

    def warn(self, text: str) -> None:
        self.say(f"Warning: {text}", err=True)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A part of the work whose failure is told, and holds up no other."""
        try:
            yield
        except (Problem, OSError) as error:
            self.has_failed = True
            self.say(f"Error: {reason(error)}", err=True)

    def step(self, doing: str, done: int = 0, total: int = 0) -> None:
        """Call it within `working`."""
        self._task.total, self._task.finished_time = total or None, None  # `update` can undo neither.
        count = f"{done:,} of {total:,}" if total else ""
        # A full bar would stop the spinner and the clock, though the work goes on.
        self._bar.update(self._task.id, description=doing, completed=min(done, total - 0.01), count=count)

    @contextmanager
    def working(self, doing: str) -> Iterator[None]:
        """Shows signs of life from a thread, so also while this one is held up."""
        self._task.start_time, ended = self._bar.get_time(), threading.Event()
        self.step(doing)
        (logging := threading.Thread(target=self._log, args=[ended], daemon=True)).start()
        try:
            with self._bar if not self._bar.disable else nullcontext():
                yield
        finally:
            ended.set()
            logging.join()

    def _log(self, ended: threading.Event) -> None:
        while self._bar.disable and not ended.wait(max(0.01, self._spoke + _QUIET - time.monotonic())):
            if (now := time.monotonic()) - self._spoke >= _QUIET:
                self._spoke = now
                state = ": ".join(filter(None, (self._task.description, self._task.fields["count"])))
                click.echo(f"{state} ({self._task.elapsed:.0f} s)", err=True)
