"""`uninstall`: all that debriefd has put on this machine, but for the package itself."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from debriefd.core.errors import Problem, reason

if TYPE_CHECKING:
    from debriefd.config import Config


@click.command("uninstall")
@click.option("--delete-data", is_flag=True, help="Also delete the store, your answers and the reports.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def uninstall_command(delete_data: bool, yes: bool) -> None:
    """Remove the service, the hooks and the MCP server's entry, and say where the data is.

    Run it before you uninstall the package, whose hooks would otherwise fail in every session.

    \b
    Example:
      debriefd uninstall --delete-data
    """
    from debriefd.config import load_config
    from debriefd.config.destinations import output_paths
    from debriefd.core import locations
    from debriefd.daemon.service import service_for
    from debriefd.hooks import install

    failures = []

    @contextmanager
    def step() -> Iterator[None]:
        """One that fails does not hold up the others."""
        try:
            yield
        except (Problem, OSError) as error:
            failures.append(reason(error))

    if delete_data and not yes:
        if not sys.stdin.isatty():
            raise click.UsageError("--delete-data needs --yes when there is no terminal to ask on")
        question = "The store may hold the only copy of sessions whose transcripts are gone. Delete it?"
        click.confirm(question, abort=True)
    with step():
        if (service := service_for()).file.exists():
            service.uninstall()
            click.echo(f"Stopped the service, and removed {service.file}.")
    for plan in (*install.plan(remove=True), *install.plan_mcp(remove=True)):
        with step():
            if plan.state == "unusable":
                raise Problem(plan.summary())
            install.apply(plan)
            if plan.changes:
                click.echo(f"{plan.title}: {plan.what} removed from {plan.file}. {plan.note}".rstrip())
            elif plan.note:
                click.echo(f"{plan.title}: {plan.note}")
            if "debriefd statusline" in plan.after:
                click.echo(f"{plan.title}: take `debriefd statusline` out of {plan.file} yourself.")
    with step():
        config = load_config()
        with step():
            if delete_data:
                _delete_data(config)
        paths = dict.fromkeys((*output_paths(config).values(), locations.config_file().parent))
        left = [path for path in paths if path.exists() and config.data_dir not in path.parents]
        if left:
            click.echo("These are still there, and are yours to delete:\n  " + "\n  ".join(map(str, left)))
    if failures:
        raise Problem("; ".join(failures))
    click.echo("Now uninstall the package, as with `pipx uninstall debriefd`.")


def _delete_data(config: "Config") -> None:
    """Other programs write to the log and the index, and may to a folder that the user has chosen."""
    from debriefd.core.files import Busy
    from debriefd.ingest.sync import sole_writer
    from debriefd.store.write_ups import SessionFiles, remove_files

    try:
        with sole_writer(config.data_dir, is_command=True, waiting=lambda: None):
            remove_files(file for files in SessionFiles(config).rest().values() for file in files)
            remove_files(config.reflection_reports.glob("20??-??-??T??-??-??.html"))
            data = config.data_dir
            holds_more = data in (*config.reflection_log.parents, *config.index_file.parents)
            if config.paths.data or data.is_symlink() or holds_more:
                names = ("store.db*", "ledger.db*", "search.db*", "reminders.json", "*.redo")
                remove_files(file for name in names for file in data.glob(name))
            else:
                shutil.rmtree(data)
    except Busy:
        raise Problem("the data was not deleted, as a debriefd is still running. Stop it first") from None
    with suppress(OSError):
        config.reflection_reports.rmdir()
    click.echo("Deleted the store, your answers and the reports.")
