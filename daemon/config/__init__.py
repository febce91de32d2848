"""The optional config file."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from debriefd.daemon import locations
from debriefd.daemon.config.index import IndexSettings
from debriefd.daemon.config.model import ModelSettings
from debriefd.daemon.config.reflection import ReflectionSettings
from debriefd.daemon.config.sections import FOREVER, build, check_keys, convert
from debriefd.daemon.errors import Problem
from debriefd.processors.options import option
from debriefd.processors.rules import RULES
from debriefd.processors.settings import Settings
from debriefd.processors.timeline.settings import TimelineSettings
from debriefd.processors.triggers.settings import TriggerSettings
from debriefd.sources.registry import AGENTS, source_for

_HOURS = re.compile(r"([01]\d|2[0-3]):[0-5]\d-([01]\d|2[0-3]):[0-5]\d")


@dataclass(frozen=True)
class DaemonSettings:
    idle_after: timedelta = option(
        timedelta(minutes=10), "A session is written up after this long unchanged."
    )
    since: timedelta = option(timedelta(days=30), "Transcripts not modified for this long are left unread.")
    exclude: tuple[str, ...] = option(
        (), "Globs. A session whose working directory, or a folder above it, matches one is never stored."
    )
    workers: int = option(0, "Processes that read a backlog; 0 is one a core, up to 4.", least=0, most=64)


@dataclass(frozen=True)
class PathSettings:
    data: Path | None = option(None, "The store and the ledger. Default: `$XDG_DATA_HOME/debriefd`.")
    reports: Path | None = option(None, "Reports and timelines. Default: `reports` in the data folder.")
    reflection_log: Path | None = option(None, "Default: `~/.claude/reflection/log.md`.")
    reflection_reports: Path | None = option(None, "Default: `~/.claude/reflection/reports`.")
    index: Path | None = option(None, "Default: `~/.claude/session-analysis/llm-session-errors-index.yaml`.")


@dataclass(frozen=True)
class NotifySettings:
    desktop: bool = option(True, "Show desktop notifications. Without them, notices go to the log.")
    rules: tuple[str, ...] = option(
        tuple(id for id, rule in RULES.items() if rule.severity == "WARN"),
        "The rules whose proven findings notify.",
    )
    quiet_hours: str = option("", 'Local hours with no notifications, as in "22:00-08:00".')
    urls: tuple[str, ...] = option((), "Apprise URLs to notify as well. Needs the `urls` extra.")

    def __post_init__(self) -> None:
        if self.quiet_hours and not _HOURS.fullmatch(self.quiet_hours):
            raise ValueError(f'quiet_hours is {self.quiet_hours!r}, but must be like "22:00-08:00"')
        for id in self.rules:
            if id not in RULES:
                raise ValueError(f"rules names {id!r}; allowed: {', '.join(RULES)}")


@dataclass(frozen=True)
class RetentionSettings:
    keep: timedelta = option(
        FOREVER, "A session's journal, report and timeline go after this long unchanged."
    )
    max_mb: int = option(
        0, "The oldest sessions go when they all take more than this; 0 is no limit.", least=0
    )


SECTIONS: dict[str, type[Any]] = {
    "daemon": DaemonSettings,
    "paths": PathSettings,
    "notify": NotifySettings,
    "retention": RetentionSettings,
    "triggers": TriggerSettings,
    "reflection": ReflectionSettings,
    "index": IndexSettings,
    "timeline": TimelineSettings,
    "model": ModelSettings,
}


@dataclass(frozen=True)
class Config:
    daemon: DaemonSettings = field(default_factory=DaemonSettings)
    paths: PathSettings = field(default_factory=PathSettings)
    notify: NotifySettings = field(default_factory=NotifySettings)
    retention: RetentionSettings = field(default_factory=RetentionSettings)
    triggers: TriggerSettings = field(default_factory=TriggerSettings)
    reflection: ReflectionSettings = field(default_factory=ReflectionSettings)
    index: IndexSettings = field(default_factory=IndexSettings)
    timeline: TimelineSettings = field(default_factory=TimelineSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    rules: dict[str, Any] = field(default_factory=dict)
    roots: dict[str, tuple[Path, ...]] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return Settings(self.rules, self.triggers)

    @property
    def data_dir(self) -> Path:
        return self.paths.data or locations.default_data()

    @property
    def reports_dir(self) -> Path:
        return self.paths.reports or self.data_dir / "reports"

    @property
    def reflection_log(self) -> Path:
        return self.paths.reflection_log or Path.home() / ".claude/reflection/log.md"

    @property
    def reflection_reports(self) -> Path:
        return self.paths.reflection_reports or Path.home() / ".claude/reflection/reports"

    @property
    def index_file(self) -> Path:
        return self.paths.index or Path.home() / ".claude/session-analysis/llm-session-errors-index.yaml"

    def roots_of(self, agent: str) -> list[Path]:
        return list(self.roots[agent]) if agent in self.roots else source_for(agent).default_roots()

    def excludes(self, folder: str) -> bool:
        if not folder or not self.daemon.exclude:
            return False
        parts = folder.replace("\\", "/").rstrip("/").split("/")
        above = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
        globs = [os.path.expanduser(glob).removesuffix("/**").rstrip("/") for glob in self.daemon.exclude]
        return any(
            fnmatchcase(name, glob) or fnmatchcase(f"{name}/", glob)
            for glob in globs
            for name in (above if "/" in glob else above + parts)
        )


def load_config() -> Config:
    """The user's config, or the defaults if there is no file. Raises `Problem`."""
    path = locations.config_file()
    try:
        return _from_table(tomllib.loads(path.read_bytes().decode("utf-8-sig")))
    except FileNotFoundError:
        if os.environ.get("DEBRIEFD_CONFIG"):
            raise Problem(f"{path}: no such config file") from None
        return Config()
    except OSError as error:
        raise Problem(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Problem(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, Problem) as error:
        raise Problem(f"{path}: {error}") from None


def _from_table(table: dict[str, Any]) -> Config:
    check_keys("", table, [*SECTIONS, "roots", "rules"])
    rules = check_keys("rules", table.get("rules", {}), list(RULES))
    roots = check_keys("roots", table.get("roots", {}), list(AGENTS))
    return Config(
        **{name: build(section, name, table.get(name, {})) for name, section in SECTIONS.items()},
        rules={id: build(RULES[id].Options, f"rules.{id}", given) for id, given in sorted(rules.items())},
        roots={agent: convert(tuple[Path, ...], f"roots.{agent}", given) for agent, given in roots.items()},
    )
