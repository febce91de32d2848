"""Detectors for the error types of the index, one to a file."""

from debriefd.processors.base import Processor

TAXONOMY: tuple[type[Processor], ...] = ()
