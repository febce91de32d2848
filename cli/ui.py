"""`debriefd ui`."""

import click


@click.command("ui")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Listen on this port; 0 picks a free one. Default: 7437, or a free one if that is taken.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def command(port: int | None, no_browser: bool) -> None:
    """See your sessions in a browser: what needs you, what went wrong, and what to change.

    It listens on 127.0.0.1 only. The first line is the address to open, with its secret token.

    \b
    Example:
      debriefd ui
    """
    from debriefd.daemon.config import load_config
    from debriefd.web.server import serve

    def announce(address: str) -> None:
        click.echo(address)
        click.echo("Keep the address to yourself. Press Ctrl-C to stop.", err=True)
        if not no_browser:
            open_browser(address)

    serve(load_config(), port, announce)


def open_browser(address: str) -> None:
    import threading
    import webbrowser

    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
