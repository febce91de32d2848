import csv
import json

from debriefd.daemon.config import Config
from debriefd.daemon.sessions.lookup import load_session
from debriefd.outputs.session.counts import counts_of
from support.cli import run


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
