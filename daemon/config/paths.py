"""The `[paths]` section of the config."""

from dataclasses import dataclass
from pathlib import Path

from debriefd.processors.options import option


@dataclass(frozen=True)
class PathSettings:
    data: Path | None = option(None, "The store and the ledger. Default: `$XDG_DATA_HOME/debriefd`.")
    reports: Path | None = option(None, "Reports and timelines. Default: `reports` in the data folder.")
    reflection_log: Path | None = option(None, "Default: `~/.claude/reflection/log.md`.")
    reflection_reports: Path | None = option(None, "Default: `~/.claude/reflection/reports`.")
    index: Path | None = option(None, "Default: `~/.claude/session-analysis/llm-session-errors-index.yaml`.")
