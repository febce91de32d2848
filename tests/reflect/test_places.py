"""Where a lesson goes, and one patch for several. Every patch here is given to the real git."""

import subprocess
from pathlib import Path

import pytest

from debriefd.config import load_config
from debriefd.reflect import reminders
from support.causes import write
from support.cli import run, write_config
from support.faults import session, stumbling
from support.judge import Judge, reflected
from support.scripted_model import ScriptedModel

RULES = "# Shop\n\n## Testing\n\n- Be quick.\n\n## Important Notes\n\n- Prices are in euros.\n"
RELEASE = "When asked to release, bump the version, write the changelog, tag it, then publish."


def git(folder, *words, input=None):
    subprocess.run(["git", "-C", folder, *words], input=input, check=True, capture_output=True)


def apply(folder, *ids):
    git(folder, "apply", input=run("triage", *ids, "--patch").stdout_bytes)


@pytest.fixture
def shop(home, monkeypatch):
    git(home, "init", "shop")
    monkeypatch.chdir(home)
    write(home / "shop/src/billing/tax.py", "")
    return write(home / "shop/CLAUDE.md", RULES).parent


@pytest.fixture
def learn(home, shop):
    """The user says each line, and a model makes a lesson of it. Gives those lessons."""
    judge = Judge()

    def learned(*lines, folders=(shop,), first=0, **said):
        for number, folder in enumerate(folders, first):
            made = session(number, folder).say("Done.")
            for line in lines:
                made.user(f"By the way, private-remark. {line}").say("Noted.")
                judge.lessons[line] = {"line": line, "title": line[:20], "kind": "preference"} | said
            made.write(home)
        found = reflected()[0]
        return [each for line in lines for each in found if each["text"] == line]

    with ScriptedModel(judge) as server:
        learned.configure = lambda more="": write_config(home, f"{more}\n{server.config()}")
        learned.configure()
        yield learned


@pytest.mark.parametrize(
    ("line", "said", "place", "file"),
    [
        ("Keep totals in cents.", {}, "project", "CLAUDE.md"),
        ("Answer in short sentences.", {"personal": True}, "local", "CLAUDE.local.md"),
        ("Deploy to 10.2.3.4 only.", {}, "local", "CLAUDE.local.md"),
        ("Look up orders on db.acme.internal first.", {}, "local", "CLAUDE.local.md"),
        ("When editing `src/billing/`, round last.", {}, "paths", ".claude/rules/when-editing-src-bi.md"),
        ("Before a release, read `src/billing/tax.py`.", {}, "project", "CLAUDE.md"),
        (RELEASE, {"kind": "routine"}, "skill", ".claude/skills/when-asked-to-releas/SKILL.md"),
        ("When asked to release, tag it.", {"kind": "routine"}, "project", "CLAUDE.md"),
    ],
)
def test_a_place_is_proposed_and_its_line_leaves_the_list_once_it_is_there(
    learn, shop, line, said, place, file
):
    [lesson] = learn(line, folders=[shop] * (2 if "kind" in said else 1), **said)
    assert (lesson["place"], lesson["file"]) == (place, str(shop / file))
    apply(shop, lesson["id"])
    assert f"- {line}\n" in (shop / file).read_text()
    assert run("triage").stdout == "Nothing is waiting for an answer.\n"
    [after] = reflected()[0]
    assert (after["id"], after["file"], "Leave it as it is" in after["fix"]) == (
        lesson["id"],
        lesson["file"],
        True,
    )
    assert run("triage").stdout == "Nothing is waiting for an answer.\n"


def test_a_rule_for_some_paths_names_them(learn, shop):
    [lesson] = learn("When editing `src/billing/`, round last.")
    apply(shop, lesson["id"])
    assert Path(lesson["file"]).read_text().startswith('---\npaths: "src/billing/**"\n---\n\n- When')


def test_no_file_of_ones_own_is_made_where_it_would_hide_agents_md(learn, shop, home):
    (shop / "CLAUDE.md").rename(shop / "AGENTS.md")
    [lesson] = learn("Answer in short sentences.", personal=True)
    assert (lesson["places"], lesson["file"]) == (["user", "project"], str(home / ".claude/CLAUDE.md"))


def test_a_chosen_place_lasts_and_one_that_does_not_suit_is_refused(learn, home):
    [lesson] = learn("Keep totals in cents.")
    assert "~/.claude/CLAUDE.md" in run("triage", lesson["id"], "--place", "user").stdout
    assert reflected()[0][0]["file"] == str(home / ".claude/CLAUDE.md")
    refused = run("triage", lesson["id"], "--place", "reminder", ok=False).stderr
    assert "Its places are: project, user, local" in refused


def test_several_lessons_make_one_patch_under_the_files_own_headings(learn, shop):
    ids = [each["id"] for each in learn("Test each refund.", "Keep totals in cents.", "Name the shop.")]
    apply(shop, *ids)
    assert (shop / "CLAUDE.md").read_text() == (
        RULES.replace("quick.\n", "quick.\n- Test each refund.\n")
        + "- Keep totals in cents.\n- Name the shop.\n"
    )
    message = run("triage", *ids, "--message").stdout
    assert message.startswith("Add 3 lessons to CLAUDE.md\n\n")
    assert "- Name the shop.\n  Evidence: 1 session (1 request), " in message
    assert ("private-remark" in message, str(shop) in message) == (False, False)


