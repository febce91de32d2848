"""From a finding to its change. Every patch here is given to the real git."""

import os
import re
import subprocess
from datetime import UTC, datetime

import pytest

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.daemon.nightly import run_nightly
from debriefd.reflect.patch import patch_for
from debriefd.reflect.records import Cause
from support.cli import run
from support.faults import reflected, stumbling
from support.reflection import FORCE_PUSHES, line, write_instructions, write_log


def git(folder, *words, input=None):
    subprocess.run(["git", "-C", folder, *words], input=input, check=True, capture_output=True)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    git(tmp_path, "init", "repo")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "repo"


def absent(file):
    return Cause("absent", str(file), "Git", fix="Add it.", rule="- Ask first.")


def ignored(file, quoted="Prefer small commits.", line=2):
    return Cause("ignored", str(file), "Git", line, quoted, "Firm it up.", "- Ask first.")


def applied(cause, file):
    before = file.read_bytes() if file.exists() else None
    patch = patch_for(cause)
    assert (file.read_bytes() if file.exists() else None) == before
    git(patch.folder, "apply", input=patch.diff)
    return file.read_bytes()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, b"## Git\n\n- Ask first.\n"),
        (b"", b"## Git\n\n- Ask first.\n"),
        (b"# Shop", b"# Shop\n\n## Git\n\n- Ask first.\n"),
        (b"## Git\n- One", b"## Git\n- One\n- Ask first.\n"),
        (b"## Git\r\n* One\r\n\r\n## Next\r\nEnd", b"## Git\r\n* One\r\n* Ask first.\r\n\r\n## Next\r\nEnd"),
        (b"\xef\xbb\xbf## Git\n- One\n", b"\xef\xbb\xbf## Git\n- One\n- Ask first.\n"),
        (b"## Git\n- Caf\xe9\x0c\n  - Two\n", b"## Git\n- Caf\xe9\x0c\n  - Two\n- Ask first.\n"),
        (b"Git\n---\nWords.\n# Next\n", b"Git\n---\nWords.\n\nAsk first.\n\n# Next\n"),
        (b"## Git\nNever:\n- Rebase\n", b"## Git\n\nAsk first.\n\nNever:\n- Rebase\n"),
        (b"## Git\nWords.\n\n---\n\n## Next\n", b"## Git\nWords.\n\nAsk first.\n\n---\n\n## Next\n"),
        (b"## Git\n\nIn turn:\n\n### One\n", b"## Git\n\nAsk first.\n\nIn turn:\n\n### One\n"),
        (b"## Git\n1. Add\n2. Push\n", b"## Git\n1. Add\n2. Push\n\nAsk first.\n"),
        (b"## Git\n- ~~Ask first.~~\n", b"## Git\n- ~~Ask first.~~\n- Ask first.\n"),
        (b"```\n## Git\n```\n", b"```\n## Git\n```\n\n## Git\n\n- Ask first.\n"),
    ],
)
def test_a_missing_rule_is_added(repo, before, after):
    file = repo / ".claude/CLAUDE.md"
    if before is not None:
        file.parent.mkdir()
        file.write_bytes(before)
    assert applied(absent(file), file) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"## Git\n1. Prefer small\n   commits.\n2. Two\n", b"## Git\n1. Ask first.\n2. Two\n"),
        (b"New.\n\n## Git\r\n- Prefer small commits.", b"New.\n\n## Git\r\n- Ask first.\n"),
        (
            b"## Git\n- Prefer small commits. Sign.\n",
            b"## Git\n- Prefer small commits. Sign.\n- Ask first.\n",
        ),
    ],
)
def test_a_soft_rule_is_replaced_unless_other_words_would_go_with_it(repo, before, after):
    file = repo / "CLAUDE.md"
    file.write_bytes(before)
    assert applied(ignored(file), file) == after


@pytest.mark.parametrize(("second", "third"), [("2.", "3."), ("1.", "1.")])
def test_a_numbered_list_of_rules_is_continued(repo, second, third):
    (file := repo / "CLAUDE.md").write_text(before := f"## Key Rules\n1. One\n{second} Two\n")
    cause = Cause("absent", str(file), "Key Rules", rule="- Ask first.")
    assert applied(cause, file).decode() == f"{before}{third} Ask first.\n"


