"""Which instructions a session had: by its transcript, or else by its client's rules."""

import errno
import json
import os

import pytest

from debriefd.config import Config
from debriefd.core.text import clip
from support.causes import cause, groups, said, trace, write
from support.cli import write_config
from support.faults import reflected, session

PIP = "no, never use pip, use uv"
RULE = "# Tools\n\nUse uv, never pip.\n"
FILLER = "".join(f"- Aisle {number} has its own list of the stock that it holds.\n" for number in range(700))


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "work/shop/.git").mkdir(parents=True)
    return tmp_path / "work/shop"


def traced(shop, agent="claude", files=(), **more):
    for name, text in dict(files).items():
        write(shop / name, text)
    found = cause(said(PIP, root=shop, agent=agent, **more))
    return found.verdict, found.file and os.path.relpath(found.file, shop)


@pytest.mark.parametrize(
    ("agent", "files", "verdict"),
    [
        ("claude", {"../AGENTS.md": RULE}, "ignored"),
        ("claude", {".claude/AGENTS.md": RULE}, "ignored"),
        ("claude", {"AGENTS.md": RULE, "CLAUDE.local.md": "Hi"}, "unloaded"),
        ("claude", {"AGENTS.md": RULE, "../CLAUDE.md": "Hi"}, "unloaded"),
        ("claude", {"AGENTS.override.md": RULE}, "unloaded"),
        ("claude", {"r.md": RULE, "CLAUDE.md": "See @r.md#tools"}, "ignored"),
        ("claude", {"r.md": RULE, "CLAUDE.md": "**@r.md**"}, "ignored"),
        ("codex", {"AGENTS.md": RULE + FILLER}, "ignored"),
        ("codex", {"AGENTS.md": FILLER + RULE}, "unloaded"),
        (
            "codex",
            {"AGENTS.md": FILLER + RULE, ".codex/config.toml": "project_doc_max_bytes = 99999"},
            "ignored",
        ),
        ("codex", {"AGENTS.md": RULE, "AGENTS.override.md": "Hi"}, "unloaded"),
        (
            "codex",
            {"R.md": RULE, ".codex/config.toml": 'project_doc_fallback_filenames = ["R.md"]'},
            "ignored",
        ),
        ("codex", {"AGENTS.md": RULE, ".codex/config.toml": "= broken"}, "ignored"),
        ("copilot", {"GEMINI.md": RULE, "AGENTS.md": "Hi"}, "ignored"),
        ("copilot", {"r.md": RULE, "CLAUDE.md": "@r.md"}, "ignored"),
        ("copilot", {"CLAUDE.local.md": RULE}, "unloaded"),
        ("copilot", {".claude/rules/tools.md": RULE}, "ignored"),
        ("copilot", {".github/instructions/a.instructions.md": f"---\napplyTo: **\n---\n{RULE}"}, "ignored"),
        (
            "copilot",
            {".github/instructions/a.instructions.md": f"---\napplyTo: *.py\n---\n{RULE}"},
            "unloaded",
        ),
        ("pi", {"../CLAUDE.md": RULE, "AGENTS.md": "Hi"}, "ignored"),
        ("pi", {"CLAUDE.md": RULE, "AGENTS.md": "Hi"}, "unloaded"),
        ("opencode", {"AGENTS.override.md": RULE}, "unloaded"),
        (
            "opencode",
            {"a/r.md": RULE, "opencode.jsonc": '{"instructions": ["**/*.md",], // all\n}'},
            "ignored",
        ),
        ("opencode", {"AGENTS.md": RULE, "opencode.json": '{"instructions": [7]}'}, "ignored"),
    ],
)
def test_each_client_has_its_rules(shop, agent, files, verdict):
    assert traced(shop, agent, files) == (verdict, next(iter(files)))


def test_codex_spends_its_bytes_from_the_root_down(shop):
    files = {"AGENTS.md": FILLER, "api/AGENTS.md": RULE}
    assert traced(shop, "codex", files, cwd=f"{shop}/api") == ("unloaded", "api/AGENTS.md")


