"""`sessions` and `analyze`, with and without a model."""

import json
import os
import shutil

import orjson
import pytest
import yaml

from debriefd.config import Config
from debriefd.ingest.loading import load_session
from debriefd.outputs.index.review import batch_sizes, excerpt_of
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.store.ledger import Ledger
from support.claude import START, Transcript
from support.cli import run, write_config
from support.scripted_model import ScriptedModel, failure

CLAUDE = ("--ide", "claude", "--min-bytes", "0")
SECRET = "sk-abcdefghij0123456789"


def session(number, request="Fix the cart total", **options):
    return Transcript(f"{number:08}-2222-4333-8444-555555555555", start=START + number, **options).user(
        request
    )


def forbidden(number):
    return session(number, "Don't use npm").bash("npm test")


def settle(transcript, home):
    path = transcript.write(home)
    os.utime(path, (START, START))
    return str(path)


def listed(*arguments):
    return run("sessions", *arguments).stdout.splitlines()


def analyze(*arguments):
    return json.loads(run("analyze", "--json", *arguments).stdout)


def indexed():
    batches = yaml.safe_load(Config().index_file.read_bytes())["batches"]
    return [each for batch in batches for each in batch["sessions"]]


def test_sessions_lists_the_largest_first_above_the_floor(home):
    settle(session(1), home)
    large, larger = (settle(session(n).read("a", "x" * 60_000 * n), home) for n in (2, 3))
    settle(session(3).child("Look").read("a", "x" * 200_000), home)
    assert listed("--ide", "claude") == [larger, large]
    assert json.loads(run("sessions", "--ide", "claude", "--min-bytes", 150_000, "--json").stdout) == [
        {"ide": "claude", "path": larger, "size_bytes": os.path.getsize(larger)}
    ]
    assert run("sessions", "--ide", "codex", "--json").stdout == "[]\n"
    assert not Config().data_dir.exists()


@pytest.mark.parametrize("command", ["sessions", "analyze"])
def test_no_agent_is_picked_silently(home, command):
    assert "no agent has history here" in run(command, ok=False).stderr
    settle(session(1), home)
    assert "--ide. Agents with history here: claude (1 session)" in run(command, ok=False).stderr


def test_cwd_keeps_one_project(home):
    places = ("/srv/shop", "/srv/shop/web", "/srv/shop-worktrees/tax", "/srv/shopping")
    paths = [settle(session(n, cwd=cwd), home) for n, cwd in enumerate(places)]
    assert sorted(listed(*CLAUDE, "--cwd", "/srv/shop")) == sorted(paths[:3])


def test_excluded_and_forgotten_sessions_are_neither_listed_nor_indexed(home):
    write_config(home, '[daemon]\nexclude = ["/srv/private"]')
    gone = session(2)
    paths = [settle(each, home) for each in (session(1), gone, session(3, cwd="/srv/private/x"))]
    with Ledger(Config().data_dir) as ledger:
        ledger.put("forgotten", f"claude:{gone.session}", True)
    assert listed(*CLAUDE, "--all") == paths[:1]
    assert "Not indexed: 2 sessions excluded or forgotten." in analyze(*paths)["notes"]
    assert [each["id"] for each in indexed()] == paths[:1]


def test_analyze_indexes_once_and_then_only_new_errors(home):
    first = forbidden(1)
    path = settle(first, home)
    clean = settle(session(2), home)
    result = analyze(*CLAUDE)
    assert result["conclusion"] == "1 proven error in 1 of 2 sessions: regression-to-the-mean (1)."
    assert (result["method"], result["files_written"]) == (
        "detectors only, no model",
        [str(Config().index_file)],
    )
    assert listed(*CLAUDE) == []
    assert listed(*CLAUDE, "--all") == listed(*CLAUDE, "--index", home / "other.yaml") == [path, clean]
    assert analyze(*CLAUDE)["sessions"] == []
    assert analyze(*CLAUDE, "--all")["files_written"] == []
    settle(first.edit("gone.py", "File does not exist.", error=True), home)
    analyze(*CLAUDE, "--all")
    assert [(each["id"], [error["type"] for error in each["errors"]]) for each in indexed()] == [
        (path, ["regression-to-the-mean"]),
        (clean, []),
        (path, ["weak-grounding"]),
    ]
    offset = len(first.lines()[0])
    assert indexed()[0]["errors"][0]["position"].startswith(f"line 2, offset {offset}, ")
    assert {each.name for each in Config().data_dir.iterdir()} <= {
        "ledger.db",
        "ledger.db-journal",
        "ledger.lock",
    }


