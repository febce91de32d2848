import pytest

from debriefd.guards import files as guard_files
from support.cli import run

WRITTEN = """\
# My guards.

[[guard]]
id   = "uv"     # since the outage
forbid = [
  "pip install",  # and pip3
]

# Never by hand.
[[guard]]
id = 'generated'
protect = "gen/**"
"""


@pytest.mark.parametrize(
    "saved", [WRITTEN, "\ufeff" + WRITTEN.replace("\n", "\r\n")], ids=["plain", "BOM and CRLF"]
)
def test_adding_and_removing_leaves_the_file_as_it_was(guards, saved):
    file = guards(saved)
    run("guard", "add", "prints", "--forbid-text", r"print\(", "--files", "*.py", "--say", 'Say "log".')
    assert file.read_bytes().startswith(saved.encode())
    added = guard_files.read(str(file)).guards[-1]
    assert (added.forbid_text, added.say, added.mode, bool(added.added)) == (
        (r"print\(",),
        'Say "log".',
        "watch",
        True,
    )
    run("guard", "remove", "prints")
    assert file.read_bytes() == saved.encode()


def test_changing_or_removing_one_keeps_the_comments_of_the_next(guards):
    file = guards(WRITTEN)
    run("guard", "add", "uv", "--mode", "block")
    assert file.read_text() == WRITTEN.replace("]\n\n# Never", ']\nmode = "block"\n\n# Never')
    run("guard", "remove", "uv")
    assert file.read_text() == "# My guards.\n\n" + WRITTEN[WRITTEN.index("# Never") :]


def test_what_cannot_be_done_is_said_and_changes_nothing(guards):
    file = guards(WRITTEN)
    assert "already has a guard 'uv'" in run("guard", "add", "uv", "--forbid", "ls", ok=False).stderr
    assert "no guard 'vu'" in run("guard", "remove", "vu", ok=False).stderr
    assert "exactly one of" in run("guard", "add", "new", ok=False).stderr
    assert file.read_text() == WRITTEN
    guards('guard = [{id = "uv", forbid = "pip"}]')
    assert "by hand" in run("guard", "remove", "uv", ok=False).stderr


def test_a_shared_guard_goes_in_the_projects_file(shop):
    run("guard", "add", "uv", "--forbid", "pip", "--shared")
    assert 'forbid = "pip"' in (shop / ".debriefd/guards.toml").read_text()


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (WRITTEN + 'mode = "blok"\n', 13),
        (WRITTEN.replace("'generated'", "gen"), 11),
        (WRITTEN.replace("generated", "uv"), 11),
        ("\n[guards]\n", 2),
    ],
)
def test_doctor_and_status_name_a_file_that_does_not_load_with_its_line(guards, shop, text, line):
    files = (guards(text), shop / ".debriefd/guards.toml")
    files[1].write_text(text)
    for shown in (run("doctor", ok=False).stdout, run("status").stdout):
        assert [f"{file}:{line}: " in shown for file in files] == [True, True]


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ("forbid =\xa0'x'", ":3: Invalid value; the line has a no-break space"),
        ("forbid = " + "[" * 3000 + "]" * 3000, "nested too deeply"),
        ("forbid_text = '" + "(" * 400 + "a" + ")" * 400 + "'", "not a regular expression"),
    ],
    ids=["space", "lists", "groups"],
)
def test_what_cannot_be_seen_or_parsed_is_named(guards, value, why):
    guards(f"[[guard]]\nid = 'a'\n{value}\n")
    assert why in run("guard", "list", ok=False).stderr
