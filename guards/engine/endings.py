"""Whether a required step passed, from how the whole command ended."""

from collections.abc import Sequence

from debriefd.core.shell import SEARCHERS, Step, step_only_looks
from debriefd.guards.engine.judge import Passed
from debriefd.processors.shared.checks import check_of, reports_failure


def passed_by(failed: bool, output: str) -> Passed:
    """In doubt it passed: a later step may be the one that failed, and a job in the background may pass."""

    def passed(step: Step, later: Sequence[Step]) -> bool:
        check = check_of(step)
        # `| tail` hides the exit code, but not the summary.
        if check and reports_failure(output, check) and check not in map(check_of, later):
            return False
        return not failed or any(map(_may_have_failed, later))

    return passed


def _may_have_failed(step: Step) -> bool:
    is_harmless = step_only_looks(step) and step.program not in SEARCHERS
    return not is_harmless or step.joined_by not in ("&&", "|")
