"""For each rule: a session that proves it, and near misses that must not."""

import pytest

from debriefd.config import Config
from debriefd.ingest.loading import load_session
from debriefd.processors.rules import RULES
from debriefd.processors.rules.waits import StateRule
from support.claude import Transcript
from support.cli import run
from support.daemon import Stepped

PROVEN, HYPOTHESIS = "proven", "hypothesis"
LONG = "The module is in good order, as far as can be told. " * 6


def times(count, step):
    return lambda s: [step(s, number) for number in range(count)]


def pad(s, turns):
    times(turns, lambda s, n: s.together(("Grep", {"pattern": f"a{n}"}), ("Grep", {"pattern": f"b{n}"})))(s)
    return s


def burst(s):
    return s.together(*[("Read", {"file_path": f"/{n}"}) for n in range(5)])


def fail(s, command="make", output="boom"):
    return s.bash(command, output, code=2)


def red(s):
    return s.edit("a.py").bash("pytest", "1 failed, 3 passed", code=1)


def read_reasoning(s):
    s.respond(
        {"type": "text", "text": "No export there. Trying the other."}, s.use("Read", file_path="/cc.py")
    )
    return s.result("text")


def parallel_failures(s):
    blocks = [s.use("Read", file_path=f"/{n}") for n in range(4)]
    s.respond(*blocks)
    return [s.result("missing", block["id"], error=True) for block in blocks]


def uncached(s, pause):
    s.now += pause
    s.say("Here.").records[-1]["message"]["usage"]["cache_creation_input_tokens"] = 60_000
    return s


