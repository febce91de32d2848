"""`ui`, and `demo`, which ends in it."""

import signal
import sys
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import click


@click.command("ui")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Listen on this port; 0 picks a free one. Default: 7437, or a free one if that is taken.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def ui_command(port: int | None, no_browser: bool) -> None:
    """See your sessions in a browser: what needs you, what went wrong, and what to change.

    It listens on 127.0.0.1 only. The first line is the address to open, with its secret token.

    $ debriefd ui
    """
    from debriefd.config import load_config
    from debriefd.web.app import serve

    def announce(address: str) -> None:
        click.echo(address)
        click.echo("Keep the address to yourself. Press Ctrl-C to stop.", err=True)
        if not no_browser:
            open_browser(address)

    serve(load_config(), port, announce)


def open_browser(address: str) -> None:
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


_SPEAKERS = {"user": "you", "say": "agent", "found": "cause", "guard": "guard", "lesson": "learn"}


@click.command("demo")
@click.option("--ui", is_flag=True, help="Then open the web view on its sessions, until Ctrl-C.")
def demo_command(ui: bool) -> None:
    """Replay made-up sessions through a real daemon, and show alerts, a lesson, a guard and a reminder.

    It works in a temporary folder, and reads none of your own transcripts.

    $ debriefd demo
    """
    from debriefd.daemon.demo import Demo

    home = Path(tempfile.mkdtemp(prefix="debriefd-demo-")).resolve()
    click.echo(f"Replaying a session to a daemon in {home}\n")
    demo = Demo(home, _tell)
    written = demo.run()
    report = written["Session report"].read_text(encoding="utf-8")
    diagnostics = report.partition("### Suggested Next Action")[2]
    click.echo(f"\nIts report suggests: {diagnostics.strip().splitlines()[0]}\n")
    for name, path in written.items():
        click.echo(f"{name:<19}{path}")
    if not ui:
        click.echo("\n`debriefd demo --ui` also shows it in a browser.", err=True)
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt), demo.view() as address:
        click.echo(f"{'Web view':<19}{address}")
        open_browser(address)
        signal.pause()


def _tell(kind: str, text: str) -> None:
    if not kind:
        click.echo(f"\n{text}")
    elif kind in _SPEAKERS:
        click.echo(f"{_SPEAKERS[kind]:<7}{text}")
    elif kind in ("call", "fail"):
        click.secho(f"{'':<7}{text}{'  (failed)' * (kind == 'fail')}", dim=True)
    elif kind in ("refused", "reminder"):
        click.secho(f"{kind.upper()}  {text}", fg="green", bold=True)
    else:
        from debriefd.outputs.notifications.wording import rule_in_words

        click.secho(f"ALERT  {rule_in_words(kind)}: {text}", fg="yellow", bold=True)
