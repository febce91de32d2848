"""What holds for any session, any timing and any damage."""

import copy
import json
import pickle
import re
import tempfile
from contextlib import closing, contextmanager
from dataclasses import fields
from itertools import cycle
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.core.events import EVENT_TYPES, Title, UserMessage
from debriefd.sources.base import SourceError
from debriefd.sources.opencode.source import OpenCodeSource
from debriefd.store.journal import pack_events
from support.opencode import STORES, V1, V2, bash, tool
from support.streams import Follower, read_all

REFUSAL = "The user rejected permission to use this specific tool call with the following feedback: No"
HANDBACK = '<task id="ses_kid" state="completed">\n<task_result>\nFound\n</task_result>\n</task>'


def queue_during_a_call(session):
    message = session.respond(tool("bash", status="running", command="make"), finish=False)
    session.user("Also this")
    session.end_call(message, 1, bash("make", "boom", exit=1))
    session.finish(message)


def crash(session):
    session.respond(
        "Half", bash("ls"), tool("read", status="running"), tool("edit", status="pending"), finish=False
    )


ACTS = [
    lambda s: s.user("Please fix it"),
    lambda s: s.user(HANDBACK, synthetic=True),
    lambda s: s.respond("Done."),
    lambda s: s.respond(
        "Two.", tool("read", filePath="a", offset=2, metadata={"loaded": ["/A.md"]}), bash("ls")
    ),
    lambda s: s.respond(tool("edit", error=REFUSAL, filePath="a.json", newString="{}")),
    lambda s: s.respond(tool("task", prompt="Look", metadata={"sessionId": "ses_kid", "background": True})),
    lambda s: s.respond(tool("task", HANDBACK, prompt="Look", subagent_type="explore")),
    lambda s: s.respond(tool("skill", metadata={"name": "deploy", "dir": "/skills"})),
    lambda s: s.respond(tool("question", metadata={"answers": [["Yes"]]}), tool("mcp_x", query="q")),
    lambda s: s.respond(tool("todowrite", todos=[{"content": "A", "status": "pending"}])),
    lambda s: s.respond(
        tool("patch", patchText="*** Add File: a.json\n+{}"), tool("grep", pattern="x", path="b")
    ),
    lambda s: s.finish(s.respond("Cut", finish=False), "MessageAbortedError"),
    lambda s: s.finish(s.respond(finish=False), "APIError"),
    queue_during_a_call,
    crash,
]


@contextmanager
def scratch(kind):
    with tempfile.TemporaryDirectory() as folder, closing(kind(Path(folder))) as store:
        yield store


def followed(kind, acts, reads, limit):
    """Play the acts, and after each write do the next of `reads`. Gives that follower and one pass."""
    source, reads = OpenCodeSource(), cycle(reads)
    with scratch(kind) as store:
        session = store.session()
        follower, stamps = Follower(source, session.path, limit=limit), [None]

        def read_if_changed(final):
            stamps.append(source.stat(session.path))
            if final or stamps[-1] != stamps[-2]:
                follower.read(final)

        store.after_write = lambda: (final := next(reads)) is None or read_if_changed(final)
        for act in acts:
            ACTS[act](session)
        read_if_changed(False)
        fresh = Follower(source, session.path)
        fresh.read()
        assert len(follower.events) >= len(fresh.events), "a change did not show in the stamp"
        follower.read(final=True)
        return follower, read_all(source, session.path)


acts = st.lists(st.integers(0, len(ACTS) - 1), min_size=1, max_size=10)
limits = st.sampled_from([1, 600, 1 << 20])


@pytest.mark.parametrize("kind", STORES)
@given(acts, st.lists(st.sampled_from([None, False]), min_size=1), limits)
def test_any_interleaving_of_writes_and_reads_gives_one_pass(kind, acts, reads, limit):
    follower, whole = followed(kind, acts, reads, limit)
    assert follower.events == whole.events
    assert follower.tally == whole.tally


@pytest.mark.parametrize("kind", [V1, V2])
@given(acts, st.lists(st.sampled_from([None, False, True]), min_size=1), limits)
def test_final_reads_in_between_lose_and_double_nothing(kind, acts, reads, limit):
    """They can only send a message sooner, before it is known to have been queued."""

    def moments(read):
        return sorted((type(event).__name__, event.moment) for event in read.events)

    follower, whole = followed(kind, acts, reads, limit)
    assert moments(follower) == moments(whole)
    assert [e.text for e in follower.of(UserMessage) if e.via == "rejection"] == ["No"] * acts.count(4)
    assert follower.tally == whole.tally


def rich_export(kind):
    with scratch(kind) as store:
        session = store.session()
        for act in ACTS:
            act(session)
        session.part(session.respond("Last"), type="reasoning", text="Hmm")
        if kind is V2:
            session.add(type="skill", name="ship")
            session.add(type="location-switched", location={"directory": "/b"})
            session.add(type="idle", outcome="failed", error={"type": "x", "message": "y"})
        else:
            session.part(session.add(role="user"), type="subtask", command="review")
            session.respond("There", path={"cwd": "/b"})
        return json.loads(json.dumps(session.export()))


@pytest.fixture(scope="module", params=[V1, V2])
def export(request):
    return rich_export(request.param)


