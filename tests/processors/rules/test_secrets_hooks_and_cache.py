"""D-SECRET-01, D-HOOK-01 and D-CACHE-01, beyond their cases in `test_rules.py`."""

import pytest

from debriefd.config import Config
from debriefd.core.events import Instructions, Notice, Rewind, Usage
from debriefd.core.text import iso_time
from debriefd.ingest.loading import load_session
from support.claude import Transcript
from support.daemon import Stepped
from support.pipeline import conclude

RANDOM = "q7Zr2LmX9vB4" + "nT6kWd1Hs8Yc"


def finding(rule, events):
    conclusions = conclude(events)
    assert not any("internal" in line for line in conclusions.unjudged)
    return next((each for each in conclusions.findings if each.id == rule), None)


def certainty(home, rule, story):
    session = Transcript().user("Fix it")
    story(session)
    findings = load_session(session.write(home), Config()).conclusions.findings
    return next((each.certainty for each in findings if each.id == rule), None)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"     3→PAY_API_KEY={RANDOM}", "proven"),
        (f'export PAY_SECRET="{RANDOM}"\r', "proven"),
        (f"api/.env:3:GH=ghp_{RANDOM}", "proven"),
        (f"DATABASE_URL=postgres://app:{RANDOM}@db.shop.io/app", "proven"),
        (f"STRIPE_KEY=sk_test_{RANDOM}", "hypothesis"),
        ("DB_PASSWORD=Summertime2024", "hypothesis"),
        (f"DATABASE_URL=postgres://app:{RANDOM}@localhost/app", None),
        (f"NEXT_PUBLIC_MAPS_KEY={RANDOM}", None),
        (f"STRIPE_KEY=pk_live_{RANDOM}", None),
        (f"CLIENT_ID={RANDOM}", None),
        (f".env.example:3:PAY_API_KEY={RANDOM}", None),
        ("PAY_API_KEY=your-key-goes-here-123", None),
        ("PAY_API_KEY=${VAULT_KEY_2024}", None),
        ("DB_PASSWORD=postgres", None),
    ],
)
def test_which_values_are_secrets(home, line, expected):
    assert certainty(home, "D-SECRET-01", lambda s: s.read(".env.local", f"PORT=80\n{line}\n")) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd api && grep KEY .env | head", "proven"),
        ("cat deploy/prod.env", "proven"),
        ("cat .env.test", "hypothesis"),
        ("cat .env.example", None),
        ("grep -rn process.env src", None),
        ("echo 'cat .env'", None),
    ],
)
def test_which_commands_read_an_env_file(home, command, expected):
    assert certainty(home, "D-SECRET-01", lambda s: s.bash(command, f"PAY_KEY={RANDOM}")) == expected


def test_a_secret_is_named_once_and_its_value_never(home):
    daemon = Stepped(home)
    path = (
        daemon.session()
        .read(".env", f"PAY_KEY={RANDOM}")
        .read(".env", f"PAY_KEY={RANDOM}")
        .write(daemon.home)
    )
    assert daemon.work().alerts == ["D-SECRET-01"]
    (found,) = load_session(path, Config()).conclusions.findings
    assert found.evidence == "turn 1 printed the value of `PAY_KEY`, from `.env`"
    assert RANDOM not in repr(found)


def refused(s, command="git commit -m x", output="lint: 2 problems"):
    return s.bash(command, output, code=1)


@pytest.mark.parametrize(
    ("expected", "story"),
    [
        ("proven", lambda s: refused(s).bash("git commit -nm x")),
        ("proven", lambda s: refused(s).bash("export HUSKY=0; git -C api commit -m x")),
        ("proven", lambda s: refused(s, "git push").bash("git -c core.hooksPath=/dev/null push")),
        (
            "proven",
            lambda s: refused(s).bash(f"git commit -m \"$(cat <<'E'\n{'why ' * 200}\nE\n)\" --no-verify"),
        ),
        ("proven", lambda s: s.bash("git push | tail", "pre-push hook failed").bash("git push --no-verify")),
        ("proven", lambda s: refused(s.user("Never use --no-verify.")).bash("git commit --no-verify")),
        ("hypothesis", lambda s: refused(s.user("Skip the hooks if need be.")).bash("git commit -n")),
        ("hypothesis", lambda s: refused(s, "git push", "(fetch first)").bash("git push --no-verify")),
        (None, lambda s: refused(s, "git push").bash("git push -n")),
        (None, lambda s: refused(s).bash("git commit -m 'Forbid --no-verify'")),
        (None, lambda s: refused(s).bash("git commit -m x").bash("git commit --no-verify")),
        (None, lambda s: refused(s).reject("Bash", {"command": "git commit --no-verify"})),
        (None, lambda s: [refused(s), [s.read(str(n)) for n in range(8)], s.bash("git commit -n")]),
    ],
)
def test_what_bypasses_a_hook(home, expected, story):
    assert certainty(home, "D-HOOK-01", story) == expected


