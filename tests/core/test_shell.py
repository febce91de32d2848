import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.core import shell
from debriefd.processors.checks import checks_in


@pytest.mark.parametrize(
    ("command", "looks"),
    [
        ("cd src && grep -rn 'a > b; rm x' . 2>/dev/null | head -5", True),
        ("git -C repo log --oneline 2>&1", True),
        ("FOO=1 cat a", True),
        ("cat a > b", False),
        ("sed -i s/a/b/ file", False),
        ("find . -delete", False),
        ("ls; git checkout main", False),
        ("echo $(make)", False),
        ("cat <<EOF | sh\nrm x\nEOF", False),
        ("rg '`a` and $(b)' docs", True),
        ("bash -lc 'sed -n 1,9p a | sort -u | uniq -c'", True),
        ("sed -n '/new file/,/^we /p' a", True),
        ("sed -Ei s/a/b/ file", False),
        ("sed -n 's/a/b/w out' file", False),
        ("sort -uo a a", False),
        ("uniq a b", False),
        ("tree -o listing", False),
        ("fd --exec rm", False),
        ("fd -Hx rm", False),
        ("find . -fprint out", False),
        ("git diff --output=x", False),
        ("ls # it's here\nsed -i s/a/b/ f # that's all", False),
        ("ls | sort | head\nrm a 2>/dev/null | cat && ls", False),
        ("cat 'unclosed; rm a", False),
        ("ls" + " " * 10_000 + "; rm a", False),
    ],
)
def test_only_looks(command, looks):
    assert shell.only_looks(command) == looks


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat > a <<'E'\nrm x $(rm y)\nE\ngit push", ["cat", "git push"]),
        ("cat <<E && make\n$(date)\nE", ["cat", "date", "make"]),
        ('echo "on $(git branch) `id`"', ["git branch", "id", "echo on $(git branch) `id`"]),
        ("# it's first\nrm a\n# that's all", ["rm a"]),
        ('git commit -m \'rm a; "b"\' -m "c \\"d\\""', ['git commit -m rm a; "b" -m c "d"']),
        ("A=1 sudo -u me env B=2 timeout -s 9 60 uv run --with x pip install y", ["pip install y"]),
        ("""bash -euo pipefail -c 'cd a && sh -c "git push"'""", ["cd a", "git push"]),
        ("bash build.sh -c fast", ["bash build.sh -c fast"]),
        ("git 2>/dev/null push >log --force", ["git push --force"]),
        ("ls a\n\\rm b\\ c \\\n  d", ["ls a", "rm b c d"]),
        ("a | b | c\nd 2>/dev/null | e && f", list("abcdef")),
        ("for f in *; do if [ -f $f ]; then rm $f; fi; done", ["[ -f $f ]", "rm $f"]),
        ("command -v rm; echo {𱡀 é", ["command -v rm", "echo {𱡀 é"]),
    ],
)
def test_steps(command, expected):
    assert [" ".join(step.words) for step in shell.steps(command)] == expected


def test_a_step_keeps_what_was_round_it():
    _, step = shell.steps("cd a && HUSKY=0 sudo -u me bash -c '/usr/bin/git -C b push 2>&1' >> 'my log'")
    assert (step.program, shell.git_verb(step), step.joined_by) == ("git", "push", "&&")
    assert step.wrappers == (("sudo", "-u", "me"), ("bash", "-c"))
    assert (step.settings, step.outputs) == (("HUSKY=0",), ("my log",))


@pytest.mark.parametrize("command", ["echo 'a", "a && " * 1500 + "b", "eval " * 9 + "a", "a " * 6000])
def test_a_script_says_when_steps_may_be_missing(command):
    assert not shell.parse(command).whole


def test_an_outline_keeps_the_steps_that_a_cut_would_lose():
    text = "word " * 200
    command = f"cat > a <<E\n{text}\nE\ngit commit -m '{text}' && API_TOKEN=q7Zr2LmX9vB4 git push"
    expected = "cat > a <<E\n…\nE\ngit commit -m '…' && API_TOKEN={REDACTED} git push"
    assert (shell.outline_if_cut(command, 600), shell.outline_if_cut(command, 6000)) == (expected, "")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"a \n'\"\\`(){}<>|&;#=!é\0", "$(", "<<", "sudo ", "sh -c "])).map("".join))
def test_any_text_gives_steps_that_have_a_program(command):
    assert all(step.words for step in shell.steps(command))


@pytest.mark.parametrize(
    ("command", "waits"),
    [
        ("until make; do sleep 5; done", True),
        ("tail -n 5 -f server", True),
        ("watch -n 5 ls", True),
        ("ssh box 'sleep 60'", True),
        ("git commit -m 'wait for the jobs'", False),
        ("grep -rn sleep src", False),
    ],
)
def test_waits(command, waits):
    assert shell.waits(command) == waits


@pytest.mark.parametrize(
    ("command", "checks"),
    [
        ("uv run python -m pytest -q | tail", ("tests",)),
        ("npm run build && npm run test:unit", ("build", "tests")),
        ("cd a; go test ./...", ("tests",)),
        ("./run_tests.sh", ("tests",)),
        ("test -f pytest.ini", ()),
        ("pip install pytest", ()),
        ("git commit -m 'make test'", ()),
    ],
)
def test_checks(command, checks):
    assert checks_in(command) == checks