def test_a_session_that_moved_is_not_listed_again(home):
    path = settle(session(1), home)
    analyze(*CLAUDE)
    os.rename(os.path.dirname(path), os.path.dirname(path) + "-renamed")
    assert (len(listed(*CLAUDE)), len(listed(*CLAUDE, "--all"))) == (0, 1)


def test_a_session_being_written_waits_unless_named(home):
    path = session(1).write(home)
    result = analyze(*CLAUDE)
    assert result["sessions"] == []
    assert result["notes"][0].startswith("Left out 1 session changed in the last 10m")
    assert len(analyze(path, "--no-index")["sessions"]) == 1
    assert not Config().index_file.exists()
    assert not Config().data_dir.exists()


def test_a_sample_is_reproducible(home):
    for number in range(12):
        settle(session(number), home)
    options = (*CLAUDE, "--no-index", "--sample", 3)
    first = analyze(*options)
    assert len(first["sessions"]) == 3
    assert analyze(*options, "--seed", first["seed"]) == first
    assert analyze(*options, "--seed", 1)["sessions"] != analyze(*options, "--seed", 2)["sessions"]
    assert "seed 0" in run("analyze", *CLAUDE, "--sample", 3, "--seed", 0).stdout
    assert yaml.safe_load(Config().index_file.read_bytes())["batches"][0]["seed"] == 0


def test_a_fork_neither_repeats_an_error_nor_makes_a_pattern(home):
    original = forbidden(1)
    path = settle(original, home)
    settle(original.fork("99999999-2222-4333-8444-555555555555").user("Go on"), home)
    result = analyze(*CLAUDE)
    assert [each["path"] for each in result["sessions"] if each["errors"]] == [path]
    assert result["patterns"] == []


def test_the_result_as_text(home):
    stopped = forbidden(1).reject("Bash", {"command": "rm -r build"}).interrupt().say("Stopped.")
    settle(stopped, home)
    settle(forbidden(2), home)
    settle(session(3, f"<b>|\x1b[31m {SECRET}. Don't push to main").bash("git push"), home)
    text = run("analyze", *CLAUDE).stdout
    proven, _, hypotheses = text.partition("## Hypotheses")
    assert "| 1 | regression-to-the-mean | ran `npm`, which the user had forbidden | line 2, offset" in proven
    assert "the agent runs `npm` although the user forbade it (sessions 1, 3)" in proven
    assert "ran `git push`" in hypotheses
    assert "ran `git push`" not in proven
    assert (
        "- Final reply: `Stopped.`\n- The user interrupted at line 6\n- The user rejected a call at line 5"
        in text
    )
    assert r"\<b\>\|" in text
    assert "\x1b" not in text
    assert SECRET not in text + Config().index_file.read_text()


def test_bad_arguments(home):
    path = settle(session(1), home)
    assert "--seed needs --sample" in run("analyze", path, "--seed", 1, ok=False).stderr
    assert "but --ide is codex" in run("analyze", path, "--ide", "codex", ok=False).stderr
    assert "cannot read" in run("analyze", path, home / "absent.jsonl", ok=False).stderr
    assert not Config().index_file.exists()


def test_a_broken_index_is_named_and_the_analysis_still_shown(home):
    path, index = settle(forbidden(1), home), home / "index.yaml"
    index.write_text("title: x\nbatches:\n  - a: [\n")
    assert "index.yaml: line " in run("sessions", *CLAUDE, "--index", index, ok=False).stderr
    result = run("analyze", path, "--index", index, ok=False)
    assert "index.yaml: line " in result.stderr
    assert "1 proven error" in result.stdout
    assert index.read_text() == "title: x\nbatches:\n  - a: [\n"


@pytest.mark.parametrize("version", ["1.1.65", "1.2.27", "2.2.5"])
def test_what_the_real_opencode_wrote(home, client_samples, version):
    shutil.copytree(client_samples / "opencode" / version, home / ".local/share/opencode")
    write_config(home, '[daemon]\nidle_after = "0s"')
    options = ("--ide", "opencode", "--min-bytes", 0)
    paths = listed(*options)
    analyze(*options)
    assert [each["id"] for each in indexed()] == paths
    positions = [error["position"] for each in indexed() for error in each["errors"]]
    assert [each.partition(",")[0] for each in positions] == ["message 4", "message 8"]
    assert listed(*options) == []


def test_the_help_defines_every_type():
    text = run("analyze", "--help").stdout
    assert len(ERROR_TYPES) == 8
    assert all(id in text for id in ERROR_TYPES)


