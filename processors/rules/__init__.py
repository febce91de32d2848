"""The diagnostic rules, one to a file."""

from debriefd.processors.rules.base import Rule

RULES: dict[str, type[Rule]] = {}
