import click

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


@click.command("doctor")
@click.pass_context
def command(context: click.Context) -> None:
    """Check the roots, formats, store and outputs, and send a test notification.

    Each failure comes with its remedy, and makes the exit status 1.

    \b
    Example:
      debriefd doctor
    """
    from debriefd.daemon.admin.doctor import examine
    from debriefd.sources.text import one_line

    failed = False
    for check in examine():
        failed |= check.verdict == "FAIL"
        click.echo(click.style(f"{check.verdict:<5}", _COLOURS[check.verdict]) + one_line(check.finding, 800))
        if check.remedy:
            click.echo(f"     {one_line(check.remedy, 800)}")
    context.exit(int(failed))