def test_an_excluded_file_is_neither_loaded_nor_proposed(shop):
    settings = {".claude/settings.json": json.dumps({"claudeMdExcludes": ["**/shop/CLAUDE.md"]})}
    assert traced(shop, files=settings) == ("absent", ".claude/CLAUDE.md")
    assert traced(shop, files={"CLAUDE.md": RULE}) == ("unloaded", "CLAUDE.md")
    assert "claudeMdExcludes" in cause(said(PIP, root=shop)).fix


@pytest.mark.parametrize("paths", ['["api/**/*.{py,pyi}"]', "\n  - **/*.py", "web/**, api/*.py"])
def test_a_scoped_rule_is_loaded_once_a_file_in_its_scope_is_touched(shop, paths):
    write(shop / ".claude/rules/python.md", f"---\npaths: {paths}\n---\n{RULE}")
    assert traced(shop, touched=(f"{shop}/api/notes.txt",))[0] == "unloaded"
    assert traced(shop, touched=(f"{shop}/api/app.py",))[0] == "ignored"


def test_a_subfolders_file_is_loaded_once_a_file_there_is_touched(shop):
    assert traced(shop, files={"api/CLAUDE.md": RULE})[0] == "absent"
    assert traced(shop, touched=(f"{shop}/api/v1/app.py",)) == ("ignored", "api/CLAUDE.md")


def test_the_auto_memory_is_loaded(shop, home):
    folder = "".join(char if char.isalnum() else "-" for char in str(shop))
    path = write(home / f".claude/projects/{folder}/memory/MEMORY.md", RULE)
    assert cause(said(PIP, root=shop)).file == str(path)


def test_a_linked_file_imports_from_beside_its_target(shop, home):
    path = write(home / "dotfiles/tools.md", RULE)
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/CLAUDE.md").symlink_to(write(home / "dotfiles/main.md", "@tools.md"))
    assert cause(said(PIP, root=shop)).file == str(path)


@pytest.mark.parametrize(
    ("agent", "present", "proposed"),
    [
        ("claude", [], "CLAUDE.md"),
        ("claude", ["AGENTS.md"], "AGENTS.md"),
        ("claude", [".claude/AGENTS.md"], ".claude/AGENTS.md"),
        ("claude", ["../AGENTS.md"], "AGENTS.md"),
        ("claude", ["AGENTS.md", "CLAUDE.local.md"], "CLAUDE.md"),
        ("claude", ["AGENTS.md", "api/CLAUDE.md"], "api/CLAUDE.md"),
        ("claude", ["AGENTS.override.md"], "CLAUDE.md"),
        ("codex", ["AGENTS.md", "AGENTS.override.md"], "AGENTS.override.md"),
        ("opencode", ["AGENTS.override.md", "CLAUDE.md"], "AGENTS.md"),
        ("pi", ["CLAUDE.md"], "CLAUDE.md"),
        ("copilot", [], "AGENTS.md"),
        ("copilot", [".github/copilot-instructions.md", "AGENTS.md"], ".github/copilot-instructions.md"),
    ],
)
def test_a_new_rule_goes_where_it_is_read_and_switches_nothing_off(shop, agent, present, proposed):
    assert traced(shop, agent, dict.fromkeys(present, "Hi"), cwd=f"{shop}/api") == ("absent", proposed)


def test_a_file_that_the_record_never_lists_was_loaded_all_the_same(shop):
    files = {".pi/APPEND_SYSTEM.md": RULE, "AGENTS.md": "Hi"}
    recorded = ((f"{shop}/AGENTS.md", "Hi"),)
    assert traced(shop, "pi", files, recorded=recorded) == ("ignored", ".pi/APPEND_SYSTEM.md")


