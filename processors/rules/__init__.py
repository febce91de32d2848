"""The diagnostic rules. Those that are one idea share a file."""

from debriefd.processors.base import detectors_in
from debriefd.processors.rules.base import Rule

RULES: dict[str, type[Rule]] = detectors_in(
    __name__,
    "waits parallelism redundancy loops error_rate stale_file empty_sub_agent stuck unbacked_success"
    " secret_printed hook_bypassed cache_rewritten",
)
