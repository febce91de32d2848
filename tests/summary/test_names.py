import pytest

from debriefd.config import Config
from debriefd.sources.projects import project_of
from debriefd.summary.projects import project_names
from support.cli import run, write_config
from support.spending import listed, recent, spend, summary


def names(*folders, **settings):
    places = [project_of(str(folder))[:2] for folder in folders]
    found = project_names(Config(**settings), places)
    return [found[place] for place in places]


def repository(folder, origin=None):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/config").write_text(f'[remote "origin"]\n\turl = {origin}\n' if origin else "")
    return folder


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("/Users/kim/code/shop/.build/fixtures/7/cwd", "shop"),
        ("/Users/kim/code/shop/worktrees", "shop"),
        ("/Users/kim/gt/shop/refinery/rig", "shop"),
        ("/Users/kim/.tool/cwd", "cwd"),
        ("/Users/kim", "~"),
        ("C:\\Users\\kim", "~"),
        ("/src", "src"),
        ("", "unknown"),
    ],
)
def test_a_folder_that_names_no_project(folder, name):
    assert names(folder) == [name]


def test_worktrees_and_clones_are_one_project(home):
    folders = (
        repository(home / "code/shop", "git@example.org:kim/shop.git"),
        repository(home / "tmp/shop", "https://example.org/kim/shop"),
        *(home / each for each in ("code/shop-coupons", ".codex/worktrees/9f2c/shop", "moved/shop")),
        "/Users/kim/shop",
    )
    assert set(names(*folders)) == {"shop"}


def test_two_repositories_of_one_name_are_two_projects(home):
    assert names(repository(home / "work/shop"), repository(home / "own/shop")) == ["work/shop", "own/shop"]
    gone = ("/home/kim/a/x/api", "/Users/kim/a/x/api", "/home/kim/b/x/api")
    assert names(*gone) == ["a/api", "a/api", "b/api"]


def test_the_setting_renames_merges_and_splits(home):
    settings = {"shop-old": "shop", "~/clients/*/shop": "theirs", "~": "odds"}
    folders = ("/srv/shop", "/opt/shop-old", home / "clients/x/shop", home)
    assert names(*folders, projects=settings) == ["shop", "shop", "theirs", "odds"]


def test_the_setting_reaches_what_is_stored_and_the_report(home, monkeypatch):
    spend(recent("a", "/srv/shop")).write(home)
    spend(recent("b", str(repository(home / "store")))).write(home)
    assert len(summary()["projects"]) == 2
    monkeypatch.chdir(home / "store")
    assert [row["session"] for row in listed("--project", ".")] == ["b"]
    write_config(home, '[projects]\nstore = "shop"')
    assert [(each["project"], each["sessions"]) for each in summary()["projects"]] == [("shop", 2)]
    assert "**Project:** shop" in run("report", "--session", "b").stdout


def command(name, arguments=""):
    return f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>"


@pytest.mark.parametrize(
    ("said", "title"),
    [
        (["Fix the cart total", "And the tax"], "Fix the cart total"),
        (["Add babel", "Fix the cart total"], "Add babel"),
        (["setup", "no, don't use pip, use uv"], "setup: Round the tax down"),
        (["hi", "Fix the cart total"], "Fix the cart total"),
        (["合計金額を直してください", "Fix the cart total"], "合計金額を直してください"),
        (["You are a careful reviewer.\n\nReview the cart change"], "Review the cart change"),
        (["[Image #1] https://github.com/kim/shop/issues/7#top is back"], "shop/issues/7 is back"),
        ([command("/clear"), command("/plan", "@docs/plans/2026-01-05-coupons.md")], "/plan coupons.md"),
        (["[the bug](https://example.com/7) is back"], "the bug is back"),
        (["Implement the following plan:\n\n# Plan: Add coupons\n\n## Context"], "Add coupons"),
        (["Implement the following plan:\n\n## Context\n\nCoupons expire early."], "Coupons expire early."),
        (
            ["Hey Claude, can you please make the cart round each line's tax down"],
            "make the cart round each line's tax down",
        ),
        (["commit"], "commit: Round the tax down"),
        (["Can we continue from where we left off?"], "Round the tax down"),
        (["You are the reviewer of PR #7.\n\nBe brief."], r"You are the reviewer of PR \#7. Be brief."),
        (["➜  shop git push\nerror: hook declined\nhint: try again"], "error: hook declined"),
        (["Fix the cart", {"aiTitle": "Cart rounding"}], "Cart rounding"),
        (["Fix the cart", {"aiTitle": "Coding session request"}], "Fix the cart"),
        ([command("/plan", "coupons"), "yes", {"aiTitle": "Accept it"}], "/plan coupons"),
        ([command("/plan", "coupons"), {"customTitle": "Sales"}], "Sales"),
        ([{"customTitle": "Issue analysis"}, "Fix the cart"], "Issue analysis: Fix the cart"),
        (["Fix the cart", {"customTitle": "setup"}], "setup: Fix the cart"),
        ([command("/usage-credits"), "make a pr for this"], "make a pr for this: Round the tax down"),
        ([], "Round the tax down"),
    ],
)
def test_titles(home, said, title):
    session = recent("a")
    session.records.clear()
    for text in said:
        if isinstance(text, dict):
            session.records.append({"type": "ai-title" if "aiTitle" in text else "custom-title", **text})
        elif text.startswith("<command-name>/clear"):
            session.user(text)
        else:
            session.user(text).say("Yes.")
    session.say("Let me look.").bash('git commit -m "Round the tax down"').write(home)
    assert f"**Title:** {title}\n" in run("report", "--session", "a").stdout
