import os
import subprocess

import pytest

from debriefd.core.git import _has_xcode_tools, changes
from debriefd.core.text import epoch
from support.causes import cause, said, write
from support.programs import script

RULE = "Use uv, never pip.\n"


def git(folder, *arguments, day="2026-01-01"):
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T12:00:00Z")
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(
        ["git", *who, *arguments], cwd=folder, env=os.environ | dates, check=True, capture_output=True
    )


def commit(shop, text, day, name="CLAUDE.md"):
    write(shop / name, f"# Shop\n\n{text}")
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Edit", day=day)


@pytest.fixture
def shop(tmp_path):
    git(tmp_path, "init", "shop")
    commit(tmp_path / "shop", "", "2026-01-01")
    return tmp_path / "shop"


def traced(root):
    """The cause of remarks on the 1st, 2nd and 3rd of March."""
    found = cause(said(*["don't use pip, use uv"] * 3, root=root))
    assert found.verdict == "ignored"
    return found


def test_a_rule_added_between_corrections_is_dated(shop):
    commit(shop, RULE, "2026-03-02")
    assert traced(shop).added == "2026-03-02T12:00:00.000Z"
    assert "guard" in traced(shop).fix


def test_a_rule_added_after_them_all_needs_no_fix(shop):
    commit(shop, RULE, "2026-04-01")
    assert "Leave it as it is" in traced(shop).fix


def test_rewording_rewrapping_or_renaming_is_not_adding(shop):
    (shop / "CLAUDE.md").unlink()
    commit(shop, "Please use uv\nand not pip.\n", "2026-02-01", "NOTES.md")
    git(shop, "mv", "NOTES.md", "CLAUDE.md")
    git(shop, "commit", "-m", "Rename", day="2026-04-01")
    commit(shop, RULE, "2026-04-02")
    assert traced(shop).added == ""


def test_a_rule_not_yet_committed_dates_from_the_files_last_change(shop):
    path = write(shop / "CLAUDE.md", RULE)
    os.utime(path, (0, epoch("2026-03-05T08:00:00Z")))
    assert traced(shop).added == "2026-03-05T08:00:00.000Z"


def test_a_shallow_clone_cannot_tell(shop, tmp_path):
    commit(shop, RULE, "2026-02-01")
    commit(shop, f"{RULE}\nBe brief.\n", "2026-04-01")
    git(tmp_path, "clone", "--depth=1", shop.as_uri(), "clone")
    assert traced(tmp_path / "clone").added == ""


def test_nothing_is_claimed_without_git(shop, monkeypatch):
    commit(shop, RULE, "2026-04-01")
    monkeypatch.setenv("PATH", "")
    assert traced(shop).added == ""


@pytest.mark.parametrize(
    "setting",
    ["log.showRoot=false", "i18n.logOutputEncoding=UTF-16", "color.ui=always", "diff.noprefix=true"],
)
def test_a_rule_from_the_first_commit_is_old_whatever_git_is_set_to_print(tmp_path, setting):
    git(tmp_path, "init", "shop")
    commit(tmp_path / "shop", RULE, "2026-01-01")
    git(tmp_path / "shop", "config", *setting.split("="))
    assert traced(tmp_path / "shop").added == ""
    (first,) = changes(str(tmp_path / "shop/CLAUDE.md"), 20)
    assert first.time == epoch("2026-01-01T12:00:00Z")
    assert f"+{RULE.strip()}" in first.patch


def test_no_program_that_the_repository_names_is_run(shop, tmp_path):
    (shop / ".gitattributes").write_text("*.md diff=own filter=own\n")
    commit(shop, RULE, "2026-03-02")
    program = script(tmp_path / "program", f"echo >> {tmp_path}/ran; exit 1")
    for key in ("core.fsmonitor", "diff.external", "diff.own.textconv", "filter.own.clean", "pager.log"):
        git(shop, "config", key, program)
    git(shop, "config", "mailmap.blob", ":.mailmap")  # With this, even `git log` loads the index.
    assert traced(shop).added == "2026-03-02T12:00:00.000Z"
    assert not (tmp_path / "ran").exists()
    git(shop, "status")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("xcode_select", "other_git", "stub_runs", "dated"),
    [
        ("exit 2", False, 0, False),
        ("echo /gone", False, 0, False),
        ("exit 2", True, 0, True),
        ("echo /", False, 2, False),
    ],
)
def test_on_a_simulated_mac_the_stub_that_opens_a_dialog_is_run_only_with_the_tools(
    shop, tmp_path, monkeypatch, request, xcode_select, other_git, stub_runs, dated
):
    commit(shop, RULE, "2026-03-02")
    calls, folder = tmp_path / "calls", tmp_path / "bin"
    stub = script(folder / "git", f"echo stub >> {calls}; exit 1")
    script(folder / "xcode-select", f"echo check >> {calls}; {xcode_select}")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}" if other_git else str(folder))
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("debriefd.core.git._APPLES_STUB", str(stub))
    _has_xcode_tools.cache_clear()
    request.addfinalizer(_has_xcode_tools.cache_clear)
    assert [bool(traced(shop).added) for _ in range(2)] == [dated, dated]
    assert calls.read_text().split() == ["check", *["stub"] * stub_runs]
