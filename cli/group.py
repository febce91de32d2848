"""The command group. A command's module is imported only when it is needed."""

import os
import sqlite3
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from debriefd.core.errors import Problem, reason


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script that completes debriefd's commands and flags in a shell.

    \b
    Example:
      eval "$(debriefd completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "debriefd", "_DEBRIEFD_COMPLETE").source())


# Each command, in the order of `--help`, and the module that has it as NAME_command.
COMMANDS = {
    "setup": "setup",
    "run": "run",
    "service": "service",
    "hooks": "hooks",
    "mcp": "hooks",
    "status": "status",
    "doctor": "status",
    "watch": "status",
    "mute": "status",
    "demo": "ui",
    "summary": "summary",
    "search": "search",
    "ui": "ui",
    "list": "summary",
    "report": "report",
    "timeline": "report",
    "rules": "report",
    "sessions": "analyze",
    "analyze": "analyze",
    "triggers": "report",
    "reflect": "reflect",
    "triage": "reflect",
    "guard": "guard",
    "export": "summary",
    "forget": "report",
    "hook": "hooks",
    "statusline": "hooks",
    "completion": "group",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"debriefd.cli.{COMMANDS[cmd_name]}"), f"{cmd_name}_command"
        )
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
