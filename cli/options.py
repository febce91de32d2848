"""Parameter types that the commands share."""

from datetime import timedelta

import click


def duration(ctx: click.Context, parameter: click.Parameter, value: str | None) -> timedelta | None:
    from debriefd.daemon.config.sections import parse_duration

    try:
        return None if value is None else parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
