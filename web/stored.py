"""The slow reads that several pages make, each kept until what it came from changes."""

from flask import g

from debriefd.daemon.config import Config
from debriefd.daemon.overview.queries import Filter, Overview
from debriefd.daemon.reflect.latest import Latest, has_reflected
from debriefd.daemon.reflect.notes import Notebook
from debriefd.daemon.reflect.triage import latest_report
from debriefd.daemon.repo import guard_files
from debriefd.daemon.storage.ledger import Ledger
from debriefd.daemon.storage.schema import store_path
from debriefd.outputs.reflection.faults import Fault
from debriefd.web.memo import Memo, stamp_of

_overview: Memo[Overview] = Memo()
_notebook: Memo[Notebook] = Memo()
_latest: Memo[tuple[Latest, list[Fault]]] = Memo()


def overview_of(wanted: Filter) -> Overview:
    """Sorting, paging and searching then cost no query."""
    store = store_path(g.config.data_dir)
    asked = (wanted.window, wanted.project, wanted.agent, wanted.model)
    # A commit is written a moment before it can be read, so the files' stamps are trusted for a minute only.
    state = (stamp_of(store, store.with_name(f"{store.name}-wal")), g.now // 60)
    return _overview.get((g.config, asked, state), lambda: Overview(g.config, wanted))


def latest_of(config: Config) -> tuple[Latest, list[Fault]]:
    """The latest reflection, as `triage` sees it."""
    if not has_reflected(config):
        return Latest(), []
    data = config.data_dir
    notes = (config, stamp_of(*sorted(data.glob("notes/*"))))

    notebook = _notebook.get(notes, lambda: Notebook(config))

    def read() -> tuple[Latest, list[Fault]]:
        with Ledger(data) as ledger:
            return latest_report(config, ledger, notebook)

    roots = sorted({each.root for each in notebook.everything if each.leads})
    guards = stamp_of(guard_files.user_file(), *map(guard_files.project_file, roots))
    answers = stamp_of(data / "reflection.json", data / "ledger.db", config.reflection_log)
    return _latest.get((notes, answers, guards), read)
