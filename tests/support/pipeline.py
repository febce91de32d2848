"""Runs the processors on events that a test has made."""

from debriefd.core.rows import Rows
from debriefd.processors.base import Settings
from debriefd.processors.pipeline import Pipeline, new_state


def conclude(events):
    pipeline = Pipeline(new_state(Settings()), Settings(), Rows())
    pipeline.feed(events)
    return pipeline.conclude()
