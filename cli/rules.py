import click

from debriefd.cli.terminal import print_markdown


@click.command("rules")
@click.argument("id", required=False)
def command(id: str | None) -> None:
    """Explain the diagnostic rules, or one of them, with your thresholds.

    \b
    Example:
      debriefd rules D-STUCK-01
    """
    from debriefd.daemon.config import load_config
    from debriefd.daemon.errors import Problem
    from debriefd.outputs.explain import explain
    from debriefd.processors.rules import RULES

    if id and id.upper() not in RULES:
        raise Problem(f"there is no rule {id!r}; the rules are {', '.join(RULES)}")
    options = load_config().rules
    print_markdown("\n".join(explain(each, options.get(each)) for each in ([id.upper()] if id else RULES)))
