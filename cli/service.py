from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from debriefd.config import Config


@click.group("service")
def service_command() -> None:
    """Run the daemon from login on, under systemd or launchd.

    \b
    Example:
      debriefd service install
    """


@service_command.command()
@click.option("--print", "only_print", is_flag=True, help="Show the service's file, and change nothing.")
@click.option(
    "--platform", type=click.Choice(["systemd", "launchd"]), help="With --print: which file to show."
)
def install(only_print: bool, platform: str | None) -> None:
    """Install the service and start it. Run it again after changing where the agents keep their history.

    \b
    Example:
      debriefd service install --print --platform launchd
    """
    from debriefd.config import load_config
    from debriefd.core.errors import Problem
    from debriefd.daemon.service import native_platform, secrets_left_out, service_for
    from debriefd.ingest.sync import running_pid
    from debriefd.llm.clis import CLIS

    config, service = load_config(), service_for(platform)
    text = service.render(model=config.model.backend != "none")
    if config.model.backend in CLIS and (note := secrets_left_out()):
        click.echo(f"Warning: {note}", err=True)
    if only_print:
        click.echo(text, nl=False)
        return
    if platform not in (None, native_platform()):
        raise click.UsageError(f"this machine uses {native_platform()}; add --print to see the other file")
    if not service.file.exists() and (pid := running_pid(config.data_dir)) is not None:
        raise Problem(f"a debriefd that is not the service is running (pid {pid}); stop it first")
    click.echo(_plan(config))
    service.install(text, config.data_dir)
    click.echo(f"Installed {service.file}, and started it. Its log: {service.logs}\n{service.hint}".rstrip())


def _plan(config: "Config") -> str:
    from debriefd.config.destinations import output_paths
    from debriefd.core.options import FOREVER, show_duration
    from debriefd.ingest.catalog import roots_of

    since = config.daemon.since
    history = "all history" if since >= FOREVER else f"the last {show_duration(since)} of history"
    return "\n".join(
        (
            f"debriefd will read {history}, and then every new session, in:",
            *(f"  {root.folder}" for root in roots_of(config)),
            "It will write to:",
            *(f"  {path}" for path in output_paths(config).values()),
        )
    )


@service_command.command()
def uninstall() -> None:
    """Stop the service and remove it. What it has written stays.

    \b
    Example:
      debriefd service uninstall
    """
    from debriefd.daemon.service import service_for

    service = service_for()
    if not service.file.exists():
        click.echo("The service is not installed.")
        return
    service.uninstall()
    click.echo(f"Stopped the service and removed {service.file}. Your reports, log and index are untouched.")


@service_command.command()
def status() -> None:
    """Say whether the service is installed, and what the service manager makes of it.

    \b
    Example:
      debriefd service status
    """
    from debriefd.daemon.service import NOT_LOADED, service_for

    service = service_for()
    if not service.file.exists():
        click.echo("The service is not installed. Install it with `debriefd service install`.")
    elif (state := service.state()) == NOT_LOADED:
        click.echo(f"launchd has not loaded {service.file}. Run `debriefd service install`.\nState: {state}")
    else:
        click.echo(f"Installed: {service.file}\nState: {state}\nLog: {service.logs}")