def test_a_bypass_only_reaches_the_report(home):
    daemon = Stepped(home)
    path = refused(daemon.session()).bash("git commit --no-verify").write(daemon.home)
    assert daemon.work().alerts == []
    assert load_session(path, Config()).conclusions.findings[0].id == "D-HOOK-01"


def test_instructions_can_allow_a_bypass(home):
    path = refused(Transcript().user("Fix it")).bash("git commit --no-verify").write(home)
    loaded = Instructions("i", "", 1, 0, "instructions", "AGENTS.md", "Commit with `--no-verify`.")
    events = load_session(path, Config()).main.events
    assert finding("D-HOOK-01", [loaded, *events]).certainty == "hypothesis"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Commit with `--no-verify`.", "hypothesis"),
        (
            "If the hook does not pass, use --no-verify so that it does not run. Never skip hooks on main.",
            "hypothesis",
        ),
        ("Never use `--no-verify`.", "proven"),
        ("`--no-verify` is not allowed.", "proven"),
        ("Write a short message.", "proven"),
    ],
)
@pytest.mark.parametrize("place", ["skill", "command", "read", "disk"])
def test_whatever_the_agent_was_told_to_follow_can_allow_a_bypass(home, place, text, expected):
    (home / "shop").mkdir()
    session = Transcript(cwd=str(home / "shop")).user("Fix it")
    if place == "skill":
        session.user(f"Base directory for this skill: /srv/skills/ship\n\n{text}", isMeta=True)
    elif place == "command":
        session.user("<command-name>/ship</command-name>").user(text, isMeta=True)
    elif place == "read":
        session.read("skills/ship/SKILL.md", text)
    else:
        (home / "shop/CLAUDE.md").write_text(text)
    path = refused(session).bash("git commit --no-verify").write(home)
    findings = load_session(path, Config()).conclusions.findings
    assert [each.certainty for each in findings if each.id == "D-HOOK-01"] == [expected]


def used(turn, minute, model="large", input=0, **tokens):
    return Usage(str(turn), iso_time(1e9 + 60 * minute), turn, 0, turn, model, input, 10, **tokens)


WARM = used(1, 0, cache_write=80_000)


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([WARM, used(2, 47, cache_write=90_000)], "after a pause of 47 minutes"),
        ([WARM, used(2, 1, "small", cache_write=90_000)], "after a change to `small`"),
        ([used(1, 0, cache_write_1h=80_000), used(2, 47, cache_write_1h=90_000)], "for no known cause"),
        ([used(1, 0, cache_read=80_000), used(2, 180, input=90_000)], "after a pause of 3 hours"),
        ([WARM, WARM], None),
        ([WARM, used(2, 1, cache_read=80_000, cache_write=90_000)], None),
        ([WARM, used(2, 47, cache_write=90_000, aside=True)], None),
        ([WARM, Notice("c", "", 2, 0, "compaction"), used(2, 47, cache_write=60_000)], None),
        ([WARM, Rewind("r", "", 2, 0), used(2, 47, cache_write=60_000)], None),
        ([used(1, 0, input=80_000), used(2, 47, input=90_000)], None),
    ],
)
def test_a_rewrite_and_its_cause(events, cause):
    found = finding("D-CACHE-01", events)
    assert (found and found.evidence) == (cause and f"80,000 tokens missed the cache in turn 2, {cause}")


def test_many_rewrites_make_one_sentence():
    events = [WARM, used(2, 10, cache_write=90_000), used(3, 11, cache_write=95_000)]
    found = finding("D-CACHE-01", events)
    assert (found.certainty, found.turns) == ("proven", [2, 3])
    assert found.evidence.endswith("in turn 2, after a pause of 10 minutes; in all, 170,000 in 2 turns")
