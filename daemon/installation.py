"""What code is installed, and how to run it."""

import os
import sys
from collections.abc import Iterator
from importlib import import_module


def command() -> list[str]:
    """How to run debriefd with no PATH. `-P` keeps the working directory off the import path."""
    return [sys.executable, "-P", "-m", "debriefd.cli"]


def package_files(*packages: str) -> Iterator[str]:
    for package in packages:
        for folder, below, names in os.walk(import_module(f"debriefd.{package}").__path__[0]):
            below[:] = sorted(set(below) - {"__pycache__"})
            yield from (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))