def test_a_rule_that_was_not_loaded_is_copied(repo):
    file = repo / "AGENTS.md"
    cause = Cause("unloaded", str(repo / "CLAUDE.md"), "Git", 2, "Ask.", "Copy.", "- Ask.", target=str(file))
    assert applied(cause, file) == b"## Git\n\n- Ask.\n"


@pytest.mark.parametrize(
    "name", ["my rules.md", 'a"b\\c\t.md', "règles\n.md", "-x.md", os.fsdecode(b"\xff.md")]
)
def test_odd_names(repo, name):
    assert applied(absent(repo / name), repo / name).endswith(b"- Ask first.\n")


def test_a_link_is_followed_out_of_the_repository(repo, tmp_path):
    real = tmp_path / "dotfiles/rules.md"
    real.parent.mkdir()
    real.write_text("## Git\n- One\n")
    (repo / "CLAUDE.md").symlink_to(real)
    assert applied(absent(repo / "CLAUDE.md"), real) == b"## Git\n- One\n- Ask first.\n"
    assert (repo / "CLAUDE.md").is_symlink()


def test_a_secret_nearby_is_left_out_of_the_context(repo):
    file = repo / "CLAUDE.md"
    file.write_text(f"## Git\n- Use ghp_{'a1B2' * 9}\n- One\n")
    assert b"a1B2" not in patch_for(absent(file)).diff
    assert applied(absent(file), file).endswith(b"- One\n- Ask first.\n")


@pytest.mark.parametrize(
    "secret",
    [
        f"- Use ghp_{'a1B2' * 9}",
        f"- Use\n  -----BEGIN PRIVATE KEY-----\n  {'a1B2' * 9}\n  {'a1B2' * 9}\n  -----END PRIVATE KEY-----",
    ],
)
@pytest.mark.parametrize("rest", ["", "\n## Next\n- Two\n- Three\n"])
def test_a_rule_goes_elsewhere_if_a_secret_is_on_the_next_line(repo, secret, rest):
    file = repo / "CLAUDE.md"
    file.write_text(f"# Shop\n\n## Git\n{secret}\n{rest}")
    assert b"a1B2" not in patch_for(absent(file)).diff
    assert b"- Ask first.\n" in applied(absent(file), file)


def test_no_patch_is_made_if_every_place_would_show_a_secret(repo):
    (repo / "CLAUDE.md").write_text(f"Use ghp_{'a1B2' * 9}\n")
    with pytest.raises(Problem, match="would show a secret"):
        patch_for(absent(repo / "CLAUDE.md"))


@pytest.mark.parametrize(
    ("content", "cause", "why"),
    [
        (b"* Ask first\n", absent, "has the rule already"),
        (b"## Git\n- Other.\n", ignored, "no longer has the rule"),
        ("## Git\n".encode("utf-16"), absent, "UTF-8"),
    ],
)
def test_no_patch_is_made_of_a_file_that_does_not_fit(repo, content, cause, why):
    (repo / "CLAUDE.md").write_bytes(content)
    with pytest.raises(Problem, match=why):
        patch_for(cause(repo / "CLAUDE.md"))


def test_none_is_made_for_a_project_that_is_gone(tmp_path):
    with pytest.raises(Problem, match="no edit to make a patch of"):
        patch_for(absent(tmp_path / "gone/CLAUDE.md"))


def test_from_the_report_to_a_fix_that_is_believed(home, repo):
    for number in (1, 2, 3):
        stumbling(number, repo).write(home)
    id = reflected()["faults"][0]["id"]
    printed = run("triage", id, "--patch")
    assert printed.stderr.endswith(f"--patch | git -C {repo} apply\n")
    git(repo, "apply", input=printed.stdout_bytes)
    assert "what works is `python3`." in (repo / "CLAUDE.local.md").read_text()
    assert "The rule was added afterwards" in reflected()["faults"][0]["fix"]
    assert "has not changed" not in run("triage", id, "--fixed").stdout


@pytest.fixture
def finding(repo):
    write_instructions()
    write_log(*FORCE_PUSHES)
    return reflected()["findings"][0]