def test_one_patch_cannot_span_two_folders(learn):
    one, other = (each["id"] for each in learn("Keep totals in cents.", "Name the shop."))
    run("triage", one, "--place", "user")
    assert "Make one for each" in run("triage", one, other, "--patch", ok=False).stderr


def test_a_line_that_says_otherwise_is_replaced_in_its_own_file(learn, shop):
    rule = write(shop / ".claude/rules/money.md", "- Keep totals in dollars.\n- Round last.\n")
    [lesson] = learn("Keep totals in cents.", replaces="in dollars")
    apply(shop, lesson["id"])
    assert rule.read_text() == "- Keep totals in cents.\n- Round last.\n"


@pytest.mark.parametrize(("soft", "stays"), [("- Cents are nicer.", False), ("Cents, as in `tax.py`:", True)])
def test_a_firmer_wording_leaves_the_list_too(learn, shop, soft, stays):
    file = write(shop / "CLAUDE.md", f"## Money\n\n{soft}\n\n```\n100\n```\n")
    [lesson] = learn("Keep totals in cents.", stated="Cents")
    apply(shop, lesson["id"])
    assert (soft in file.read_text(), "Keep totals in cents.\n" in file.read_text()) == (stays, True)
    for _ in range(3):
        assert run("triage").stdout == "Nothing is waiting for an answer.\n"
        reflected()


def test_a_deleted_file_is_not_brought_back(learn, shop):
    [lesson] = learn("Keep totals in cents.")
    (shop / "CLAUDE.md").unlink()
    for _ in range(2):
        assert "has been deleted" in run("triage", lesson["id"], "--patch", ok=False).stderr
        reflected()


def test_a_generated_files_source_takes_the_rule(learn, shop):
    source = write(shop / ".ruler/AGENTS.md", RULES)
    write(shop / "CLAUDE.md", f"<!-- Generated by Ruler -->\n\n<!-- Source: .ruler/AGENTS.md -->\n\n{RULES}")
    [lesson] = learn("Keep totals in cents.")
    assert (lesson["file"], "generate it again" in lesson["fix"]) == (str(source), True)


def test_the_logs_sign_for_a_bar_is_a_bar_again(home, shop):
    session(1, shop).say("Done.").user("no, never pipe pytest | tail").write(home)
    [lesson] = reflected()[0]
    assert "+- Never pipe pytest | tail.\n" in run("triage", lesson["id"], "--patch").stdout


def projects(home, count):
    return [write(home / name / ".git/HEAD", "").parents[1] for name in ("api", "blog", "cart")[:count]]


@pytest.mark.parametrize("sessions", [1, 3])
def test_one_fault_in_three_projects_is_one_lesson(home, sessions):
    for number, folder in enumerate(projects(home, 3) * sessions):
        stumbling(number, folder).write(home)
    [lesson] = reflected()[0]
    assert (lesson["project"], lesson["place"]) == ("api, blog, cart", "user")
    assert len(lesson["sessions"]) == 3 * sessions
    run("triage", lesson["id"], "--remind")
    assert len({each.root for each in reminders.accepted(load_config())[lesson["id"]].sightings}) == 3
    assert [(each["id"], each["verdict"]) for each in reflected()[0]] == [(lesson["id"], "tracked")]


@pytest.mark.parametrize(
    ("runners", "sessions", "found"),
    [
        (["uv", "poetry", "pdm"], 3, [("api", "uv"), ("blog", "poetry"), ("cart", "pdm")]),
        (["uv", None, None], 3, [("api", "uv"), ("blog", None), ("cart", None)]),
        ([None] * 3, 3, [("api, blog, cart", None)]),
        (["uv", "uv", "poetry"], 1, []),
    ],
)
def test_one_projects_remedy_is_not_offered_to_the_others(home, runners, sessions, found):
    for number, (folder, runner) in enumerate([*zip(projects(home, 3), runners, strict=True)] * sessions):
        made = session(number, folder).bash("pytest", "bash: pytest: command not found", 127)
        made.bash(f"{runner} run pytest" if runner else "ls").write(home)
    lessons = [(each["project"], each["text"] and each["text"].split("`")[3]) for each in reflected()[0]]
    assert sorted(lessons) == [(project, runner and f"{runner} run pytest") for project, runner in found]


def test_nor_are_a_models_lines_joined_if_they_name_different_commands(learn, home):
    line = "Check formatting, types and unit tests with `{} check` before each commit."
    for number, folder in enumerate(projects(home, 3)):
        learn(line.format(folder.name), folders=[folder], first=number)
    assert sorted(each["project"] for each in reflected()[0]) == ["api", "blog", "cart"]


@pytest.mark.parametrize(("count", "places"), [(2, ["project"] * 2), (3, ["user"])])
def test_so_is_a_models_lesson(learn, home, count, places):
    found = learn("Keep totals in cents.", folders=projects(home, count))
    assert [each["place"] for each in found] == places


def test_it_comes_apart_when_a_project_is_excluded(learn, home):
    learn("Keep totals in cents.", folders=projects(home, 3))
    learn.configure('[daemon]\nexclude = ["~/api"]')
    assert "api" not in run("triage").stdout
    assert sorted(each["project"] for each in reflected()[0]) == ["blog", "cart"]
