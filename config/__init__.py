"""The optional config file."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from debriefd.config.destinations import check_paths
from debriefd.config.parsing import build, check_keys, convert
from debriefd.config.sections import (
    DaemonSettings,
    IndexSettings,
    McpSettings,
    ModelSettings,
    NotifySettings,
    PathSettings,
    Price,
    ReflectionSettings,
    RetentionSettings,
    TimelineSettings,
)
from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.processors.base import Settings, TriggerSettings
from debriefd.processors.rules import RULES
from debriefd.sources.registry import AGENTS, source_for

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
    "mcp": McpSettings,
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
    mcp: McpSettings = field(default_factory=McpSettings)
    rules: dict[str, Any] = field(default_factory=dict)
    roots: dict[str, tuple[Path, ...]] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    projects: dict[str, str] = field(default_factory=dict)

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


def load_config() -> Config:
    """The user's config, or the defaults if there is no file. Raises `Problem`."""
    config = _read(locations.config_file())
    check_paths(config)
    return config


def _read(path: Path) -> Config:
    try:
        text = path.read_bytes().decode("utf-8-sig")
        return _from_table(tomllib.loads(text))
    except FileNotFoundError:
        if os.environ.get("DEBRIEFD_CONFIG"):
            raise Problem(f"{path}: no such config file") from None
        return Config()
    except OSError as error:
        raise Problem(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Problem(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise Problem(f"{path}: its lists or tables are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        unseen = ". The file has a no-break space, which TOML does not take for a space" * ("\xa0" in text)
        raise Problem(f"{path}: {error}{unseen}") from None
    except (ValueError, Problem) as error:
        raise Problem(f"{path}: {error}") from None


def _from_table(table: dict[str, Any]) -> Config:
    check_keys("", table, [*SECTIONS, "roots", "rules", "prices", "projects"])
    rules = check_keys("rules", table.get("rules", {}), list(RULES))
    roots = check_keys("roots", table.get("roots", {}), list(AGENTS))
    return Config(
        **{name: build(section, name, table.get(name, {})) for name, section in SECTIONS.items()},
        rules={id: build(RULES[id].Options, f"rules.{id}", given) for id, given in sorted(rules.items())},
        roots={agent: convert(tuple[Path, ...], f"roots.{agent}", given) for agent, given in roots.items()},
        prices={model: _price(model, given) for model, given in _named(table, "prices")},
        projects={old: _project_name(old, new) for old, new in _named(table, "projects")},
    )


def _named(table: dict[str, Any], name: str) -> list[tuple[str, object]]:
    """A section whose keys are the user's to choose."""
    section = table.get(name, {})
    return list(check_keys(name, section, list(section) if isinstance(section, dict) else []).items())


def _price(model: str, given: object) -> Price:
    if isinstance(given, dict) and any(isinstance(value, dict) for value in given.values()):
        raise Problem(f'prices.{model}: a name with a dot in it needs quotes, as in [prices."gpt-5.5"]')
    return build(Price, f'prices."{model}"', given)


def _project_name(old: str, new: object) -> str:
    if not isinstance(new, str) or not new.strip():
        raise Problem(f'projects."{old}" is {new!r}, but must be a name. A key with a dot in it needs quotes')
    return new.strip()
