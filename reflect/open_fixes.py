"""What the latest reflection said to fix, and the user has not answered. No session is read."""

from debriefd.config import Config
from debriefd.outputs.log.writer import read_entries
from debriefd.reflect.latest import FAULT_ANSWERS, as_fix, has_reflected, load_latest
from debriefd.reflect.report.highlights import to_fix
from debriefd.store.ledger import Ledger
from debriefd.summary.figures import Fix


def open_fixes(config: Config) -> list[Fix] | None:
    """Best first. None if there has been no reflection."""
    if not has_reflected(config):
        return None
    with Ledger(config.data_dir) as ledger:
        latest, answers = load_latest(config, read_entries(config, ledger)), ledger.all(FAULT_ANSWERS)
    fixes = [as_fix(each) for each in to_fix(latest.topics, [])]
    fixes += [fix for key, answered, fix in latest.faults if answers.get(key, {"at": ""})["at"] == answered]
    ranks = {id: rank for rank, id in enumerate(latest.order)}
    return sorted(fixes, key=lambda fix: ranks.get(fix.id, len(ranks)))
