import click


@click.command("statusline")
def command() -> None:
    """Show the session's proven warnings in Claude Code's status line.

    It needs a running daemon. With no warning, or if anything goes wrong, it prints nothing and exits 0.

    \b
    Example:
      echo '{"session_id": "ID"}' | debriefd statusline
    """
    from debriefd.daemon.delivery.hook import answer

    answer("statusline")
