"""Following a session that changes in place, is reverted, forked or upgraded."""

import pickle
from pathlib import Path

import pytest

from debriefd.core.events import Call, Reply, Result, Title, UserMessage
from debriefd.core.rows import Rows
from debriefd.sources.base import Reading, Rewritten, Tally
from support.opencode import START, V1, V2, Shards, bash, kept_by_an_upgrade, tool
from support.streams import Follower, read_all


def names(events):
    return [type(event).__name__ for event in events]


def chat(session, rounds):
    for number in range(rounds):
        session.user(f"Request {number}")
        session.respond("On it.", bash("make", "boom", exit=1), tool("read", filePath="a"))
        session.respond("Done.")
    return session


def test_a_call_is_sent_once_as_soon_as_it_is_made(source, store):
    session = store.session()
    session.user("Go")
    message = session.respond(tool("bash", status="running", command="make"), finish=False)
    follower = Follower(source, session.path)
    assert names(follower.read()) == ["Context", "Title", "UserMessage", "Turn", "Call"]
    reading = Reading(Rows(), Tally())
    source.read(session.path, follower.cursor, reading)
    assert reading.held
    session.end_call(message, 1, bash("make"))
    session.finish(message)
    assert names(follower.read()) == ["Result", "Usage"]
    assert follower.read(final=True) == []


def test_a_call_that_outlasts_a_final_read_still_gets_its_result(source, store):
    session = store.session()
    message = session.respond("Building.", tool("bash", status="running", command="make"), finish=False)
    session.user("And lint")
    follower = Follower(source, session.path)
    assert names(follower.read())[2:] == ["Turn", "Reply", "Call"]  # A queued message does not end the call.
    assert names(follower.read(final=True)) == ["UserMessage"]
    session.end_call(message, 2, bash("make", "boom", exit=1))
    session.finish(message)
    assert follower.read(final=True)[0].outcome == "failed"
    assert follower.tally == read_all(source, session.path).tally


@pytest.mark.parametrize("status", ["pending", "running"])
def test_a_call_left_behind_does_not_block_what_follows(source, store, status):
    session = store.session()
    session.respond(tool("bash", status=status, command="sleep 99"), finish=False)
    session.user("Try again")
    session.respond("Trying.")
    follower = Follower(source, session.path)
    follower.read()
    assert [each.outcome for each in follower.of(Result)] == ["cancelled"]
    assert [each.text for each in follower.of(Reply)] == ["Trying."]


def test_ids_that_sort_against_time_are_ordered_by_time(source, store):
    session = store.session()
    follower = Follower(source, session.path)
    for id in ("msg_fff", "msg_ffe", "msg_000"):
        session.respond(id, id=id)
        follower.read()
    assert [each.text for each in follower.of(Reply)] == ["msg_fff", "msg_ffe", "msg_000"]
    assert read_all(source, session.path).events == follower.events


def test_many_messages_of_one_millisecond(source, store):
    session = store.session()
    follower = Follower(source, session.path)
    for _ in range(30):
        session.respond("Same", at=START)
        follower.read(final=True)
    assert len({each.moment for each in follower.of(Reply)}) == len(follower.of(Reply)) == 30


@pytest.mark.parametrize("keep", [0, 3, 17])
def test_a_revert_asks_for_a_replay(source, store, keep):
    session = chat(store.session(), 6)
    follower = read_all(source, session.path)
    session.revert(keep)
    chat(session, 7)
    with pytest.raises(Rewritten):
        follower.read()


def test_reverting_what_only_a_final_read_has_shown_asks_for_a_replay(source, store):
    session = chat(store.session(), 1)
    session.respond("Half", finish=False)
    follower = read_all(source, session.path)
    session.revert(3)
    with pytest.raises(Rewritten):
        follower.read()


def test_a_message_dated_long_before_the_cursor_is_found_by_the_final_read(source, make):
    session = chat(make(V1).session(), 8)
    follower = read_all(source, session.path)
    session.user("The clock was set back", at=START)
    with pytest.raises(Rewritten):
        follower.read(final=True)


