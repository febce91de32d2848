import csv
import json

from debriefd.config import Config
from debriefd.core.events import Usage
from debriefd.ingest.loading import load_session
from debriefd.outputs.report.text import counts_of
from debriefd.sources.claude.source import ClaudeSource
from support.cli import run
from support.streams import read_all


def test_counts_agree_with_the_independent_ones_and_few_sessions_are_warned_of(corpus, corpus_home):
    with (corpus / "claude-counts.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    warned = 0
    for row in rows:
        session = load_session(corpus_home / row["path"], Config())
        counts = counts_of(session)
        ours = (
            sum(counts["turnLens"]),
            sum(calls > 1 for calls in counts["turnLens"]),
            counts["totalResults"],
        )
        assert ours == tuple(int(row[name]) for name in ("tool_calls", "parallel_turns", "tool_results")), row
        warned += any(
            (each.certainty, each.severity) == ("proven", "WARN") for each in session.conclusions.findings
        )
    assert 0 < warned <= 0.15 * len(rows)


def test_the_scripted_session_of_2_1_358(client_samples):
    (path,) = client_samples.glob("claude/2.1.358/projects/*/3a54f5b2*.jsonl")
    findings = json.loads(run("report", "--session", path, "--json").stdout)["findings"]
    proven = {each["id"] for each in findings if (each["certainty"], each["severity"]) == ("proven", "WARN")}
    assert proven == {"D-RED-01", "D-PAR-01", "D-STUCK-01", "D-SUB-01"}


def test_usage_equals_a_count_made_without_the_parser(corpus_home, client_samples):
    paths = [*corpus_home.glob(".claude/projects/**/*.jsonl"), *client_samples.glob("claude/**/*.jsonl")]
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    theirs, ours = {}, {}
    for path in paths:
        delegates = False
        for line in path.read_bytes().splitlines():
            record = json.loads(line) if b'"usage"' in line else {}
            if record.get("type") == "progress":
                record, delegates = record["data"].get("message", {}), True
            if record.get("type") == "assistant":
                counts = [record["message"]["usage"].get(name) or 0 for name in names]
                if any(counts):
                    theirs.setdefault(record["message"]["id"], []).append(counts)
        stream = read_all(ClaudeSource(), path)
        own = {
            each.key: [each.input, each.output, each.cache_read, each.cache_write + each.cache_write_1h]
            for each in stream.of(Usage)
        }
        assert delegates or sum(map(sum, own.values())) == sum(stream.tally.tokens.values()), path
        for key, counts in own.items():
            ours.setdefault(key, []).append(counts)

    def largest(responses):
        return sorted([max(column) for column in zip(*copies, strict=True)] for copies in responses.values())

    assert largest(ours) == largest(theirs) != []
    totals = [sum(column) for column in zip(*largest(ours), strict=True)]
    print(f"{len(paths)} files, {len(ours)} responses:", dict(zip(names, totals, strict=True)))