def test_a_file_recorded_in_mid_session_adds_to_those_loaded_at_the_start(shop):
    nested = ((f"{shop}/api/CLAUDE.md", None),)
    assert traced(shop, files={"api/CLAUDE.md": RULE}, recorded=nested) == ("ignored", "api/CLAUDE.md")
    assert traced(shop, files={"api/CLAUDE.md": "", "CLAUDE.md": RULE}, recorded=nested)[0] == "ignored"


@pytest.mark.parametrize(("agent", "name"), [("claude", "CLAUDE.md"), ("codex", "AGENTS.md")])
def test_a_rule_that_came_after_the_session_was_not_ignored_in_it(shop, agent, name):
    path = str(write(shop / name, RULE))
    before = said(PIP, root=shop, agent=agent, recorded=((path, "# Tools"),))
    after = said(PIP, root=shop, agent=agent, recorded=((path, RULE),), start=1)
    found = [(group.cause.verdict, group.cause.line, group.cause.rule) for group in groups(before + after)]
    assert found == [("unloaded", 3, ""), ("ignored", 3, "")]


def test_a_full_record_outweighs_the_clients_rules(shop):
    files = {"CLAUDE.md": "Hi", ".claude/rules/tools.md": RULE}
    assert traced(shop, files=files, recorded=((f"{shop}/CLAUDE.md", "Hi"),))[0] == "unloaded"


def test_joined_text_is_traced_to_the_file_that_has_it(shop):
    joined = ((f"{shop}/AGENTS.md", f"Hi\n\n{RULE}"),)
    assert traced(shop, "codex", {"CLAUDE.md": RULE}, recorded=joined) == ("ignored", "CLAUDE.md")


def test_a_record_that_was_cut_short_does_not_deny_the_rest(shop):
    cut = ((f"{shop}/CLAUDE.md", clip(FILLER + RULE, 1000)),)
    assert traced(shop, files={"CLAUDE.md": FILLER + RULE}, recorded=cut)[0] == "ignored"


def test_a_rule_that_is_gone_counts_only_for_the_sessions_that_had_it(shop):
    path = str(write(shop / "CLAUDE.md", "# Tools"))
    found = groups(said(PIP, root=shop, recorded=((path, RULE),)) + said(PIP, root=shop, start=1))
    assert [(group.cause.verdict, group.cause.line, group.cause.quoted) for group in found] == [
        ("ignored", None, "Use uv, never pip."),
        ("absent", None, ""),
    ]


@pytest.mark.parametrize("worktree", ["shop/.claude/worktrees/tax", "shop-tax"])
def test_a_deleted_worktrees_files_are_found_in_the_repository(shop, worktree):
    top = shop.parent / worktree
    more = {"cwd": str(top), "recorded": ((f"{top}/api/CLAUDE.md", None),)}
    assert traced(shop, files={"api/CLAUDE.md": RULE}, **more) == ("ignored", "api/CLAUDE.md")


def test_one_project_never_gets_a_global_rule_even_if_its_folder_is_gone():
    found = cause(said(PIP, PIP, root="/srv/gone/shop"))
    assert (found.verdict, found.file) == ("absent", "/srv/gone/shop/CLAUDE.md")
    assert "were not checked" in found.fix


def test_an_entry_made_during_a_skill_keeps_its_project(shop, home):
    write(home / ".claude/skills/ship/SKILL.md", "# Steps")
    remarks = said(PIP, root=shop) + said(PIP, root=shop, context="skill ship", start=1)
    assert cause(remarks).file == str(shop / "CLAUDE.md")
    write(shop / "CLAUDE.md", RULE)
    elsewhere = said(PIP, root=shop.with_name("blog"), context="skill ship", start=2)
    assert [group.cause.verdict for group in groups(remarks + elsewhere)] == ["ignored", "absent"]


