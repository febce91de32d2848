import click


@click.command("hook")
def command() -> None:
    """Hand each new proven finding to Claude Code, as its PostToolUse and PostToolUseFailure hook.

    It needs a running daemon. Whatever goes wrong, it prints nothing and exits 0.

    \b
    Example:
      echo '{"session_id": "ID", "hook_event_name": "PostToolUse"}' | debriefd hook
    """
    from debriefd.daemon.delivery.hook import answer

    answer("hook")
