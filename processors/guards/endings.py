"""Whether a required step passed, from how the whole command ended."""

from collections.abc import Sequence

from debriefd.processors.guards.engine import Passed
from debriefd.processors.shared.checks import check_of, shows_failure
from debriefd.processors.shared.effects import is_idle
from debriefd.sources.events import Result
from debriefd.sources.shell import Step


def passed_by(result: Result) -> Passed:
    """In doubt it passed: a later step may be the one that failed, and a job in the background may pass."""

    def passed(step: Step, later: Sequence[Step]) -> bool:
        check = check_of(step)
        # `| tail` hides the exit code, but not the summary.
        if check and shows_failure(result, check) and check not in map(check_of, later):
            return False
        if result.outcome != "failed":
            return True
        return not all(is_idle(each) and each.joined_by in ("&&", "|") for each in later) or any(
            each.program in ("grep", "rg") for each in later
        )

    return passed
