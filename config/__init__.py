"""The optional config file: reading it, naming whatever is wrong in it, and changing one key."""

import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import timedelta
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from debriefd.config import sections
from debriefd.config.destinations import check_paths
from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.core.files import rewrite
from debriefd.core.options import DURATION, parse_duration
from debriefd.processors.base import Settings, TriggerSettings
from debriefd.processors.rules import RULES
from debriefd.sources.registry import AGENTS, source_for

_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}


@dataclass(frozen=True)
class Config:
    daemon: sections.DaemonSettings = sections.DaemonSettings()
    paths: sections.PathSettings = sections.PathSettings()
    notify: sections.NotifySettings = sections.NotifySettings()
    retention: sections.RetentionSettings = sections.RetentionSettings()
    triggers: TriggerSettings = TriggerSettings()
    reflection: sections.ReflectionSettings = sections.ReflectionSettings()
    index: sections.IndexSettings = sections.IndexSettings()
    timeline: sections.TimelineSettings = sections.TimelineSettings()
    model: sections.ModelSettings = sections.ModelSettings()
    mcp: sections.McpSettings = sections.McpSettings()
    rules: dict[str, Any] = field(default_factory=dict)
    roots: dict[str, tuple[Path, ...]] = field(default_factory=dict)
    prices: dict[str, sections.Price] = field(default_factory=dict)
    projects: dict[str, str] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return Settings(self.rules, self.triggers)

    @property
    def data_dir(self) -> Path:
        return self.paths.data or Path(locations.default_data_name())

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


SECTIONS: dict[str, Any] = {item.name: item.type for item in fields(Config) if is_dataclass(item.type)}


def load_config() -> Config:
    """The user's config, or the defaults if there is no file. Raises `Problem`."""
    config = _read(locations.config_file())
    check_paths(config)
    return config


def is_written(section: str, key: str) -> bool:
    """Whether the file has the key, even if with its default value."""
    path = locations.config_file()
    return path.exists() and key in tomllib.loads(path.read_text("utf-8-sig")).get(section, {})


def write_setting(section: str, key: str, value: str) -> None:
    """All else stays as the user wrote it. Call it only on a file that `load_config` takes."""
    import tomlkit

    def change(text: str) -> str:
        document = tomlkit.parse(text)
        document.setdefault(section, {})[key] = value
        return tomlkit.dumps(document)

    rewrite(locations.config_file(), change)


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
    _keyed("", table, [*SECTIONS, "roots", "rules", "prices", "projects"])
    rules = _keyed("rules", table.get("rules", {}), RULES)
    roots = _keyed("roots", table.get("roots", {}), AGENTS)
    prices, projects = (_keyed(name, table.get(name, {})) for name in ("prices", "projects"))
    return Config(
        **{name: _build(section, name, table.get(name, {})) for name, section in SECTIONS.items()},
        rules={id: _build(RULES[id].Options, f"rules.{id}", given) for id, given in sorted(rules.items())},
        roots={agent: _convert(tuple[Path, ...], f"roots.{agent}", given) for agent, given in roots.items()},
        prices={model: _price(model, given) for model, given in prices.items()},
        projects={old: _project_name(old, new) for old, new in projects.items()},
    )


def _price(model: str, given: object) -> Any:
    if isinstance(given, dict) and any(isinstance(value, dict) for value in given.values()):
        raise Problem(f'prices.{model}: a name with a dot in it needs quotes, as in [prices."gpt-5.5"]')
    return _build(sections.Price, f'prices."{model}"', given)


def _project_name(old: str, new: object) -> str:
    if not isinstance(new, str) or not new.strip():
        raise Problem(f'projects."{old}" is {new!r}, but must be a name. A key with a dot in it needs quotes')
    return new.strip()


def _keyed(name: str, table: object, allowed: Collection[str] = ()) -> dict[str, Any]:
    """With no keys `allowed`, they are the user's to choose."""
    if not isinstance(table, dict):
        raise Problem(f"{name} must be a table, written [{name}]")
    for key in table:
        if allowed and key not in allowed:
            where = f"{name}.{key}" if name else key
            raise Problem(f"unknown key {where!r}; allowed here: {', '.join(allowed)}")
    return table


def _build(section: Any, name: str, table: object) -> Any:
    known = {item.name: item for item in fields(section)}
    values = {}
    written = _keyed(name, table, known)
    for key, given in written.items():
        item = known[key]
        value = values[key] = _convert(item.type, f"{name}.{key}", given)
        least, most = item.metadata["least"], item.metadata["most"]
        if least is not None and not value >= least:
            raise Problem(f"{name}.{key} is {given!r}, but must be at least {least}")
        if most is not None and not value <= most:
            raise Problem(f"{name}.{key} is {given!r}, but must be at most {most}")
    try:
        if check_wording := getattr(section, "check_wording", None):
            check_wording(written)
        return section(**values)
    except ValueError as error:
        raise Problem(f"{name}.{error}") from None


def _convert(kind: Any, name: str, given: object) -> Any:
    try:
        return _converted(kind, given)
    except (ValueError, RuntimeError, OverflowError):
        # A URL can be a credential.
        shown = "something else" if "://" in repr(given) else repr(given)
        raise Problem(f"{name} is {shown}, but must be {_describe(kind)}") from None


def _converted(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _converted(arguments[0], value)
    if origin is Literal and value in arguments:
        return value
    if origin is tuple and isinstance(value, list):
        return tuple(_converted(arguments[0], item) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _converted(arguments[1], item) for key, item in value.items()}
    if kind is timedelta and isinstance(value, str):
        return parse_duration(value)
    if kind is Path and isinstance(value, str) and "\0" not in value and value.startswith(("/", "~")):
        return Path(value).expanduser()
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    raise ValueError


def _describe(kind: Any) -> str:
    """A key's type, in words."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return "one of " + ", ".join(f'"{choice}"' for choice in arguments)
    if origin is tuple:
        return f"a list, each item {_describe(arguments[0])}"
    if origin is dict:
        return f"a table, each value {_describe(arguments[1])}"
    if origin is UnionType:
        return _describe(arguments[0])
    return {timedelta: DURATION, Path: 'a path that is absolute or starts with "~"', **_NOUNS}[kind]