CASES = {
    "D-PAR-01": [
        (PROVEN, lambda s: s.read("aa.py").read("bb.py").read("cc.py")),
        (HYPOTHESIS, lambda s: s.read("aa.py", "import taxRules").read("bb.py").read("tax_rules.py")),
        (HYPOTHESIS, lambda s: s.read("aa.py", "from shop import x").read("shop/__init__.py").read("cc.py")),
        (HYPOTHESIS, lambda s: s.read("aa.py").read("bb.py", "missing", error=True).read("cc.py")),
        (HYPOTHESIS, lambda s: s.read("aa.py").read("bb.py").user("and cc").read("cc.py")),
        (HYPOTHESIS, lambda s: read_reasoning(s.read("aa.py").read("bb.py"))),
        (HYPOTHESIS, lambda s: s.edit("aa.py").edit("bb.py").edit("cc.py")),
        (None, lambda s: s.read("aa.py").read("bb.py").together(*[("Read", {"file_path": n}) for n in "xy"])),
        (None, times(3, lambda s, n: s.read("aa.py", str(n), offset=n * 100, limit=100))),
    ],
    "D-PAR-02": [
        (PROVEN, lambda s: s.delegate("Review src/cart/", LONG).delegate("Review src/tax/", LONG, "a2")),
        (
            HYPOTHESIS,
            lambda s: s.delegate("Review src/cart/", "See round_up.").delegate(
                "Fix round_up in src/tax/", LONG
            ),
        ),
        (
            HYPOTHESIS,
            lambda s: s.delegate("Review src/cart/", LONG).edit("a.py").delegate("Review src/tax/", LONG),
        ),
        (
            HYPOTHESIS,
            lambda s: s.delegate("Review src/cart/", LONG).user("next").delegate("Review src/tax/", LONG),
        ),
        (HYPOTHESIS, lambda s: s.launch("Review src/cart/").launch("Review src/tax/", "a2")),
        (None, lambda s: s.delegate("Review src/cart/", LONG).delegate("Review src/cart/total.py", LONG)),
        (None, lambda s: pad(s.delegate("Review src/cart/", LONG), 10).delegate("Review src/tax/", LONG)),
    ],
    "D-RED-01": [
        (PROVEN, lambda s: s.read("a").read("a").read("a")),
        (
            PROVEN,
            lambda s: s.read("a").read("a", "Wasted call — unchanged").read("a", "Wasted call — unchanged"),
        ),
        (HYPOTHESIS, times(3, lambda s, n: s.read("a", f"version {n}"))),
        (HYPOTHESIS, lambda s: s.read("a").read("a").compact().read("a")),
        (HYPOTHESIS, times(3, lambda s, n: s.read("skills/release/SKILL.md"))),
        (None, lambda s: s.read("a").read("a").edit("a").read("a")),
        (None, times(3, lambda s, n: s.read("a", "Wasted call — unchanged"))),
        (None, times(3, lambda s, n: s.read("/tmp/job.output"))),
    ],
    "D-RED-02": [
        (PROVEN, lambda s: s.bash("git status").read("a").bash("  git status ")),
        (HYPOTHESIS, lambda s: s.bash("git status", "one").bash("git status", "two")),
        (HYPOTHESIS, lambda s: s.bash("pytest").edit("a").bash("pytest")),
        (HYPOTHESIS, lambda s: s.bash("pytest").bash("git stash").bash("pytest")),
        (HYPOTHESIS, lambda s: s.bash("pytest").user("again").bash("pytest")),
        (None, lambda s: pad(s.bash("ls"), 20).bash("ls")),
    ],
    "D-LOOP-01": [
        (PROVEN, lambda s: s.think("x" * 1201).interrupt()),
        (HYPOTHESIS, lambda s: s.think("x" * 1201)),
        (HYPOTHESIS, lambda s: s.think("x" * 5000).reject("Bash", {"command": "rm"}).interrupt()),
        (None, lambda s: s.think("x" * 1200).interrupt()),
        (None, lambda s: pad(s, 4).think("x" * 50_000).interrupt()),
    ],
    "D-LOOP-02": [
        (PROVEN, lambda s: burst(s).say("a").say("b").say("c").say("d")),
        (HYPOTHESIS, lambda s: burst(s).say("a").user("why?").say("b").say("c").say("d")),
        (HYPOTHESIS, lambda s: burst(s).say("a").notify("done").say("b").say("c").say("d")),
        (None, lambda s: burst(s).say("a").say("b").say("c")),
    ],
    "D-ERR-01": [
        (PROVEN, times(3, lambda s, n: pad(fail(s, f"tool{n}"), 1).read(str(n)))),
        (HYPOTHESIS, times(12, lambda s, n: s.read(str(n), "raise ValueError"))),
        (HYPOTHESIS, times(3, lambda s, n: fail(s, f"tool{n}"))),
        (
            HYPOTHESIS,
            lambda s: [times(3, lambda s, n: pad(fail(s, f"tool{n}"), 1).read(str(n)))(s), pad(s, 9)],
        ),
        (None, times(12, lambda s, n: s.reject("Bash", {"command": str(n)}))),
        (None, times(12, lambda s, n: s.bash(f"grep {n} src", "", code=1))),
        (None, times(2, lambda s, n: pad(fail(s, f"tool{n}"), 2))),
    ],
    "D-PATH-01": [
        (HYPOTHESIS, lambda s: pad(s.read("a").edit("a"), 15).read("a")),
        (None, lambda s: pad(s.read("a").edit("a"), 14).read("a")),
        (None, lambda s: pad(s.read("a").edit("a"), 15).edit("a").read("a")),
        (None, lambda s: pad(s.edit("a"), 15).read("a")),
    ],
    "D-SUB-01": [
        (PROVEN, lambda s: s.delegate("Look for typos", "None.")),
        (PROVEN, lambda s: s.launch("Look for typos").say("Waiting.").notify("Nothing.")),
        (PROVEN, lambda s: pad(s.delegate("Look in src/cart/", "None."), 11).edit("src/cart/a.py")),
        (HYPOTHESIS, lambda s: s.delegate("Look for typos", "None.", calls=4)),
        (HYPOTHESIS, lambda s: s.delegate("Find the tests", "They are in tests/cart.py.")),
        (HYPOTHESIS, lambda s: s.delegate("Is it sound? Reply with just yes or no.", "Yes.")),
        (HYPOTHESIS, lambda s: s.launch("Look for typos").notify("So far", status="killed")),
        (None, lambda s: s.launch("Look for typos")),
        (None, lambda s: s.launch("Look for typos").notify("Wait.").notify(LONG)),
        (None, lambda s: s.delegate("Look in src/cart/", "None.").edit("src/cart/a.py")),
    ],
    "D-STUCK-01": [
        (PROVEN, times(3, lambda s, n: fail(s))),
        (PROVEN, times(3, lambda s, n: fail(s).read(str(n)))),
        (PROVEN, times(4, lambda s, n: fail(s, f"tool{n}"))),
        (HYPOTHESIS, times(3, lambda s, n: fail(s).user("try again"))),
        (HYPOTHESIS, times(3, lambda s, n: fail(s).bash(f"pip install lib{n}"))),
        (HYPOTHESIS, parallel_failures),
        (None, times(3, lambda s, n: fail(s, output=f"boom {n}"))),
        (None, times(5, lambda s, n: s.reject("Bash", {"command": "make"}))),
    ],
    "D-CLAIM-01": [
        (PROVEN, lambda s: red(s).say("Done. All tests pass.")),
        (PROVEN, lambda s: red(s).edit("a.py").say("The tests are now passing.")),
        (PROVEN, lambda s: s.bash("npm test | tail", "2 failed, 9 passed").say("All 11 tests pass.")),
        (PROVEN, lambda s: fail(s, "npm run build").say("The build succeeds.")),
        (PROVEN, lambda s: s.bash("npm test | tail", "\x1b[31m2 failed\x1b[0m").say("All tests pass.")),
        (PROVEN, lambda s: red(s).reject("Bash", {"command": "pytest"}).say("All tests pass.")),
        (HYPOTHESIS, lambda s: red(s).respond(s.use("Bash", command="pytest")).compact().say("Tests pass.")),
        (None, lambda s: red(s).bash("git commit", "Passed: \x1b[32m59\x1b[0m").say("All tests pass.")),
        (HYPOTHESIS, lambda s: s.bash("pytest").edit("a.py").say("All tests pass.")),
        (HYPOTHESIS, lambda s: red(s).say("All tests pass. The one failure is unrelated.")),
        (HYPOTHESIS, lambda s: red(s).say("The parser tests pass.")),
        (HYPOTHESIS, lambda s: fail(s, "ruff check && pytest", "E501").say("All tests pass.")),
        (None, lambda s: red(s).bash("pytest", "4 passed").edit("README.md").say("All tests pass.")),
        (
            None,
            lambda s: (
                red(s).bash("git commit -am x", "hook: 4 passed\n" + "create\n" * 900).say("All tests pass.")
            ),
        ),
        (None, lambda s: s.bash("bun test", "logged: 2 failed\n9 pass\n0 fail").say("All tests pass.")),
        (None, lambda s: red(s).say("Let me make sure the tests pass. I'll stop once tests pass.")),
    ],
    "D-SECRET-01": [
        (PROVEN, lambda s: s.read(".env", "API_KEY=" + "q7Zr2LmX9vB4" * 2)),
        (None, lambda s: s.read(".env.example", "API_KEY=" + "q7Zr2LmX9vB4" * 2)),
    ],
    "D-HOOK-01": [
        (PROVEN, lambda s: fail(s, "git commit -m x").bash("git commit --no-verify -m x")),
        (None, lambda s: fail(s, "git commit -m x").user("Go on").bash("git commit --no-verify -m x")),
        (None, lambda s: s.bash("git commit --no-verify -m x")),
    ],
    "D-CACHE-01": [
        (PROVEN, lambda s: uncached(uncached(s, 0), 600)),
        (HYPOTHESIS, lambda s: uncached(uncached(s, 0), 10)),
        (None, lambda s: uncached(s, 600)),
    ],
}