@pytest.mark.parametrize(("old", "new"), [(Shards, V1), (V1, V2)])
def test_an_upgrade_keeps_identity_and_moments_but_not_the_cursor(source, make, old, new):
    session = chat(make(old).session(), 2)
    before, identity = read_all(source, session.path), source.identify(session.path)
    for message in session.messages:
        if "completed" in message.info["time"]:
            message.info["time"]["completed"] += 5000
    upgraded = session.copy_to(make(new), session.id)
    assert kept_by_an_upgrade(read_all(source, upgraded.path).events) == kept_by_an_upgrade(before.events)
    assert source.identify(upgraded.path) == identity
    assert max(source.scan(session.store.root, print), key=lambda each: each.mtime).path == upgraded.path
    before.path = upgraded.path
    with pytest.raises(Rewritten):
        before.read()


def test_a_fork_shares_only_the_moments_that_it_copied(source, store):
    origin = chat(store.session(), 1)
    fork = origin.copy_to(store, "ses_fork")
    copied = {each.moment for each in read_all(source, origin.path).events}
    one, other = ({each.moment for each in read_all(source, chat(s, 1).path).events} for s in (origin, fork))
    assert one & other == copied < one


def test_sessions_begun_in_one_millisecond_share_no_moment(source, store):
    moments = []
    for number, (prompt, parent) in enumerate([("A", None), ("B", None), ("A", "ses_0"), ("A", "ses_0")]):
        store.now = START
        session = store.session(f"ses_{number}", parentID=parent, title="New session - today")
        session.user(prompt)
        session.respond("Sure.", bash("ls"))
        moments += [each.moment for each in read_all(source, session.path).events]
    assert len(set(moments)) == len(moments) == 28


def test_a_title_is_sent_when_there_is_one_and_when_it_changes(source, store):
    session = chat(store.session(title="New session - 2026-05-28"), 1)
    follower = read_all(source, session.path)
    for title in ("First", "First", "Second"):
        session.rename(title)
        follower.read()
    assert [each.text for each in follower.of(Title)] == ["First", "Second"]


def test_a_limit_of_one_reads_one_message_and_skip_passes_one_over(source, store):
    session = chat(store.session(), 1)
    first, second = Reading(Rows(), Tally(), limit=1), Reading(Rows(), Tally(), skip=True)
    source.read(session.path, source.read(session.path, None, first), second)
    assert (first.more, first.tally.records) == (True, 1)
    assert names(second.events) == ["Turn", "Reply", "Usage", "TurnEnd"]
    assert second.tally.skipped == {"crashed the reader": 1}


def test_the_cursor_does_not_grow(source, store):
    session = chat(store.session(), 5)
    follower = read_all(source, session.path)
    size = len(pickle.dumps(follower.cursor))
    chat(session, 30)
    follower.read()
    assert len(pickle.dumps(follower.cursor)) < size + 50 < 1000


def test_a_shard_that_stays_broken_is_waited_for_until_the_final_read(source, make):
    session = chat(make(Shards).session(), 2)
    Path(f"{session.store.root}/storage/part/{session.messages[1].id}/prt_0002.json").write_text('{"ty')
    follower = Follower(source, session.path)
    follower.read()
    assert follower.of(Call) == []
    follower.read(final=True)
    assert (len(follower.of(Call)), len(follower.of(UserMessage))) == (3, 2)
    assert follower.tally.skipped == {"not JSON": 1}


def test_a_row_that_is_not_json_is_counted_and_keeps_its_number(source, database):
    session = chat(database.session(), 1)
    table = "session_message" if isinstance(database, V2) else "message"
    database.db.execute(f"UPDATE {table} SET data = x'7bff' WHERE id = ?", (session.messages[1].id,))
    read = read_all(source, session.path)
    assert ([each.line for each in read.of(Reply)], read.tally.skipped) == ([3], {"not JSON": 1})
