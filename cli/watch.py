import sys
import time
from contextlib import suppress

import click


@click.command("watch")
def command() -> None:
    """Show which sessions work and which need you, with their proven findings, live.

    Ctrl-C ends it. When the output is not a terminal, it is printed once.

    \b
    Example:
      debriefd watch
    """
    from rich.console import Console, RenderableType
    from rich.live import Live

    from debriefd.daemon.admin.status import active_sessions
    from debriefd.daemon.config import load_config
    from debriefd.daemon.follow.daemon import running_pid
    from debriefd.daemon.storage.store import StoreReader
    from debriefd.outputs.status import render_watch

    config = load_config()
    console = Console() if sys.stdout.isatty() else Console(width=200, height=1 << 20)

    def view() -> RenderableType:
        now, sessions = time.time(), []
        if store := StoreReader.open(config.data_dir):
            with store:
                sessions = active_sessions(config, store, now)
        running = running_pid(config.data_dir) is not None
        # A session takes at least four lines, so there is no use in laying more out.
        surplus = max(0, len(sessions) - (console.height // 4 or 1))
        for hidden in range(surplus, len(sessions) or 1):
            shown = render_watch(sessions, running, now, hidden)
            if len(console.render_lines(shown)) <= console.height:
                break
        return shown

    if not sys.stdout.isatty():
        console.print(view())
        return
    with suppress(KeyboardInterrupt), Live(view(), console=console, screen=True, auto_refresh=False) as live:
        while True:
            live.update(view(), refresh=True)
            time.sleep(1)
