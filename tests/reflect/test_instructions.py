import json
import os

import pytest

from debriefd.config import Config
from debriefd.config.sections import DaemonSettings
from support.causes import cause, groups, said, trace, write

PIP = "no, never use pip, use uv"
RULE = "# Tools\n\nUse uv, never pip.\n"
TAGGING = ("don't tag before the tests pass", "you tagged again before the tests passed")
SKILL = """---
name: release-notes
description: Never tag before tests pass
---
## Steps
1. Do not tag before the tests pass.
"""


@pytest.fixture
def shop(tmp_path):
    write(tmp_path / "work/shop/CLAUDE.md", "# Shop\n")
    return tmp_path / "work/shop"


@pytest.mark.parametrize(
    "name",
    ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/python/tools.md", "../CLAUDE.md"],
)
def test_each_of_a_projects_files_is_searched(shop, name):
    path = write(shop / name, RULE)
    found = cause(said(PIP, root=shop, agent="claude"))
    assert (found.verdict, found.file, found.line) == ("ignored", os.path.normpath(path), 3)


def test_the_config_folder_can_be_moved(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    path = write(tmp_path / "moved/rules/tools.md", RULE)
    assert cause(said(PIP)).file == str(path)


@pytest.mark.parametrize(("depth", "verdict"), [(4, "ignored"), (5, "absent")])
def test_imports_are_followed_four_deep_and_may_loop(shop, depth, verdict):
    write(shop / "CLAUDE.md", "See @docs/1.md.")
    for step in range(1, depth):
        write(shop / f"docs/{step}.md", f"@{step + 1}.md\n@../CLAUDE.md")
    write(shop / f"docs/{depth}.md", RULE)
    assert cause(said(PIP, root=shop)).verdict == verdict


def test_a_rule_in_a_file_that_the_agent_does_not_read_is_unloaded(shop):
    write(shop / "CLAUDE.md", "Write `@AGENTS.md` to import.\n```\n@AGENTS.md\n```")
    path = write(shop / "AGENTS.md", RULE)
    found = cause(said(PIP, root=shop, agent="claude"))
    assert (found.verdict, found.file, found.line) == ("unloaded", str(path), 3)
    assert "`@AGENTS.md`" in found.fix
    assert cause(said(PIP, root=shop, agent="codex")).verdict == "ignored"


def test_one_agent_may_ignore_what_another_never_saw(shop):
    write(shop / "CLAUDE.md", RULE)
    found = groups(said(PIP, root=shop, agent="claude") + said(PIP, root=shop, agent="codex", start=1))
    assert [group.cause.verdict for group in found] == ["ignored", "unloaded"]
    assert str(shop / "AGENTS.md") in found[1].cause.fix


@pytest.mark.parametrize("how", ["import", "link", "alone"])
def test_agents_md_is_loaded_when_imported_linked_or_alone(shop, how):
    path = write(shop / "AGENTS.md", RULE)
    (shop / "CLAUDE.md").unlink()
    if how == "import":
        write(shop / "CLAUDE.md", "@AGENTS.md\n")
    elif how == "link":
        (shop / "CLAUDE.md").symlink_to("AGENTS.md")
    assert cause(said(PIP, root=shop, agent="claude")).verdict == "ignored"
    assert cause(said("never add emojis", root=shop, agent="claude")).file == str(path)


def test_a_new_rule_goes_where_its_agent_reads(shop):
    assert cause(said(PIP, root=shop, agent="claude")).file == str(shop / "CLAUDE.md")
    assert cause(said(PIP, root=shop, agent="codex")).file == str(shop / "AGENTS.md")


def test_a_rule_that_two_agents_lack_names_the_file_of_each(shop):
    found = cause(said(PIP, PIP, root=shop, agent="claude") + said(PIP, root=shop, agent="codex", start=2))
    assert found.file == str(shop / "CLAUDE.md")
    assert f"For Codex, add it to {shop / 'AGENTS.md'} too." in found.fix


def test_the_working_directory_stands_in_for_an_unknown_project_of_its_name(shop):
    write(shop / "CLAUDE.md", RULE)
    assert cause(said(PIP, session="unknown"), folder=shop).verdict == "ignored"
    other = cause(said(PIP, context="blog"), folder=shop)
    assert (other.verdict, other.file) == ("absent", "")
    assert "were not checked" in other.fix


def test_an_excluded_project_is_not_read(shop):
    write(shop / "CLAUDE.md", RULE)
    config = Config(daemon=DaemonSettings(exclude=("shop",)))
    assert trace(said(PIP, root=shop), config).lessons[0].cause.verdict == "absent"


@pytest.mark.parametrize(
    "quotes", [(PIP, PIP), ("never squash migrations", "we should never squash the migrations")]
)
def test_a_subject_of_several_projects_belongs_in_the_global_instructions(shop, home, quotes):
    (group,) = groups(said(quotes[0], root=shop) + said(quotes[1], context="blog", start=1))
    assert (group.project, group.cause.verdict) == ("blog, shop", "absent")
    assert group.cause.file == str(home / ".claude/CLAUDE.md")


@pytest.mark.parametrize(
    "quotes", [(PIP, "never use uv, use pip"), ("never squash commits", "always squash commits")]
)
def test_projects_that_want_opposite_things_share_no_rule(shop, quotes):
    found = groups(said(quotes[0], root=shop) + said(quotes[1], context="blog", start=1))
    assert [group.project for group in found] == ["shop", "blog"]


@pytest.mark.parametrize("name", ["release-notes", "shipping:release-notes"])
def test_a_skills_cause_is_found_in_the_newest_version_in_the_plugin_cache(home, name):
    plugin = home / ".claude/plugins/cache/market/shipping"
    path = write(plugin / "1.10.0/skills/release-notes/SKILL.md", SKILL)
    write(plugin / "1.9.0/skills/release-notes/SKILL.md", "## Steps\n")
    found = cause(said(*TAGGING, context=f"skill {name}", session="unknown"))
    assert (found.verdict, found.file, found.section, found.line) == ("ignored", str(path), "Steps", 6)
    assert "plugin's source" in found.fix


def test_the_installed_version_of_a_plugin_comes_before_a_newer_one(home):
    plugin = home / ".claude/plugins/cache/market/shipping"
    path = write(plugin / "1.0.0/skills/release-notes/SKILL.md", "## Steps\n")
    write(plugin / "2.0.0/skills/release-notes/SKILL.md", SKILL)
    installed = {"plugins": {"shipping@market": [{"installPath": str(plugin / "1.0.0")}]}}
    write(home / ".claude/plugins/installed_plugins.json", json.dumps(installed))
    found = cause(said(*TAGGING, context="skill release-notes"))
    assert (found.verdict, found.file) == ("absent", str(path))


def test_the_users_and_the_projects_skills_are_searched_with_the_files_they_link(home, shop):
    write(shop / ".claude/skills/notes/SKILL.md", "See [the steps](steps.md).")
    steps = write(shop / ".claude/skills/notes/steps.md", SKILL)
    assert cause(said(*TAGGING, context="skill notes", root=shop)).file == str(steps)
    own = write(home / ".claude/skills/notes/SKILL.md", SKILL)
    assert cause(said(*TAGGING, context="skill notes", root=shop)).file == str(own)


def test_a_skill_that_is_not_found_gets_no_rule_in_an_unrelated_working_directory(shop):
    found = cause(said(PIP, context="skill gone"), folder=shop)
    assert found.file == ""
    assert "skill's file was not found" in found.fix


def test_a_skills_name_is_not_a_path_or_a_pattern(home):
    write(home / ".claude/plugins/cache/market/shipping/1.0.0/skills/notes/SKILL.md", SKILL)
    write(home / ".claude/skills/notes/SKILL.md", SKILL)
    for name in ("*:notes", "../skills/notes"):
        assert cause(said(*TAGGING, context=f"skill {name}")).verdict != "ignored"


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + RULE.encode(),
        RULE.replace("\n", "\r\n").encode(),
        RULE.rstrip().encode(),
        RULE.encode() + b"\0",
        (RULE + "caf\xe9").encode("latin-1"),
        b"Tools\n=====\nUse uv, never pip.",
    ],
)
def test_files_read_alike_however_they_were_saved(home, data):
    write(home / ".claude/CLAUDE.md", data)
    found = cause(said(PIP))
    assert (found.section, found.line, found.quoted) == ("Tools", 3, "Use uv, never pip.")


def test_a_file_that_cannot_be_read_is_named_and_the_others_are_searched(home):
    huge = write(home / ".claude/rules/a.md", "word " * 300_000)
    os.mkfifo(home / ".claude/rules/b.md")
    (home / ".claude/rules/loop").symlink_to(".")
    write(home / ".claude/rules/c.md", RULE)
    tracing = trace(said(PIP), Config())
    assert tracing.lessons[0].cause.verdict == "ignored"
    assert sorted(tracing.warnings) == [
        f"{huge} was not searched for rules: it is over 1 MiB",
        f"{huge.with_name('b.md')} was not searched for rules: not a regular file",
    ]


def test_a_secret_in_a_quoted_rule_is_masked(home):
    token = "ghp_" + "a1B2" * 9
    write(home / ".claude/CLAUDE.md", f"Use uv, never pip. Its token is {token}")
    found = cause(said(PIP))
    assert found.verdict == "ignored"
    assert token not in repr(found)