@pytest.mark.parametrize("edited", [False, True])
def test_fixed_says_if_the_file_is_as_it_was(finding, edited):
    write_instructions().touch()
    if edited:
        write_instructions("# Rules\n\n## Git\n- Never force push to main. A hook checks.\n")
    run_nightly(Config(), datetime.now(UTC))
    assert ("~/.claude/CLAUDE.md has not changed" in run("triage", finding["id"], "--fixed").stdout) != edited


def test_advice_that_is_no_edit_has_no_patch(finding):
    refused = run("triage", finding["id"], "--patch", ok=False)
    assert (refused.stdout, "no edit to make a patch of" in refused.stderr) == ("", True)


def test_an_entry_is_taken_out_for_good(finding):
    first, second, third = finding["entries"]
    assert "does not name one entry" in run("triage", finding["id"], "--drop", "x", ok=False).stderr
    assert "is taken out" in run("triage", finding["id"], "--drop", first["timestamp"]).stdout
    assert [each["entries"] for each in reflected()["findings"]] == [[second, third]]
    newest = re.search(r"\(entry (\w+)\)", run("triage").stdout)[1]
    run("triage", finding["id"], "--drop", newest)
    assert "only entry" in run("triage", finding["id"], "--drop", second["timestamp"], ok=False).stderr
    assert [each["entries"] for each in reflected()["findings"]] == [[second]]


def test_an_answered_lesson_keeps_its_title_line_and_patch(repo, ledger):
    write_log(*FORCE_PUSHES)
    before = reflected()["findings"][0]
    write_instructions("# Rules\n")
    id = before["id"]
    write_log(line("never force push to main", context="blog"))
    reflected()
    patch = run("triage", id, "--patch").stdout
    run("triage", id, "--decline")
    after = reflected()["findings"][0]
    assert (after["verdict"], after["title"], after["text"]) == ("tracked", before["title"], before["text"])
    assert ledger.get("lesson-answer", id)["patch"] == patch


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("<!-- BEGIN BEADS INTEGRATION v:1 -->", "<!-- END BEADS INTEGRATION -->"),
        ("<!-- gitnexus:start -->", "<!-- gitnexus:end -->"),
        ("<!-- skills -->", "<!-- /skills -->"),
        ("<boost-guidelines>", "</boost-guidelines>"),
    ],
)
@pytest.mark.parametrize("cause", [absent, ignored])
def test_another_tools_block_is_left_as_it_is(repo, opens, closes, cause):
    block, file = f"{opens}\n\n## Git\n- Prefer small commits.\n{closes}\n", repo / "CLAUDE.md"
    file.write_text(block)
    assert applied(cause(file), file).decode() == f"{block}\n## Git\n\n- Ask first.\n"
    file.write_text(f"## Git\n- One\n{block}")
    assert applied(cause(file), file).decode() == f"## Git\n- One\n- Ask first.\n{block}"


@pytest.mark.parametrize(
    "top",
    ["<!-- Generated by Ruler -->", "> This file is auto-generated. Do not edit.", "<!-- DO NOT EDIT -->"],
)
def test_a_generated_file_gets_no_patch(repo, top):
    (repo / "CLAUDE.md").write_text(f"{top}\n\n## Git\n- One\n")
    with pytest.raises(Problem, match="is generated"):
        patch_for(absent(repo / "CLAUDE.md"))


@pytest.mark.parametrize(
    "top", ["- Do not edit.", "Do not edit generated files by hand.", "Types are generated by make."]
)
def test_a_rule_about_generated_files_is_no_such_mark(repo, top):
    (repo / "CLAUDE.md").write_text(f"{top}\n\n## Git\n- One\n")
    assert b"+- Ask first." in patch_for(absent(repo / "CLAUDE.md")).diff


def test_rules_with_no_heading_of_their_own_share_one(repo):
    causes = [Cause("absent", str(repo / "CLAUDE.md"), "Rules", rule=f"- {each}.") for each in ("One", "Two")]
    git(repo, "apply", input=patch_for(*causes).diff)
    assert (repo / "CLAUDE.md").read_text() == "## Rules\n\n- One.\n- Two.\n"
