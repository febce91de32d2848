import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.core.globs import FileGlobs, FolderPattern, translate
from debriefd.guards.engine.places import Place


@pytest.mark.parametrize(
    ("glob", "path", "fits"),
    [
        ("migrations/[0-9]*.py", "migrations/0001_init.py", True),
        ("migrations/[0-9]*.py", "migrations/env.py", False),
        ("*.[ch]", "src/parser.c", True),
        ("*.[!ch]", "src/parser.c", False),
        ("*.[^ch]", "src/parser.o", True),
        ("a[!x]b", "a/b", False),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", True),
        ("[z-a]*", "main.c", False),
        ("*.{ts,tsx}", "src/a.tsx", True),
        ("src/*.ts", "src/deep/a.ts", False),
        # Each would take years if it were tried in every way.
        ("*a" * 20 + "*b", "a" * 200, False),
        ("**/a/" * 20 + "b", "a/" * 200 + "c", False),
        ("**a" * 20 + "**b", "a" * 200, False),
    ],
)
def test_guards_and_settings_read_a_glob_alike(glob, path, fits):
    assert FileGlobs([glob]).match(path) is fits
    assert Place("/srv", "/srv").matches(f"/srv/{path}", (glob,)) is fits


PLAIN = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]", "a": "a", "b": "b", "/": "/"}
NAME = st.text("ab*?", min_size=1, max_size=4).filter(lambda name: "**" not in name)


@settings(derandomize=True, max_examples=300)
@given(
    st.lists(NAME | st.just("**"), max_size=4),
    NAME,
    st.lists(st.text("ab", min_size=1, max_size=3), min_size=1, max_size=5),
)
def test_matching_early_loses_no_match(folders, name, parts):
    glob, path = "/".join([*folders, name]), "/".join(parts)
    plain = re.sub(r"\*\*/|.", lambda found: PLAIN[found[0]], glob)
    assert bool(re.fullmatch(translate(glob), path)) == bool(re.fullmatch(plain, path))


def test_a_name_that_stands_twice_is_the_same_folder():
    pattern = FolderPattern("**/{task}/work-*/{task}")
    assert pattern.around("/srv/t1/work-a/t1/x.py").task == "t1"
    assert pattern.around("/srv/t1/work-a/t2/x.py") is None
