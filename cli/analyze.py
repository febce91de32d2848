import random
import sqlite3
import sys
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import click

from debriefd.cli.sessions import chosen, listing_options
from debriefd.cli.terminal import json_text, print_markdown
from debriefd.daemon.errors import Problem, reason


class _WithTaxonomy(click.Command):
    """The index names this command's help as the place where its error types are defined."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from debriefd.processors.taxonomy import ERROR_TYPES

        with formatter.section("Error types"):
            formatter.write_dl([(kind.id, kind.why) for kind in ERROR_TYPES.values()])


@click.command("analyze", cls=_WithTaxonomy)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@listing_options
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Take this many at random.")
@click.option("--seed", type=click.IntRange(0, 2**53), metavar="S", help="Draw the same sample again.")
@click.option("--no-index", is_flag=True, help="Append nothing to the index.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    paths: tuple[str, ...],
    ide: str | None,
    min_bytes: int | None,
    index: Path | None,
    everything: bool,
    cwd: Path | None,
    sample: int | None,
    seed: int | None,
    no_index: bool,
    as_json: bool,
) -> None:
    """Find the agent's errors in past sessions, and append them to the error index.

    \b
    Example:
      debriefd analyze --ide claude --sample 10
    """
    from debriefd.daemon.analysis.analyze import Analyser, Selection, sampled, settled
    from debriefd.daemon.config import load_config
    from debriefd.daemon.llm.models import open_model
    from debriefd.daemon.storage.ledger import Ledger
    from debriefd.outputs.index.analysis import analysis_json, render_analysis

    if seed is not None and sample is None:
        raise click.UsageError("--seed needs --sample")
    if paths and (cwd or min_bytes is not None):
        raise click.UsageError("--cwd and --min-bytes choose from the listing, so they do not go with a PATH")
    config = load_config()
    index = (index or config.index_file).absolute()
    if paths:
        selection = Selection(list(dict.fromkeys(paths)), "given by path", named=True, agent=ide)
    else:
        listed = chosen(config, ide, min_bytes, None if everything else index, cwd)
        ready, notes = settled(config, listed, time.time())
        if not listed:
            notes.append("No session is listed; see `--all` and `--min-bytes`.")
        which = "all sessions" if everything else "sessions not yet indexed"
        selection = Selection(ready, which + " of one project" * bool(cwd), notes=notes)
    if sample:
        selection = sampled(selection, sample, random.randrange(1_000_000) if seed is None else seed)

    analyser = Analyser(config, selection, _progress)
    with ExitStack() as stack:
        stack.callback(_progress, "")
        uses_model = config.model.backend != "none"
        analyser.analyse(
            open_model(config, stack.enter_context(Ledger(config.data_dir))) if uses_model else None
        )
    failure = ""
    if not no_index and analyser.result.sessions:
        try:
            with Ledger(config.data_dir) as ledger:
                analyser.index(index, ledger, datetime.now().astimezone().date())
        except (Problem, OSError) as error:
            failure = reason(error)
        except sqlite3.Error as error:
            failure = f"the ledger in {config.data_dir} cannot be written: {error}"
    if as_json:
        click.echo(json_text(analysis_json(analyser.result)), nl=False)
    else:
        print_markdown(render_analysis(analyser.result))
    if failure:
        raise Problem(f"{failure}. Run this again once that is put right")


def _progress(message: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{message}", nl=False, err=True)
