"""Journals outlive the code that wrote them, so `events.json` lists every tag and field ever stored."""

import json
from dataclasses import fields
from pathlib import Path

from debriefd.core.events import EVENT_TYPES

STORED = json.loads(Path(__file__).with_name("events.json").read_text())


def test_tags_and_fields_are_as_listed():
    """Add to the list, for a new event or a new field with a default. Never change or remove."""
    assert {tag: [item.name for item in fields(kind)] for tag, kind in EVENT_TYPES.items()} == STORED


def test_every_event_type_has_a_tag_of_its_own():
    assert [kind for kind in EVENT_TYPES.values() if "tag" not in vars(kind)] == []
    assert len(EVENT_TYPES) == len(set(EVENT_TYPES.values()))
