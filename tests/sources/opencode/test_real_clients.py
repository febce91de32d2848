"""The makers' clients, followed while they run into what the scripted samples do not hold."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest

from debriefd.core import events
from debriefd.core.events import Activity, Mode, Result, Title, TurnEnd, UserMessage
from debriefd.sources.base import SourceError
from support.clients import OpenCode1, OpenCode2
from support.scripted_model import Call, ScriptedModel
from support.streams import Follower, read_all


@pytest.mark.parametrize("kind", [OpenCode1, OpenCode2])
def test_outcomes_as_the_client_records_them(source, home, kind):
    client = kind(home)
    config = home / ".config/opencode/opencode.json"
    permission = {"edit": "ask", "bash": {"*": "allow", "rm *": "deny"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"permission": permission}))
    slow, path = client.shell("sleep 9"), "filePath" if kind is OpenCode1 else "path"
    steps = [
        *map(client.shell, ["seq 9000", "seq 9000", "grep absent check.sh", "false", "rm absent"]),
        Call(slow.name, slow.input | {"timeout": 200}),
        Call("write", {path: str(client.project / "a.txt"), "content": "a"}),
    ]
    followers = {}

    def follow():
        for entry in source.scan(home / ".local/share/opencode", lambda *problem: warnings.append(problem)):
            followers.setdefault(entry.path, Follower(source, entry.path)).read()

    def reply(request):
        if not request.tools:
            return "A title"
        follow()
        return steps.pop(0) if steps else "Finished"

    warnings = []
    with ScriptedModel(reply) as model:
        client.run(model, *client.session("Do the thing"))
    follow()
    (live,) = followers.values()
    results = live.of(Result)
    # 1.x records the last refusal as the user's, though there was nobody to ask.
    outcomes = [each.outcome for each in results]
    assert outcomes == ["ok", "ok", "ok", "failed", "cancelled", "failed", "cancelled"]
    assert results[0].digest == results[1].digest
    assert [each.text for each in live.of(UserMessage)] == ["Do the thing"]
    followed, whole = (
        [e for e in read.events if type(e) not in (Title, Activity)]
        for read in (live, read_all(source, live.path))
    )
    assert followed == whole
    assert (warnings, live.tally.skipped, live.tally.unknown) == ([], {}, {})


@pytest.mark.parametrize("kind", [OpenCode1, OpenCode2])
def test_a_command_is_known_while_it_runs(source, home, kind):
    client, followers = kind(home), {}
    sign = Activity if kind is OpenCode1 else events.Call  # 2.x does not mark a start.
    gate = client.project / "seen"
    steps = [
        client.shell("echo begun; for n in $(seq 200); do [ -e seen ] && exit 0; sleep 0.1; done; exit 1")
    ]

    def follow():
        for entry in source.scan(home / ".local/share/opencode", lambda *_: None):
            with suppress(SourceError):
                followers.setdefault(entry.path, Follower(source, entry.path)).read()

    with (
        ScriptedModel(lambda ask: steps.pop() if ask.tools and steps else "Done") as model,
        ThreadPoolExecutor() as pool,
    ):
        run = pool.submit(client.run, model, *client.session("Do the thing"))
        while wait([run], timeout=0.2).not_done:
            follow()
            if any(each.of(sign) for each in followers.values()):
                gate.touch()
    run.result()
    follow()
    (live,) = followers.values()
    assert [each.outcome for each in live.of(Result)] == ["ok"]
    assert [each.headless for each in live.of(Mode)] == [True]
    assert [each.reason for each in live.of(TurnEnd)] == ["done"]