@pytest.mark.parametrize("closed", ["", "CLAUDE.md", ".claude/rules"])
def test_a_rule_that_could_not_be_read_is_not_called_absent(shop, monkeypatch, closed):
    """Simulated, as permissions do not bind the root user, and macOS refuses by a prompt."""
    write(shop / "CLAUDE.md", "Hi")
    write(shop / ".claude/rules/tools.md", "Hi")
    target = str(shop / closed)

    def refusing(call, itself):
        def checked(path, *more, **options):
            if str(path).startswith(f"{target}/") or (itself and str(path) == target):
                raise PermissionError(errno.EPERM, "Operation not permitted")
            return call(path, *more, **options)

        return checked

    with monkeypatch.context() as patch:
        for name in ("stat", "lstat", "open", "scandir"):
            patch.setattr(os, name, refusing(getattr(os, name), itself=name in ("open", "scandir")))
        tracing = trace(said(PIP, root=shop), Config())
    assert tracing.lessons[0].cause.verdict == "none"
    assert tracing.warnings == [f"{target} was not searched for rules: Operation not permitted"]


def test_a_rule_is_not_global_if_a_project_goes_against_it(shop, home):
    roots = [write(shop.with_name(name) / "CLAUDE.md", "Hi").parent for name in ("shop", "blog", "wiki")]

    def files(third):
        quotes = zip((PIP, PIP, third), roots, strict=True)
        remarks = [said(q, context=root.name, root=root, start=at)[0] for at, (q, root) in enumerate(quotes)]
        return [group.cause.file for group in groups(remarks) if group.entries[0].quote == PIP]

    own = [str(root / "CLAUDE.md") for root in roots[:2]]
    assert files("the logo is blurry") == [str(home / ".claude/CLAUDE.md")]
    assert files("never use uv, use pip") == own
    write(roots[2] / "CLAUDE.md", "Use pip, not uv.")
    assert files("the logo is blurry") == own


def test_what_comes_up_only_during_one_skill_goes_in_the_skill(shop, home):
    skill = str(write(home / ".claude/skills/ship/SKILL.md", "# Steps"))
    assert cause(said(PIP, root=shop, context="skill ship")).file == str(shop / "CLAUDE.md")
    elsewhere = said(PIP, root=shop.with_name("blog"), context="skill ship", start=1)
    assert cause(said(PIP, root=shop, context="skill ship") + elsewhere).file == skill


def test_a_line_that_only_another_session_had_is_not_offered_or_named_as_contrary(shop):
    old = ((str(write(shop / "CLAUDE.md", "# Shop")), "Sign each release note.\nUse pip, not uv."),)
    earlier = said("the logo is blurry", root=shop, recorded=old)
    _, note, pip = groups(earlier + said("you didn't sign the release note", PIP, root=shop, start=1))
    assert (note.cause.verdict, pip.cause.verdict) == ("none", "absent")
    assert "opposite" not in pip.cause.fix


def test_no_claude_md_is_proposed_above_a_subfolders_agents_md_that_was_in_use(shop):
    touched = (f"{shop}/api/app.py", f"{shop}/web/app.js", "/elsewhere/a.py")
    assert traced(shop, files={"api/AGENTS.md": "Hi"}, touched=touched) == ("absent", "AGENTS.md")


@pytest.mark.parametrize(
    ("agent", "verdict"), [("claude", "unloaded"), ("codex", "ignored"), ("pi", "ignored")]
)
def test_a_rule_between_two_lines_of_dashes_is_lost_only_on_a_client_that_drops_it(shop, agent, verdict):
    assert traced(shop, agent, {"AGENTS.md": f"---\n\n{RULE}\n---\n\nBe brief.\n"}) == (verdict, "AGENTS.md")


def test_a_session_under_a_second_config_folder_has_that_folders_rules(shop, home):
    write_config(home, '[roots]\nclaude = ["~/.claude/projects", "~/.claude-work/projects"]')
    rules = write(home / ".claude-work/CLAUDE.md", RULE)
    session(1, shop).bash("pip install lark").user(PIP).say("Sorry.").write(home)
    (home / ".claude/projects").rename(home / ".claude-work/projects")
    assert [(each["verdict"], each["file"]) for each in reflected()["findings"]] == [("ignored", str(rules))]