def places(value):
    """Every container in `value` with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def read_text(text, **options):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        source = OpenCodeSource()
        source.stat(file.name)
        return source.identify(file.name), read_all(source, file.name, **options)


def fits(value, hint):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return value in arguments
    if origin is UnionType:
        return any(fits(value, each) for each in arguments)
    if origin in (list, tuple):
        return type(value) is origin and all(fits(each, arguments[0]) for each in value)
    return hint is Any or type(value) is (origin or hint)


MISSING = object()
NESTED = {"<list 900>": "[" * 900 + "]" * 900, "<dict 990>": '{"a":' * 990 + "1" + "}" * 990}
WRONG = [
    MISSING,
    None,
    True,
    -1,
    1.5,
    1e300,
    10**30,
    float("nan"),
    "",
    "x\ud800",
    [],
    [[1], None],
    {},
    {"a": {}},
]


@pytest.mark.parametrize("wrong", [*WRONG, *NESTED], ids=lambda wrong: ascii(wrong)[:8])
def test_a_wrong_value_in_any_field_gives_only_well_typed_events(export, wrong):
    tried = set()
    for message in export["messages"]:
        document = {"info": dict(export["info"]), "messages": [copy.deepcopy(message)]}
        fixed = places(document if message is export["messages"][0] else document["messages"])
        for holder, key in list(fixed):
            shape = (key, re.sub(r"\d+", "", repr(holder)))
            if shape in tried:
                continue
            tried.add(shape)
            whole = holder.copy()
            if wrong is MISSING:
                del holder[key]
            else:
                holder[key] = wrong
            text = json.dumps(document)
            holder.clear()
            holder.update(whole) if isinstance(holder, dict) else holder.extend(whole)
            if isinstance(wrong, str) and wrong in NESTED:
                text = text.replace(f'"{wrong}"', NESTED[wrong])
            try:
                _, read = read_text(text)
            except SourceError:
                assert holder is document or wrong in NESTED
                continue
            for event in read.events:
                assert all(fits(getattr(event, each.name), each.type) for each in fields(event)), event
            pack_events(read.events)
            orjson.dumps(read.tally)


@pytest.mark.parametrize("kind", [V1, V2])
@pytest.mark.parametrize("wrong", [None, "text", b"\xff", 1.5, -1])
def test_a_wrong_value_in_any_column_is_at_worst_a_source_error(kind, wrong):
    with scratch(kind) as store:
        session = store.session()
        for act in ACTS[:4]:
            act(session)
        for table in ["session", "message", "part"] if kind is V1 else ["session_v2", "session_message"]:
            (rowid, *row), source = (
                store.db.execute(f"SELECT rowid, * FROM {table}").fetchone(),
                OpenCodeSource(),
            )
            for (_, column, *_), right in zip(
                store.db.execute(f"PRAGMA table_info({table})").fetchall(), row, strict=True
            ):
                change = f"UPDATE {table} SET {column} = ? WHERE rowid = {rowid}"
                store.db.execute(change, (wrong,))
                for entry in source.scan(store.root, print):
                    try:
                        source.identify(entry.path)
                        assert read_all(source, entry.path).events
                    except SourceError:
                        assert column in ("time_created", "seq")
                store.db.execute(change, (right,))


SECRET = "ghp_" + "a1B2c3D4e5" * 4
STRUCTURE = {"type", "role", "status", "tool", "name"}


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("padding", [0, 140, 585, 2980])
def test_a_secret_in_every_string_reaches_nothing(export, full, padding):
    planted = copy.deepcopy(export)
    for holder, key in list(places(planted)):
        if isinstance(holder[key], str) and key not in STRUCTURE:
            holder[key] += f" {'.' * padding} {SECRET} {'.' * padding}"
        elif key == "input" and isinstance(holder[key], dict):
            holder[key] |= {SECRET: [{SECRET: SECRET}]}
    identity, read = read_text(json.dumps(planted), full=full)
    assert {type(event) for event in read.events} >= {
        EVENT_TYPES[tag]
        for tag in "Context Title UserMessage Turn Thinking Reply Call Result Report Skill Notice".split()
    }
    assert SECRET[:12].encode() not in pickle.dumps(
        (identity, read.events, read.cursor, read.tally, read.rows)
    )


def test_a_secret_as_any_one_string_reaches_nothing(export):
    for holder, key in places(export):
        if isinstance(right := holder[key], str):
            holder[key] = SECRET
            text = json.dumps(export)
            holder[key] = right
            identity, read = read_text(text)
            assert SECRET.encode() not in pickle.dumps(
                (identity, read.events, read.cursor, read.tally, read.rows)
            )


@pytest.mark.parametrize("kind", STORES)
def test_a_secret_in_an_id_or_a_title_reaches_nothing(kind):
    source = OpenCodeSource()
    with scratch(kind) as store:
        session = store.session(f"ses_ {SECRET}", title=SECRET, directory=SECRET, parentID=SECRET)
        session.respond("Hi", id=SECRET)
        session.respond("Unsettled", id=f"{SECRET} 2", finish=False)
        read = read_all(source, session.path)
        assert read.of(Title)
        assert SECRET.encode() not in pickle.dumps((source.identify(session.path), read.events, read.cursor))
