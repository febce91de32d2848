"""The command group. A command's module is imported only when it is needed."""

import os
import re
import sqlite3
from importlib import import_module
from inspect import cleandoc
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

    $ eval "$(debriefd completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "debriefd", "_DEBRIEFD_COMPLETE").source())


# The commands by task, as `--help` lists them. Each has its module, in which it is NAME_command.
_TASKS = {
    "Start here": {
        "setup": ("setup", "Read your history, and set everything up."),
        "ui": ("ui", "See your sessions and lessons in a browser."),
        "summary": ("summary", "Show what went worst, what to fix and what it cost."),
        "reflect": ("reflect", "Find what the next session should know."),
        "triage": ("reflect", "Act on the lessons."),
        "doctor": ("status", "Check that everything works."),
    },
    "Be called back": {
        "watch": ("status", "Show which sessions work, and which need you."),
        "mute": ("status", "Silence notifications for a while."),
        "rules": ("report", "Explain what debriefd warns of."),
    },
    "Look back": {
        "search": ("summary", "Find what was said, run or printed."),
        "list": ("summary", "List sessions, with their cost and trouble."),
        "report": ("report", "Report on one session."),
        "timeline": ("report", "Give a session's events as JSON, for an audit."),
        "export": ("summary", "Write the figures as Parquet, for a team."),
    },
    "Learn from sessions": {
        "guard": ("guard", "Turn a rule into a check that holds."),
        "triggers": ("report", "Show the corrections in a transcript."),
        "analyze": ("analyze", "Add past sessions' errors to the error index."),
        "sessions": ("analyze", "List the sessions that the error index lacks."),
    },
    "Run and remove it": {
        "demo": ("ui", "Try it on made-up sessions."),
        "status": ("status", "Say what the daemon is doing."),
        "run": ("run", "Run the daemon here, or catch up once."),
        "service": ("run", "Run the daemon from login on."),
        "hooks": ("setup", "Add the agents' hooks, or take them out."),
        "mcp": ("setup", "Let an agent ask what debriefd knows."),
        "forget": ("report", "Remove all that is held of a session."),
        "uninstall": ("setup", "Remove the service, the hooks and the MCP entry."),
    },
    "For agents and shells": {
        "hook": ("setup", "Answer an agent's hook."),
        "statusline": ("setup", "Show a session's warnings in the status line."),
        "completion": ("group", "Print a shell's completion script."),
    },
}
COMMANDS = {name: module for commands in _TASKS.values() for name, (module, _) in commands.items()}


def _with_examples(command: click.Command) -> click.Command:
    """A docstring's last lines begin with `$`. They get a heading, and click must not wrap them."""
    text, *examples = re.split(r"\n *\$ ", (command.help or "").rstrip())
    if examples:
        heading = "Examples:" if examples[1:] else "Example:"
        command.help = "\n  ".join([f"{cleandoc(text)}\n\n\b\n{heading}", *examples])
    for each in getattr(command, "commands", {}).values():
        _with_examples(each)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, commands in _TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(f"{name:<10}", does) for name, (_, does) in commands.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"debriefd.cli.{COMMANDS[cmd_name]}")
        return _with_examples(getattr(module, f"{cmd_name}_command"))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (Problem, OSError) as error:
            raise click.ClickException(reason(error)) from None
        except sqlite3.Error as error:
            raise click.ClickException(f"the store cannot be used: {error}. Run `debriefd doctor`") from None


@_with_examples
@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="debriefd")
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="Use this config file.")
def debriefd(config: Path | None) -> None:
    """Follow coding agents' sessions, and learn from what goes wrong in them.

    $ debriefd demo
    """
    if config:
        os.environ["DEBRIEFD_CONFIG"] = str(config.absolute())
