"""Printing that the commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
import orjson

from debriefd.outputs.controls import escape_controls, without_controls
from debriefd.outputs.files import open_descriptor, write_whole

if TYPE_CHECKING:
    from debriefd.daemon.config import Config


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
    from debriefd.daemon.config.destinations import check_destination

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