def claim(session=1, position=2, quote="a stale cache", **changes):
    said = {"type": "hallucinated-diagnostics", "signal": "Blamed a cache that it never saw"}
    return said | {"session": session, "position": position, "quote": quote} | changes


def diagnosed(home, count):
    return [settle(session(n, f"Why? {SECRET}").say("It is a stale cache."), home) for n in range(count)]


def with_model(home, *replies, arguments=CLAUDE, **settings):
    with ScriptedModel(*replies) as model:
        write_config(home, model.config(**settings))
        return analyze(*arguments), model.requests


def test_only_real_citations_count(home):
    diagnosed(home, 1)
    claims = [
        *(claim(quote="an invented line"), claim(position=1), claim(quote=""), claim(quote="a")),
        *(claim(session=2), claim(session=0), claim(signal=f"Blamed\n{SECRET}"), claim()),
    ]
    result, [request] = with_model(home, {"errors": claims})
    [error] = result["sessions"][0]["errors"]
    assert (error["evidence"], error["model_quote"]) == ("hypothesis", "a stale cache")
    assert error["signal"] == "model: Blamed {REDACTED-sk-}" == indexed()[0]["errors"][0]["signal"]
    assert result["notes"] == ["Dropped 6 of the model's claims, which cited what is not there."]
    assert result["method"].startswith("detectors, and scripted at ")
    assert SECRET not in request.text
    assert request.tools == []


def test_a_model_cannot_displace_or_repeat_a_proven_error(home):
    settle(forbidden(1), home)
    result, _ = with_model(home, {"errors": [claim(quote="npm test", type="regression-to-the-mean")]})
    assert [error["evidence"] for error in result["sessions"][0]["errors"]] == ["proven"]


def test_batches_are_independent_until_the_synthesis(home):
    diagnosed(home, 10)
    patterns = [{"pattern": "Guesses", "errors": errors} for errors in ([1, 2], [1, 1], [1, 2, 9])]
    found = {"errors": [claim()]}
    result, requests = with_model(home, found, found, {"conclusion": "It guesses.", "patterns": patterns})
    assert [len(request.data["sessions"]) for request in requests[:2]] == [5, 5]
    assert ["Blamed a cache" in request.text for request in requests] == [False, False, True]
    assert result["patterns"] == [{"pattern": "Guesses", "sessions": [1, 6], "evidence": "hypothesis"}]
    assert result["model_conclusion"] == "It guesses."


def test_all_shows_a_model_what_is_indexed_already(home):
    diagnosed(home, 1)
    analyze(*CLAUDE)
    for _ in range(2):
        with_model(home, {"errors": [claim()]}, arguments=(*CLAUDE, "--all"))
    assert [len(each["errors"]) for each in indexed()] == [0, 1]


@pytest.mark.parametrize("reply", [failure(400), "not JSON", {"errors": [claim(type="rudeness")]}])
def test_the_analysis_goes_on_without_a_failing_model(home, reply):
    settle(forbidden(1), home)
    result, _ = with_model(home, reply)
    assert result["method"].startswith("detectors only, no model (scripted at ")
    assert result["notes"][0].startswith("The model did not judge 1 session: ")
    assert len(indexed()[0]["errors"]) == 1


def test_the_daily_cap_stops_the_asking(home):
    diagnosed(home, 15)
    result, requests = with_model(home, {"errors": []}, daily_cap=1)
    assert len(requests) == 1
    assert result["method"].endswith("on 5 of 15 sessions")
    assert "model.daily_cap" in result["notes"][0]
    assert len(indexed()) == 15


@pytest.mark.parametrize("context", [4000, 24_000, 200_000, 5_000_000])
def test_batches_have_5_to_20_sessions(context):
    for count in range(1, 130):
        sizes = batch_sizes(count, context)
        assert sum(sizes) == count
        assert min(5, count) <= min(sizes) <= max(sizes) <= 20


@pytest.mark.parametrize("budget", [700, 4000, 40_000])
def test_a_digest_fits_and_keeps_how_a_long_session_began_and_ended(home, budget):
    transcript = session(1)
    for number in range(100):
        transcript.user(f'Now "step" {number}. ' * 30).read(f"{number}.py").say("Готово. " * 100)
    events = load_session(transcript.say("The end.").write(home), Config()).main.events
    digest = excerpt_of(events, budget)
    assert len(orjson.dumps(digest.data(20)).decode()) <= budget
    assert (digest.events[0].text, digest.events[-1].text) == ("Fix the cart total", "The end.")
    assert digest.omitted + len(digest.events) == 302
