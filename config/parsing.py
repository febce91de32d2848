"""Builds a section's dataclass from TOML, naming whatever is wrong and what is allowed."""

from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

from debriefd.core.errors import Problem
from debriefd.core.options import DURATION, parse_duration

T = TypeVar("T")

_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}


def describe(kind: Any) -> str:
    """A key's type, in words."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return "one of " + ", ".join(f'"{choice}"' for choice in arguments)
    if origin is tuple:
        return f"a list, each item {describe(arguments[0])}"
    if origin is dict:
        return f"a table, each value {describe(arguments[1])}"
    if origin is UnionType:
        return describe(arguments[0])
    return {timedelta: DURATION, Path: 'a path that is absolute or starts with "~"', **_NOUNS}[kind]


def check_keys(name: str, table: object, allowed: list[str]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise Problem(f"{name} must be a table, written [{name}]")
    for key in table:
        if key not in allowed:
            where = f"{name}.{key}" if name else key
            raise Problem(f"unknown key {where!r}; allowed here: {', '.join(allowed)}")
    return table


def build(section: type[T], name: str, table: object) -> T:
    known = {item.name: item for item in fields(section)}  # type: ignore[arg-type]
    values = {}
    written = check_keys(name, table, list(known))
    for key, given in written.items():
        item = known[key]
        value = values[key] = convert(item.type, f"{name}.{key}", given)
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


def convert(kind: Any, name: str, given: object) -> Any:
    try:
        return _convert(kind, given)
    except (ValueError, RuntimeError, OverflowError):
        # A URL can be a credential.
        shown = "something else" if "://" in repr(given) else repr(given)
        raise Problem(f"{name} is {shown}, but must be {describe(kind)}") from None


def _convert(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _convert(arguments[0], value)
    if origin is Literal and value in arguments:
        return value
    if origin is tuple and isinstance(value, list):
        return tuple(_convert(arguments[0], item) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _convert(arguments[1], item) for key, item in value.items()}
    if kind is timedelta and isinstance(value, str):
        return parse_duration(value)
    if (
        kind is Path
        and isinstance(value, str)
        and "\0" not in value
        and Path(value).expanduser().is_absolute()
    ):
        return Path(value).expanduser()
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    raise ValueError
