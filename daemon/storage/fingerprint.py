"""Tells whether stored state was derived by this code, with these settings."""

import sys
from hashlib import blake2b

from debriefd.daemon.installation import package_files
from debriefd.processors.settings import Settings

PICKLED = ("sources", "processors", "daemon.sessions")
"""The packages that derive state. Stored state may name no class from anywhere else."""


def fingerprint(settings: Settings) -> str:
    """Changes with anything that could change what is derived from a transcript."""
    total = blake2b(repr((sys.version_info[:2], settings)).encode(), digest_size=8)
    for path in package_files(*PICKLED):
        with open(path, "rb") as file:
            total.update(file.read())
    return total.hexdigest()
