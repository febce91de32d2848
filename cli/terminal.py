"""Printing that the commands share."""

import sys
from pathlib import Path

import click
import orjson

from debriefd.outputs.files import write_whole


def print_markdown(text: str) -> None:
    """Rendered on a terminal, and as it is anywhere else."""
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console(emoji=False).print(Markdown(text, hyperlinks=False))
    else:
        click.echo(text, nl=False)


def json_text(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def write_output(path: Path, data: bytes) -> None:
    """Write the file that `-o` names, which may be a device or a pipe, and say where it is."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)
    else:
        write_whole(path, data)
        click.echo(path.absolute())
