import tempfile
from pathlib import Path

import click

_SPEAKERS = {"user": "you  ", "say": "agent", "call": "     ", "fail": "     ", "": ""}


@click.command("demo")
def command() -> None:
    """Replay a made-up session through a real daemon, and show its alerts and outputs.

    It works in a temporary folder, and reads none of your own transcripts.

    \b
    Example:
      debriefd demo
    """
    from debriefd.daemon.admin.demo import Demo

    home = Path(tempfile.mkdtemp(prefix="debriefd-demo-")).resolve()
    click.echo(f"Replaying a session to a daemon in {home}\n")
    written = Demo(home, _tell).run()
    diagnostics = (
        written["Session report"].read_text(encoding="utf-8").partition("### Suggested Next Action")[2]
    )
    click.echo(f"\nIts report suggests: {diagnostics.strip().splitlines()[0]}\n")
    for name, path in written.items():
        click.echo(f"{name:<19}{path}")


def _tell(kind: str, text: str) -> None:
    if kind in _SPEAKERS:
        line = f"{_SPEAKERS[kind]}  {text}{'  (failed)' * (kind == 'fail')}" if kind else f"\n{text}"
        click.secho(line, dim=kind in ("call", "fail"))
    else:
        click.secho(f"ALERT  {kind}: {text}", fg="yellow", bold=True)