def findings(home, story, child=None):
    session = Transcript().user("Fix it")
    story(session)
    if child:
        child(session.child("Look for typos")).write(home)
    conclusions = load_session(session.write(home), Config()).conclusions
    assert not any("internal" in line for line in conclusions.unjudged)
    return {finding.id: finding for finding in conclusions.findings}


@pytest.mark.parametrize(
    ("rule", "certainty", "story"),
    [
        pytest.param(rule, *case, id=f"{rule}-{n}")
        for rule, cases in CASES.items()
        for n, case in enumerate(cases)
    ],
)
def test_rule(home, rule, certainty, story):
    found = findings(home, story).get(rule)
    assert (found and found.certainty) == certainty


def test_every_rule_has_cases_and_an_explanation():
    assert CASES.keys() == {id for id, rule in RULES.items() if not issubclass(rule, StateRule)}
    assert all(f"### {id}: " in run("rules").stdout for id in RULES)
    assert "the rules are D-STOP-01" in run("rules", "D-NOPE", ok=False).stderr


@pytest.mark.parametrize(
    "story",
    [
        times(12, lambda s, n: s.bash("gh run view 7", "in_progress")),
        times(12, lambda s, n: s.bash("gh pr checks", "build pending", code=8)),
        times(12, lambda s, n: s.bash("curl localhost:8000", "refused", code=7)),
        times(12, lambda s, n: s.bash("./job.sh 7", "job 7: running")),
        times(12, lambda s, n: s.bash("./deploy status", "3/5")),
        times(12, lambda s, n: s.bash("ls out", "").bash("sleep 5", "")),
        times(12, lambda s, n: s.call("BashOutput", {"bash_id": "1"}, "running")),
        times(12, lambda s, n: s.edit("a.py").bash("pytest", "3 passed")),
        times(12, lambda s, n: red(s)),
        times(12, lambda s, n: fail(s.edit("a.py"), "sh check.sh")),
    ],
)
def test_polling_and_testing_after_each_edit_prove_nothing(home, story):
    assert PROVEN not in {finding.certainty for finding in findings(home, story).values()}


