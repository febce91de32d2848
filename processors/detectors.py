"""The processors that look for corrections."""

from debriefd.processors.base import Processor

DETECTORS: tuple[type[Processor], ...] = ()
