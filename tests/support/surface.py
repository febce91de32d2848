"""What a release promises: its commands, flags, config keys and JSON fields.

`formats/capture.py` runs this with the release's own code, so it uses only what every release has.
"""

import json
import time
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import get_args

import click

from debriefd.cli.group import debriefd
from debriefd.config import SECTIONS
from debriefd.processors.rules import RULES
from debriefd.sources.registry import AGENTS
from support.claude import Transcript
from support.cli import run
from support.daemon import stuck

ALIVE = "~/.claude/projects/-srv-shop/alive.jsonl"
JSON_COMMANDS = [
    "status --json",
    "report --session kept --json",
    "timeline --session kept",
    "timeline --session alive --full",
    "sessions --ide claude --min-bytes 0 --all --cwd /srv/shop --index ~/other.yaml --json",
    "analyze --ide claude --min-bytes 0 --all --cwd /srv/shop --sample 9 --seed 1 --no-index --json",
    f"analyze {ALIVE} --index ~/other.yaml --json",
    f"triggers {ALIVE} --json",
    "reflect --no-input --json",
    "summary --since all --json",
    "list --since all --json",
    "search cart --json",
]
OTHER_COMMANDS = [
    "--version",
    "--config ~/.config/debriefd/config.toml status",
    "report --list --all-projects",
    "report --session kept --verbose --save",
    "report --session kept --html -o ~/page.html",
    "report --session alive --output ~/report.md",
    "timeline --schema -o ~/schema.json",
    "timeline --session alive --output ~/timeline.json",
    "rules D-STUCK-01",
    "mute 1h",
    "completion zsh",
    "service install --print --platform systemd",
    "service install --print --platform launchd",
    "export ~/exports --machine desk --text",
    "hooks status",
    "guard list",
]


def run_line(line):
    return run(*line.replace("~", str(Path.home())).split())


def command_line(command=debriefd, words="debriefd"):
    """Each command, each flag with whether it takes a value, and each choice."""
    yield words
    for parameter in command.params:
        is_option = isinstance(parameter, click.Option)
        for name in parameter.opts if is_option else ["ARGUMENT"]:
            yield f"{words} {name}" + " VALUE" * (is_option and not parameter.is_flag)
            yield from (f"{words} {name} {choice}" for choice in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_line(command.get_command(None, name), f"{words} {name}")


def full_config():
    """TOML that sets every key, to its default where it has one."""
    lines = ["[roots]", *(f'{agent} = ["~/{agent}"]' for agent in AGENTS)]
    for name, section in (SECTIONS | {f"rules.{id}": rule.Options for id, rule in RULES.items()}).items():
        lines.append(f"[{name}]")
        for key in fields(section):
            value = getattr(section(), key.name)
            if value is None:
                kind = get_args(key.type)[0]
                value = f"~/{key.name}" if kind is Path else kind()
            lines.append(f"{key.name} = {_toml(value)}")
    return "\n".join(lines) + "\n"


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(item)}' for key, item in value.items()) + "}"
    if isinstance(value, timedelta):
        value = f"{value.days}d" if value.days else f"{value.seconds}s"
    return json.dumps(value, ensure_ascii=False)


def json_fields():
    """The path and type of every field that the commands print in this home. It leaves the home changed."""
    stuck(Transcript("fresh", start=time.time() - 10).user("Fix the build")).write(Path.home())
    alert = run_line("run --once --since all --idle-after 10m --json").stdout.splitlines()[0]
    printed = {"run": alert} | {
        line.split()[0] + f"#{n}": run_line(line).stdout for n, line in enumerate(JSON_COMMANDS)
    }
    return {
        field for name, text in printed.items() for field in _fields(name.split("#")[0], json.loads(text))
    }


def _fields(path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _fields(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(f"{path}[]", item)
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
