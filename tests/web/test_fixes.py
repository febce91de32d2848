"""Fixes in a real browser: places, reminders, one commit for several lessons, and guards."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from debriefd.config import Config
from debriefd.guards import files
from debriefd.reflect import reminders
from support.browser import overflow
from support.causes import write
from support.faults import reflected, session, stumbling

ORDERS = [
    "squash migrations",
    "rename public tables",
    "log secrets",
    "mock the clock",
    "push unasked",
    "skip review",
]


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def shop(home):
    git(home, "init", "shop")
    write(home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    write(home / "shop/CLAUDE.md", "# Shop\n\n## Rules\n\n- Use uv, never pip.\n")
    git(home / "shop", "add", ".")
    subprocess.run(
        ["git", "commit", "-qm", "Start", "--date", "2020-01-01"],
        cwd=home / "shop",
        check=True,
        env=os.environ | {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"},
    )
    return home / "shop"


def test_the_best_lessons_go_from_the_page_to_one_commit(browser, view, home, shop):
    for number, order in enumerate(ORDERS):
        session(number, shop).say("Done.").user(f"no, never {order}").write(home)
    reflected()
    write(shop / "other.txt", "Mine.")
    git(shop, "add", "other.txt")
    with view.visit(browser, "/fixes", width=360) as page:
        page.click("text=One patch for shop")
        expect(page.locator(".diff .added")).to_have_count(5)
        page.locator(".ticks input").first.uncheck()
        page.click("button:text-is('Update')")
        expect(page.locator(".diff .added")).to_have_count(4)
        assert overflow(page) == 0
        command = page.locator(".to-run [data-copy]").get_attribute("data-copy")
        path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        subprocess.run(
            ["sh", "-c", command], check=True, capture_output=True, env=os.environ | {"PATH": path}
        )
        assert (
            git(shop, "show", "--format=%s", "--numstat") == "Add 4 lessons to CLAUDE.md\n\n4\t0\tCLAUDE.md\n"
        )
        page.goto("/fixes")
        expect(page.locator("h1")).to_have_text("2 lessons to act on")


def test_a_place_is_changed_and_a_reminder_accepted_twice_and_taken_back(browser, view, home, shop):
    for number in range(3):
        stumbling(number, shop).write(home)
    id = reflected()["faults"][0]["id"]
    with view.visit(browser, "/fixes") as page:
        page.click("text=Shared file")
        expect(page.locator(".diff .file")).to_have_text("CLAUDE.md")
        page.click("button:text-is('Reminder')")
        page.click("text=Accept the reminder")
        expect(page.locator("#finding")).to_contain_text("A reminder since")
        first = reminders.accepted(Config())
        assert view.post(f"/fixes/{id}", "answer=reminded").status == 303
        assert (list(first), reminders.accepted(Config())) == ([id], first)
        page.click("text=Take the answer back")
        expect(page.locator("h1")).to_have_text("1 lesson to act on")
        assert reminders.accepted(Config()) == {}


def test_a_guard_is_added_shows_its_record_and_changes_its_mode(browser, view, home, shop):
    for number in range(2):
        session(number, shop).bash("pip install x").say("Done.").user("no, don't use pip, use uv").write(home)
    id = reflected()["findings"][0]["id"]
    with view.visit(browser, "/fixes") as page:
        page.click("text=Add the guard")
        expect(page.locator("#finding")).to_contain_text("only watches")
        view.post(f"/fixes/{id}", "answer=guard")
        session(3, shop, hours_ago=-30).bash("pip install y").write(home)
        reflected()
        page.click("text=Guards · 1")
        expect(page.locator(".cause")).to_contain_text("1 chance in 1 session, 1 break")
        page.click("button:text-is('Block')")
        expect(page.locator(".notice")).to_contain_text("debriefd hooks install")
    assert [each.mode for each in files.read(files.user_file()).guards] == ["block"]
    assert view.post("/fixes/guards", "guard=use-uv&mode=loud").status == 400
