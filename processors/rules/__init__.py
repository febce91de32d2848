"""The diagnostic rules, one to a file."""

from typing import Any

RULES: dict[str, Any] = {}
