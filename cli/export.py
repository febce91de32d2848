import socket
import time
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

import click

from debriefd.daemon.errors import Problem
from debriefd.outputs.phrasing import plural

_NOUNS = {"sessions": "session", "usage": "response", "findings": "finding", "corrections": "correction"}


@click.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--machine", metavar="NAME", help="This machine's name in the export. Default: its host name.")
@click.option("--text", is_flag=True, help="Include sessions' titles and the words of corrections.")
def command(folder: Path, machine: str | None, text: bool) -> None:
    """Add what is new to a folder of Parquet files, for questions across machines.

    It has no conversation text unless you ask. It needs the `export` extra.

    \b
    Example:
      debriefd export ~/team/exports
    """
    if not find_spec("pyarrow"):
        raise Problem("pyarrow is not installed; install debriefd with its `export` extra")

    from debriefd.cli.overview import catch_up
    from debriefd.daemon.config import load_config
    from debriefd.daemon.overview.export import export

    config = load_config()
    catch_up(config, timedelta(0))
    added = export(config, folder, machine or socket.gethostname().partition(".")[0], time.time(), text=text)
    counts = ", ".join(plural(count, _NOUNS[table]) for table, count in added.items() if count)
    click.echo(f"Added {counts}." if counts else "Nothing new.")
