"""What `reflect` and `setup` say of a finding in passing."""

from support.causes import write
from support.cli import run
from support.faults import session

PIP = "no, don't use pip, use uv"


def told(home, folder):
    session(1, folder).bash("pip install lark").user(PIP).write(home)
    return run("reflect").stderr


def test_a_missing_rule_is_given_with_its_file(home):
    write(home / "shop/CLAUDE.md", "- Be kind.\n")
    said = told(home, home / "shop")
    assert "Suggested rule: “Use `uv`, never `pip`.” Add this rule to ~/shop/CLAUDE.md" in said
    assert "not checked" not in said


def test_it_says_when_the_projects_files_could_not_be_checked(home):
    assert "the files in it were not checked" in told(home, home / "gone")