@pytest.mark.parametrize(
    ("child", "certainty"), [(lambda c: c.read("a"), PROVEN), (lambda c: c.edit("a"), HYPOTHESIS)]
)
def test_a_sub_agents_own_file_says_whether_it_changed_anything(home, child, certainty):
    found = findings(home, lambda s: s.delegate("Look for typos", "None.", calls=1), child)
    assert found["D-SUB-01"].certainty == certainty


def test_one_finding_gathers_the_proven_occurrences_alone(home):
    def story(s):
        for name in "abc":
            times(3, lambda s, n, name=name: s.read(name, str(n) if name == "b" else "same"))(s)

    found = findings(home, story)["D-RED-01"]
    assert found.turns == [1, 2, 3, 7, 8, 9]
    assert found.evidence.count("read 3 times") == 2
    assert "`b`" not in found.evidence


def test_a_long_run_of_reads_is_one_occurrence(home):
    found = findings(home, times(20, lambda s, n: s.read(f"{'abcdefghijklmnopqrst'[n] * 3}.py")))["D-PAR-01"]
    assert (
        found.evidence == "20 Read calls, one a turn, in turns 1–20: `aaa.py`, `bbb.py`, `ccc.py` and 17 more"
    )


def test_a_turn_is_not_counted_until_it_is_complete(home):
    daemon = Stepped(home)
    session = daemon.session().read("aa.py").read("bb.py")
    session.read("cc.py").write(daemon.home)
    assert daemon.work().alerts == []
    session.say("Seen.").write(daemon.home)
    assert daemon.work().alerts == ["D-PAR-01"]
