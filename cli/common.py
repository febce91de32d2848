"""Parameter types and printing that the commands share."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click
import orjson

from debriefd.core.errors import escape_controls, without_controls
from debriefd.core.files import open_descriptor, write_whole

if TYPE_CHECKING:
    from debriefd.config import Config


def duration(ctx: click.Context, parameter: click.Parameter, value: str | None) -> timedelta | None:
    from debriefd.core.options import parse_duration

    try:
        return None if value is None else parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def destination(ctx: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """A file that the command will append to."""
    if path is None or ctx.resilient_parsing:
        return path

    from debriefd.config import Config, load_config
    from debriefd.config.destinations import check_destination
    from debriefd.core.errors import Problem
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


def write_output(config: "Config", path: Path, data: bytes, option: str = "-o") -> bool:
    """Write to a path that the user named. False if it is a stream, which is added to and not replaced."""
    from debriefd.config.destinations import check_destination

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
