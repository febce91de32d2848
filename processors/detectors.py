"""The processors that look for corrections."""

from debriefd.processors.base import Processor
from debriefd.processors.triggers.detector import TriggerDetector

DETECTORS: tuple[type[Processor], ...] = (TriggerDetector,)
