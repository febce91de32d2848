import click

from debriefd.outputs.controls import without_controls


@click.command("forget")
@click.argument("session")
def command(session: str) -> None:
    """Remove all that debriefd holds of a session, and never store it again.

    SESSION is an id, a unique prefix of one, or a transcript's path. The transcript is left alone,
    and so are lines already in the reflection log and the error index, which are yours to edit.

    \b
    Example:
      debriefd forget 3a54f5b2
    """
    from debriefd.daemon.admin.forget import forget, resolve
    from debriefd.daemon.config import load_config
    from debriefd.daemon.storage.database import set_aside_in
    from debriefd.daemon.storage.write_ups import SessionFiles

    config = load_config()
    agent, id = resolve(config, session)
    done, id = forget(config, agent, id), without_controls(id)
    if done:
        click.echo(f"Forgot {id}: its journal, report and timeline are gone.")
        untouched = [config.reflection_log, config.reflection_reports, config.index_file]
        click.echo("Whatever these hold of it is still there:")
        for path in (*untouched, *set_aside_in(config.data_dir), *SessionFiles(config).unreadable):
            click.echo(f"  {path}")
    else:
        click.echo(f"The daemon will forget {id} as soon as it can.")
