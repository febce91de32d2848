"""The diagnostic rules, one to a file."""

from debriefd.processors.rules.base import Rule
from debriefd.processors.rules.burst_then_stall import BurstThenStall
from debriefd.processors.rules.cache_rewritten import CacheRewritten
from debriefd.processors.rules.empty_sub_agent import EmptySubAgent
from debriefd.processors.rules.error_rate import ErrorRate
from debriefd.processors.rules.finished import Finished
from debriefd.processors.rules.hook_bypassed import HookBypassed
from debriefd.processors.rules.missed_fan_out import MissedFanOut
from debriefd.processors.rules.missed_parallelism import MissedParallelism
from debriefd.processors.rules.redundant_read import RedundantRead
from debriefd.processors.rules.repeated_command import RepeatedCommand
from debriefd.processors.rules.secret_printed import SecretPrinted
from debriefd.processors.rules.stale_file import StaleFile
from debriefd.processors.rules.stopped import Stopped
from debriefd.processors.rules.stuck import Stuck
from debriefd.processors.rules.thinking_not_acting import ThinkingNotActing
from debriefd.processors.rules.unbacked_success import UnbackedSuccess
from debriefd.processors.rules.waiting import Waiting

RULES: dict[str, type[Rule]] = {
    rule.id: rule
    for rule in (
        Stopped,
        Waiting,
        Finished,
        MissedParallelism,
        MissedFanOut,
        RedundantRead,
        RepeatedCommand,
        ThinkingNotActing,
        BurstThenStall,
        ErrorRate,
        StaleFile,
        EmptySubAgent,
        Stuck,
        UnbackedSuccess,
        SecretPrinted,
        HookBypassed,
        CacheRewritten,
    )
}
