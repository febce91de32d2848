"""Runs the processors on events that a test has made."""

from debriefd.core.rows import Rows
from debriefd.processors.pipeline import Pipeline, new_state
from debriefd.processors.settings import Settings


def conclude(events):
    pipeline = Pipeline(new_state(Settings()), Settings(), Rows())
    pipeline.feed(events)
    return pipeline.conclude()
