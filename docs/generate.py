"""Writes the command, config and rule references from the code. With --check, fails if they have drifted."""

import json
import sys
from collections.abc import Iterator
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from debriefd.cli.group import debriefd
from debriefd.cli.report import explain
from debriefd.config import SECTIONS
from debriefd.core.options import show_duration
from debriefd.outputs.phrasing import table
from debriefd.processors.rules import RULES

MARK = "<!-- The rest of this page is written by `make docs`. -->\n"


def commands(command: click.Command = debriefd, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, command.name, terminal_width=100)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name) or command, context)


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(show_duration(value) if isinstance(value, timedelta) else value, ensure_ascii=False)


def keys(section: type[Any]) -> Iterator[tuple[str, str, str]]:
    for item in fields(section):
        default = getattr(section(), item.name)
        yield f"`{item.name}`", "" if default is None else f"`{toml(default)}`", item.metadata["meaning"]


def configuration() -> Iterator[str]:
    heading = ("Key", "Default", "Meaning")
    for name, section in SECTIONS.items():
        yield f"## [{name}]\n\n{table(heading, keys(section))}\n"
    rows = [(id, *row) for id, rule in RULES.items() for row in keys(rule.Options) if row[0] != "`enabled`"]
    yield f"## [rules.ID]\n\nEvery rule also has `enabled = true`.\n\n{table(('Rule', *heading), rows)}\n"


def main() -> int:
    pages = {"commands.md": commands(), "configuration.md": configuration(), "rules.md": map(explain, RULES)}
    for name, parts in pages.items():
        path = Path(__file__).with_name(name)
        old = path.read_text(encoding="utf-8")
        new = "\n".join([old.partition(MARK)[0] + MARK, *parts])
        if "--check" not in sys.argv:
            path.write_text(new, encoding="utf-8")
        elif new != old:
            print(f"docs/{name} has drifted from the code: run `make docs`", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
