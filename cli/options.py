"""Parameter types that the commands share."""

from datetime import timedelta
from pathlib import Path

import click


def duration(ctx: click.Context, parameter: click.Parameter, value: str | None) -> timedelta | None:
    from debriefd.processors.durations import parse_duration

    try:
        return None if value is None else parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def destination(ctx: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """A file that the command will append to."""
    if path is None or ctx.resilient_parsing:
        return path

    from debriefd.daemon.config import Config, load_config
    from debriefd.daemon.config.destinations import check_destination
    from debriefd.daemon.errors import Problem
    from debriefd.daemon.logs import older_copy

    try:
        config = load_config()
    except Problem:  # The command says so itself, once its log is open.
        config = Config()
    check_destination(config, path, parameter.opts[0])
    if parameter.name == "log_file":
        check_destination(config, older_copy(path), parameter.opts[0])
    return path
