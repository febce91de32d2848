"""Real sessions, and what the real clients wrote for a scripted one."""

import json
from collections import Counter

import pytest

from debriefd.config import Config
from debriefd.core.events import AgentReport, Call, Notice, Reply, Result, Usage, UserMessage
from debriefd.ingest.loading import load_session
from debriefd.sources.codex.source import CodexSource
from support.codex import read
from support.streams import story

source = CodexSource()


def test_real_sessions_are_read_whole(corpus_home):
    entries = list(source.scan(corpus_home / ".codex", print))
    assert len({source.identify(entry.path).id for entry in entries}) == len(entries) == 39
    moments = []
    for entry in entries:
        with open(entry.path, encoding="utf-8") as file:
            payloads = [json.loads(line)["payload"] for line in file]
        kinds = Counter(payload.get("type", "") for payload in payloads)
        got = read(entry.path)
        assert (got.tally.records, got.tally.skipped, got.tally.unknown) == (len(payloads), {}, {})
        assert len(story(got)) == sum(n for kind, n in kinds.items() if kind.endswith("_call"))
        outputs = sum(n for kind, n in kinds.items() if kind.endswith("_output"))
        assert len(got.of(Result)) == outputs + kinds["web_search_call"]
        assert len(got.of(UserMessage)) == kinds["user_message"]
        assert len(got.of(Reply)) == sum(
            bool(p["message"].strip()) for p in payloads if p.get("type") == "agent_message"
        )
        totals = [payload["info"]["total_token_usage"] for payload in payloads if payload.get("info")]
        assert got.tally.tokens.get("output", 0) == (totals[-1]["output_tokens"] if totals else 0)
        moments += [event.moment for event in got.of(Call) + got.of(UserMessage)]
    assert len(set(moments)) == len(moments)


def responses_in(paths):
    """Each response's tokens, from the files alone: a copy or a repeat has its original's running total."""
    found, family = {}, {}
    for path in sorted(paths, key=lambda path: path.name):
        payloads = [json.loads(line).get("payload", {}) for line in path.read_text().splitlines()]
        own, before = payloads[0].get("id"), None
        family[own] = family.get(payloads[0].get("forked_from_id"), own)
        for info in filter(None, (payload.get("info") for payload in payloads)):
            total, last = info["total_token_usage"], info["last_token_usage"]
            # An interrupted request shows only in the total.
            used = {name: total[name] - before[name] for name in total} if before else last
            before, cached = total, used["cached_input_tokens"]
            if used["input_tokens"]:
                key = family[own], total["input_tokens"], total["output_tokens"]
                found.setdefault(key, (used["input_tokens"] - cached, used["output_tokens"], cached))
    return sorted(found.values())


def test_usage_equals_a_count_made_without_the_parser(corpus_home, client_samples):
    samples = {folder.parent for folder in (client_samples / "codex").rglob("sessions")}
    assert len(samples) == 7
    for home in (corpus_home / ".codex", *samples):
        paths = list(home.rglob("rollout-*.jsonl"))
        reads = [read(path) for path in paths]
        used = [each for got in reads for each in got.of(Usage)]
        assert len({each.key for each in used}) == len(used)
        assert sorted((each.input, each.output, each.cache_read) for each in used) == responses_in(paths), (
            home
        )
        total = sum(each.input + each.output + each.cache_read for each in used)
        assert total == sum(sum(got.tally.tokens.values()) for got in reads)


def main_rollout(client_samples, folder):
    paths = sorted(entry.path for entry in source.scan(client_samples / "codex" / folder, print))
    return paths[0]


# Folder: whether it has exit codes, and the failures beyond the two checks and the bad patch.
SAMPLES = {
    "0.29.0": (True, []),
    "0.130.0": (True, ["sleep"]),
    "0.146.0": (False, ["throw"]),
    "0.148.0": (True, ["throw"]),
    "0.177.3/code-mode": (True, ["throw"]),
    "0.177.3/direct-tools": (True, ["sleep"]),
    "0.177.3/migrated-from-0.130.0": (True, ["sleep"]),
    "0.177.3/archived-compressed": (True, ["sleep"]),
}


@pytest.mark.parametrize("folder", SAMPLES)
def test_each_client_tells_the_scripted_story(client_samples, folder):
    has_exit_codes, other_failures = SAMPLES[folder]
    path = main_rollout(client_samples, folder)
    got, session = read(path), load_session(path, Config())
    calls, endings = got.of(Call), [ending for _, ending in story(got)]

    opening = [(call.turn, call.kind) for call in calls[:8]]
    assert opening == list(
        zip([1, 1, 2, 3, 4, 5, 6, 7], ["read"] * 4 + ["shell"] * 2 + ["edit"] * 2, strict=True)
    )
    checked = ["ok"] * 4 + ["failed"] * 2 if has_exit_codes else ["ok?"] * 6
    assert endings[:8] == [*checked, "failed", "ok"]
    assert [text.split()[0] for text, ending in story(got)[8:] if ending == "failed"] == other_failures
    assert any("no exit code" in line for line in session.conclusions.unjudged) != has_exit_codes
    proven = {finding.id for finding in session.conclusions.findings if finding.certainty == "proven"}
    assert "D-RED-01" in proven
    assert "D-PAR-01" not in proven
    if folder == "0.29.0":
        assert len(got.of(UserMessage)) == 1
        return

    (child,), (report,) = session.children, got.of(AgentReport)
    assert (child.identity.id, child.identity.call) == (report.child, report.key)
    assert (child.facts.turn, child.facts.calls) == (1, 0)
    assert "D-SUB-01" in proven
    assert [message.text.startswith("No,") for message in got.of(UserMessage)] == [False, True, False, False]
    assert endings[-1] == "cancelled"
    failed_request = [] if "0.130.0" in folder else ["api-error"]
    assert [notice.kind for notice in got.of(Notice)] == ["instructions", "interrupt", *failed_request]


def test_every_sample_is_read_whole_and_forks_hold_only_their_own_turn(client_samples):
    paths = [str(path) for path in (client_samples / "codex").rglob("rollout-*")]
    prompts = Counter()
    for path in paths:
        got = read(path)
        assert (got.tally.skipped, got.tally.unknown) == ({}, {})
        prompts[len(got.of(UserMessage))] += 1
    # Seven sub-agents; three forks and the oldest client's one turn; seven whole sessions.
    assert prompts == {0: 7, 1: 4, 4: 7}


@pytest.mark.parametrize(
    "folders",
    [("0.130.0", "0.177.3/migrated-from-0.130.0"), ("0.177.3/direct-tools", "0.177.3/archived-compressed")],
)
def test_the_clients_own_rewrites_keep_every_moment(client_samples, folders):
    before, after = (load_session(main_rollout(client_samples, folder), Config()) for folder in folders)
    for old, new in zip([before.main, *before.children], [after.main, *after.children], strict=True):
        assert old.identity == new.identity
        assert [event.moment for event in old.events] == [event.moment for event in new.events]
