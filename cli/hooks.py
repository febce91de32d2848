"""What agents run (`hook`, `statusline` and `mcp`), and the commands that install it."""

import sys

import click

from debriefd.sources.registry import AGENTS


@click.command("hook")
def hook_command() -> None:
    """What an agent's hooks run: enforce guards, tell of a wait, and hand over reminders and findings.

    `debriefd hooks install` sets it up. Guards and reminders work without a running daemon. Whatever goes
    wrong, it prints nothing and exits 0.

    \b
    Example:
      echo '{"session_id": "ID", "hook_event_name": "PostToolUse"}' | debriefd hook
    """
    from debriefd.hooks.answer import answer

    answer("hook")


@click.command("statusline")
def statusline_command() -> None:
    """Show the session's proven warnings in Claude Code's status line, and note the allowance.

    It needs a running daemon. With no warning, or if anything goes wrong, it prints nothing and exits 0.

    \b
    Example:
      echo '{"session_id": "ID"}' | debriefd statusline
    """
    from debriefd.hooks.answer import answer

    answer("statusline")


_agents = click.option(
    "--agent", "agents", multiple=True, type=click.Choice(AGENTS), help="Only this agent. Can be repeated."
)
_yes = click.option("-y", "--yes", is_flag=True, help="Make the changes without asking.")


@click.group("hooks")
def hooks_command() -> None:
    """Have the agents tell debriefd at once when they ask for permission, and take its advice.

    \b
    Example:
      debriefd hooks install
    """


@hooks_command.command()
@_agents
@_yes
def install(agents: tuple[str, ...], yes: bool) -> None:
    """Add the hooks to each agent on this machine. Each change is shown first.

    \b
    Example:
      debriefd hooks install --agent codex --yes
    """
    _change(agents, yes, remove=False)


@hooks_command.command()
@_agents
@_yes
def uninstall(agents: tuple[str, ...], yes: bool) -> None:
    """Take out what `hooks install` added, and nothing else. Each change is shown first.

    \b
    Example:
      debriefd hooks uninstall
    """
    _change(agents, yes, remove=True)


@hooks_command.command()
def status() -> None:
    """Say for each agent whether the hooks are in place.

    \b
    Example:
      debriefd hooks status
    """
    from debriefd.hooks import install as hooks

    plans = hooks.plan()
    for plan in plans:
        click.echo(plan.summary())
    if any(plan.changes for plan in plans):
        click.echo("Run `debriefd hooks install` to put them in place.")


@click.command("mcp")
@click.argument("change", required=False, type=click.Choice(["install", "uninstall"]))
@_agents
@_yes
def mcp_command(change: str | None, agents: tuple[str, ...], yes: bool) -> None:
    """Let an agent search this project's history, look up an error and list the lessons.

    Alone, it is the read-only MCP server, on stdin and stdout. `install` registers it with each agent on
    this machine, and `uninstall` takes it out. What it returns goes to that agent's provider.

    \b
    Example:
      debriefd mcp install --agent codex
    """
    if change:
        _change(agents, yes, remove=change == "uninstall", mcp=True)
    else:
        from debriefd.search.mcp_server import serve

        serve()


def _change(agents: tuple[str, ...], yes: bool, *, remove: bool, mcp: bool = False) -> None:
    """One agent's trouble does not hold up the others."""
    from debriefd.core.errors import Problem, reason
    from debriefd.hooks import install as hooks

    failed = False
    for plan in (hooks.plan_mcp if mcp else hooks.plan)(agents, remove=remove):
        if plan.state == "unusable":
            click.echo(plan.summary(), err=True)
            failed = True
        elif not plan.changes:
            click.echo(f"{plan.title}: {plan.note}" if remove and plan.note else plan.summary())
        elif _agreed(plan.title, plan.diff(), yes):
            try:
                hooks.apply(plan)
            except (Problem, OSError) as error:
                click.echo(f"{plan.title}: {reason(error)}", err=True)
                failed = True
            else:
                done = "removed" if remove else "installed"
                click.echo(f"{plan.title}: {plan.what} {done}. {plan.note}".rstrip())
    if failed:
        sys.exit(1)


def _agreed(title: str, diff: str, yes: bool) -> bool:
    for line in diff.splitlines():
        click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))
    try:
        return yes or click.confirm(f"Make this change for {title}?")
    except click.Abort:
        raise click.ClickException("no answer, so that was not changed. In a script, add --yes") from None
