"""What must hold for any rollout: chunking changes nothing, and neither a fault nor a secret gets out."""

import copy
import json
import pickle
import typing
from dataclasses import fields
from types import UnionType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.core.events import Call, Reply, Result
from debriefd.sources.codex.source import CodexSource
from support.codex import FORMS, START, Rollout, blocks, compress, exited, patch, read, still_running
from support.streams import Follower

source = CodexSource()


def steps(text):
    """Every kind of step, each with `text` wherever free text goes."""
    command = f"await tools.exec_command({json.dumps({'cmd': f'cat {text}', 'workdir': text})})"
    notice = json.dumps({"agent_path": text, "status": {"errored": f"{text}!"}})
    return [
        lambda r: r.injected(f"# AGENTS.md instructions for {text}").user(text),
        lambda r: r.injected(f"<skill><name>{text}</name><path>{text}/SKILL.md</path></skill>"),
        lambda r: r.add("turn_context", {"cwd": text}).event("thread_name_updated", thread_name=text),
        lambda r: r.item("reasoning", summary=blocks(text)).say(text).typed(f"<heartbeat> {text}"),
        lambda r: r.run(f"sed -n '1,9p' {text}", text, workdir=text).run(f"rg x {text}", text, 2),
        lambda r: r.edit(text).edit("a.json", text).call("view_image", {"path": text}, [{"image_url": text}]),
        lambda r: r.call("shell", {"command": ["bash", "-lc", f"cd '{text}' && apply_patch {patch('a')}"]}),
        lambda r: r.call("exec_command", {"cmd": f"make {text}"}, still_running(7, text)),
        lambda r: r.poll(7, still_running(7, text), text),
        lambda r: r.poll(7, exited(1, text)),
        lambda r: r.call("update_plan", {"plan": [{"step": text, "status": text}]}),
        lambda r: r.call("request_user_input", {text: text}, {"answers": {"q": {"answers": [text]}}}),
        lambda r: r.call("spawn_agent", {"message": text, "agent_type": text}, {"agent_id": text}),
        lambda r: r.call("wait_agent", {"targets": [text]}, {"status": {text: {"completed": text}}}),
        lambda r: r.injected(f"<subagent_notification>{notice}</subagent_notification>"),
        lambda r: r.mail("FINAL_ANSWER", text, text, f"{text}?"),
        lambda r: r.use(text, {"q": text}, namespace="mcp__x").event(
            "mcp_tool_call_end", call_id=r.last_call
        ),
        lambda r: r.item("web_search_call", action={"query": text}),
        lambda r: r.script(command).ran(f"cat {text}", text, 1).printed(text),
        lambda r: r.script(command).printed(json.dumps({"session_id": 8, "output": text})),
        lambda r: r.script(command).printed(text, status="running with cell ID 1"),
        lambda r: r.call("wait", {"cell_id": "1"}, blocks("Script completed\n", text)),
        lambda r: r.script(f"tools.exec_command(x) // {text}").ran(f"ls {text}", cwd=text),
        lambda r: r.patched(f"{text} .json", type="add", content=text).threw(text),
        lambda r: r.event("task_complete", error={"message": text}).event(
            "turn_aborted", reason="interrupted"
        ),
    ]


def everything(form, text="cart.py", **meta):
    rollout = Rollout(form, **meta)
    for step in steps(text):
        step(rollout)
    return rollout


@given(
    form=st.sampled_from(FORMS),
    forked=st.booleans(),
    chosen=st.lists(st.sampled_from(steps("café.py")), max_size=30),
    cuts=st.lists(st.floats(0, 1), max_size=12),
    limit=st.sampled_from([1, 700, 1 << 20]),
)
def test_any_chunking_gives_the_events_of_one_pass(tmp_path_factory, form, forked, chosen, cuts, limit):
    rollout = Rollout(form, start=START + 60)
    if forked and form != "bare":
        rollout.copy(everything(form)).task()
    for step in chosen:
        step(rollout)
    path, data = rollout.write(tmp_path_factory.mktemp("chunks")), rollout.bytes()
    whole = read(path)
    follower = Follower(source, path, limit=limit)
    for cut in [*sorted(cuts), 1]:
        path.write_bytes(data[: int(cut * len(data))])
        follower.read()
    follower.read(final=True)
    assert (follower.events, follower.tally) == (whole.events, whole.tally)
    assert read(compress(path), limit=limit).events == whole.events
    assert not whole.tally.skipped

    called = set()
    for event in whole.events:
        if type(event) is Call:
            assert event.key not in called
            called.add(event.key)
        elif type(event) is Result:
            called.remove(event.key)


