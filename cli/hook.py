import click


@click.command("hook")
def command() -> None:
    """What an agent's hooks run: enforce guards, tell of a wait, and hand over each new proven finding.

    `debriefd hooks install` sets it up. Only guards work without a running daemon. Whatever goes wrong,
    it prints nothing and exits 0.

    \b
    Example:
      echo '{"session_id": "ID", "hook_event_name": "PostToolUse"}' | debriefd hook
    """
    from debriefd.daemon.delivery.hook import answer

    answer("hook")
