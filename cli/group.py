"""The command group. Command NAME is `command` in the module NAME, imported only when needed."""

import os
import sqlite3
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from debriefd.daemon.errors import Problem, reason

COMMANDS = (
    *("setup", "run", "service", "hooks", "status", "doctor", "watch", "mute", "demo"),
    *("summary", "search", "ui", "list"),
    *(
        "report",
        "timeline",
        "rules",
        "sessions",
        "analyze",
        "triggers",
        "reflect",
        "triage",
        "guard",
        "export",
        "forget",
    ),
    *("hook", "statusline", "completion"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"debriefd.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (Problem, OSError) as error:
            raise click.ClickException(reason(error)) from None
        except sqlite3.Error as error:
            raise click.ClickException(f"the store cannot be used: {error}. Run `debriefd doctor`") from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="debriefd")
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="Use this config file.")
def debriefd(config: Path | None) -> None:
    """Follow coding agents' sessions, and learn from what goes wrong in them.

    \b
    Example:
      debriefd demo
    """
    if config:
        os.environ["DEBRIEFD_CONFIG"] = str(config.absolute())