def conforms(value, kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is UnionType:
        return any(conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin in (list, tuple):
        return type(value) is origin and all(conforms(item, parts[0]) for item in value)
    return type(value) is (origin or kind)


def places(value):
    """Every container in `value`, with each of its keys."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def mutants(rollout, replace):
    """Each field in turn replaced, those of JSON inside a string too, amid the records around it."""
    end = len(rollout.records)
    lines = [json.dumps(record) for record in rollout.say("The end.").records]
    done = set()
    for number, record in enumerate(copy.deepcopy(rollout.records[:end])):
        payload = record.get("payload", record)
        shape = str([key for _, key in places(record)]) + str(
            [payload.get(name) for name in ("type", "name")]
        )
        inner = next((name for name in ("arguments", "output") if str(payload.get(name))[:1] == "{"), None)
        nested = json.loads(payload[inner]) if inner else {}
        if (shape := shape + str(list(nested))) in done:
            continue
        done.add(shape)
        for holder, key in [*places(record), *places(nested)]:
            kept = holder.copy()
            replace(holder, key)
            if any(holder is each for each, _ in places(nested)) or holder is nested:
                line = json.dumps(record).replace(json.dumps(payload[inner]), json.dumps(json.dumps(nested)))
            else:
                line = json.dumps(record)
            holder.clear()
            (holder.update if isinstance(holder, dict) else holder.extend)(kept)
            before, after = lines[max(number - 4, 1) : number], lines[number + 1 : min(number + 4, end)]
            yield "\n".join([*lines[: min(number, 1)], *before, line, *after, *lines[end:]])


def read_mutants(tmp_path, form, replace):
    path = tmp_path / "rollout.jsonl"
    for text in mutants(everything(form), replace):
        path.write_text(text.replace('\\"DEEP\\"', DEEP).replace('"DEEP"', DEEP))
        yield source.identify(str(path)), read(path)


DEEP = "[" * 900 + "]" * 900
MISSING = object()


@pytest.mark.parametrize(
    ("form", "wrong"),
    [
        *(("paginated", wrong) for wrong in (MISSING, -(10**30), [{"text": 1}], {"type": []}, "DEEP")),
        ("legacy", 1.5),
        ("bare", "\ud800"),
    ],
    ids=lambda value: "missing" if value is MISSING else ascii(value),
)
def test_a_field_of_the_wrong_shape_lets_nothing_escape(tmp_path, form, wrong):
    def replace(holder, key):
        holder.pop(key) if wrong is MISSING else holder.__setitem__(key, wrong)

    tried = 0
    for identity, got in read_mutants(tmp_path, form, replace):
        tried += 1
        assert got.of(Reply)[-1].text == "The end." if got.cursor.parser.header.id else got.tally.records
        for value in (identity, *got.events):
            assert all(conforms(getattr(value, each.name), each.type) for each in fields(value)), value
        json.dumps([call.input for call in got.of(Call)], ensure_ascii=False).encode()
    assert tried > 100


SECRET = "Zq7Zq7Zq7Zq7Zq7Zq7Zq7"
SECRETS = (f"sk-{SECRET}", f"Bearer {SECRET}", f"postgres://me:{SECRET}@db/x", f"x/../token='{SECRET}'")


def assert_clean(*things):
    assert SECRET[:9].encode() not in pickle.dumps(things)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("full", [False, True])
def test_a_secret_in_any_text_reaches_no_event_or_cursor(tmp_path, form, secret, full):
    rollout, path = everything(form, secret, cwd=secret), tmp_path / "rollout.jsonl"
    follower, written = Follower(source, path, full=full), b""
    for line in rollout.bytes().splitlines(keepends=True):
        path.write_bytes(written := written + line)
        assert_clean(follower.read(), follower.cursor)
    assert b"REDACTED" in pickle.dumps(follower.events)
    tables = [table.changed for table in follower.rows.values()]
    assert_clean(follower.read(final=True), follower.tally, tables, source.identify(str(path)))


@pytest.mark.parametrize("form", FORMS)
def test_nor_does_one_in_any_other_field(tmp_path, form):
    for identity, got in read_mutants(
        tmp_path, form, lambda holder, key: holder.__setitem__(key, SECRETS[0])
    ):
        assert_clean(
            identity, got.events, got.cursor, got.tally, [each.changed for each in got.rows.values()]
        )


def test_the_cursor_does_not_grow_with_the_session(tmp_path):
    def cursor_size(rounds):
        rollout = Rollout()
        for number in range(rounds):
            rollout.use("exec_command", {"cmd": "never answered"})
            rollout.call("exec_command", {"cmd": "serve"}, still_running(number))
            rollout.script("tools.exec_command({cmd: 'make'})").printed()
            rollout.script("tools.exec_command({cmd: 'never ends'})")
        follower = Follower(source, rollout.write(tmp_path))
        follower.read()
        return len(pickle.dumps(follower.cursor))

    assert cursor_size(400) < 1.05 * cursor_size(200) < 40_000
