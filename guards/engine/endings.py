"""Whether a required step passed, from how the whole command ended."""

import re
from collections.abc import Sequence

from debriefd.core.acts import Ending
from debriefd.core.shell_parser import Step

_CUT_SHORT = (
    r"(?mi)^exit code (?:124|137|143)$|command timed out|command after exceeding timeout|during collection"
    r"|^(?:\S+: line \d+: +\d+ )?(?:terminated|killed|segmentation fault)(?:$|:| {2}| \(core)"
)
_STARTUP = r"(?m)^\S*/\.\w*(?:rc|profile|env):.*"
"""A complaint of the user's own shell files, which comes with every command."""
_QUIET = frozenset(": . source export set cd pwd echo ls tail".split())


def decides(earlier: Sequence[Step], steps: Sequence[Step]) -> bool:
    """Whether a failure of the first of `steps` would end the command before anything else succeeds."""
    options = " ".join(word for each in earlier if each.program == "set" for word in each.words)
    joins = [each.joined_by for each in steps[1:] if not each.nested]
    if steps[0].detached or (joins[:1] == ["|"] and "pipefail" not in options):
        return False
    is_handled = steps[0].nested or any(each.program in ("exit", "return") for each in steps)
    return is_handled or {*joins} <= {"&&", "|", *(";\n" if re.search(r" -[a-z]*e", options) else "")}


def passed(earlier: Sequence[Step], step: Step, later: Sequence[Step], ending: Ending) -> bool:
    """In doubt it passed: another step of the command may be the one that failed."""
    if ending.certain and all(each.joined_by == "&&" for each in later) and not (ending.failed and later):
        return not ending.failed  # The exit code is its own, and the hook is spared the imports.
    from debriefd.core.error_lines import error_lines
    from debriefd.core.shell import SEARCHERS, step_only_looks
    from debriefd.processors import checks

    check, output = checks.check_of(step), re.sub(_STARTUP, "", ending.output)
    if check and check not in map(checks.check_of, later) and checks.reports_failure(output, check):
        return False
    is_last = all(step_only_looks(each) or each.program == "tee" for each in later)
    if re.search(_CUT_SHORT, f"{output[:200]}\n{output[-500:]}"):
        return not is_last and checks.reports_success(output)
    if not is_last:
        return True
    if ending.failed and all(e.joined_by in ("&&", "|") and e.program not in SEARCHERS for e in later):
        return False
    # An error may be that of an earlier step that this one does not need, or a line that was searched for.
    is_alone = step.joined_by == "&&" or all(e.program in _QUIET for e in earlier)
    is_alone &= all(e.program in _QUIET or (e.joined_by == "|" and e.program not in SEARCHERS) for e in later)
    is_empty = check and checks.reports_no_run(output) and not checks.reports_success(output)
    return not (is_alone and (is_empty or error_lines(output)))


def job_failed(ending: Ending) -> bool:
    """Of a job that ended in the background, whose steps are no longer at hand."""
    from debriefd.core.error_lines import error_lines

    return ending.failed or bool(error_lines(ending.output))
