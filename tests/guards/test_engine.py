import pytest

from debriefd.core.acts import Act, Edit, edits_in
from debriefd.guards.engine import judge
from debriefd.guards.engine.guard import BadGuard, guard_from
from debriefd.guards.engine.places import Place

HERE = Place("/srv/shop", "/srv/shop", "main", "shop", "/srv/shop", "/home/dev")


def breaks(act, place=HERE, **keys):
    guard = guard_from({"id": "g", **keys})
    made = judge.moves(Act(act) if isinstance(act, str) else Act(edits=(act,)), place)
    return judge.in_project(guard, place) and any(c.broke for c in judge.before_call([guard], made, {}))


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        (
            "git push --force",
            [
                "git -C api push origin main --force",
                "make && sudo /usr/bin/git push --force",
                "bash -c 'git push --force'",
            ],
            [
                "git push --force-with-lease",
                "git stash push --force",
                "echo 'git push --force'",
                "git push; rm --force x",
            ],
        ),
        (
            "pip install",
            [
                "pip3 install x",
                "python -m pip install x",
                "A=1 .venv/bin/pip -q install x",
                "x=$(pip install y)",
            ],
            [
                "uv pip install x",
                "pip list",
                "git commit -m 'pip install'",
                "cat <<E\npip install x\nE",
                "# pip install",
            ],
        ),
        ("rm -rf", ["rm -fr a", "rm -r -f a", "ls | xargs rm -rfv"], ["rm -r a", "rm -f a", "git rm -rf a"]),
        ("git commit --no-verify", ["git commit -m x --no-verify"], ["git commit -m '--no-verify'"]),
        ("git add .", ["git add ./", "git add -v ."], ["git add ./a.py", "git add .gitignore"]),
        ("npm run build", ["npm run -s build"], ["npm run build:css", "pnpm run build"]),
        ("npx", ["npx prettier ."], ["bunx prettier .", "which npx"]),
        ("uvx *@latest", ["uvx ruff@latest check"], ["uvx ruff check"]),
        ("HUSKY=0", ["HUSKY=0 git commit", "env HUSKY=0 git push"], ["git commit"]),
        ("scripts/deploy.sh", ["./scripts/deploy.sh", "bash scripts/deploy.sh"], ["cat scripts/deploy.sh"]),
        ("kubectl --context=prod", ["kubectl --context prod get po"], ["kubectl --context=dev get po"]),
    ],
)
def test_forbid_matches_what_the_shell_would_run(pattern, hits, misses):
    assert [each for each in (*hits, *misses) if breaks(each, forbid=pattern)] == hits


def test_unless_sees_wrappers_and_only_its_own_step():
    keys = {"forbid": "pytest", "unless": "uv run"}
    assert not breaks("uv run --frozen pytest", **keys)
    assert breaks("uv run ruff && pytest", **keys)


def test_protect_covers_edits_and_plain_writes_but_no_reads():
    hits = [
        *(Edit("/srv/shop/gen/a/b.py"), Edit("src/../gen/a.py"), Edit("/srv/shop/.x/worktrees/w/gen/a.py")),
        *("echo x >> gen/a", "cd gen && touch a", "sed -i 's/a/b/' gen/a", "ls | tee gen/a", "rm -rf gen"),
        *("cp a gen/", "mv gen/a b", "git rm gen/a", "perl -pi -e 's/a/b/' gen/a"),
        "apply_patch <<'E'\n*** Begin Patch\n*** Delete File: gen/a\n*** End Patch\nE",
    ]
    misses = [
        *(
            Edit("/srv/shop/src/gen/a.py"),
            Edit("/srv/other/gen/a.py"),
            Edit("generic.py"),
            Edit("gen/keep.md"),
        ),
        *("cat gen/a > b", "cp gen/a b", "sed -n 1p gen/a", "sed -i 's/gen/x/' b", "cd /tmp && touch gen/a"),
        *('cd "$X" && touch gen/a', "echo 'x > gen/a'"),
    ]
    assert [each for each in (*hits, *misses) if breaks(each, protect=["gen/**", "!*.md"])] == hits


def test_a_glob_can_name_any_depth_a_choice_or_the_home_folder():
    assert breaks(Edit("a/b/uv.lock"), protect="*.{lock,sum}")
    assert breaks("echo x >> ~/.zshrc", protect="~/.zshrc")
    assert not breaks(Edit("a/notes.md"), protect="/notes.md")


def test_text_counts_only_where_an_edit_adds_it():
    keys = {"forbid_text": r"\bprint\(", "files": ["*.py", "!tests/**"]}
    assert breaks(Edit("a.py", "print(1)\nprint(2)", "print(1)"), **keys)
    assert not breaks(Edit("a.py", "print(2)", "print(1)"), **keys)
    assert not breaks(Edit("tests/a.py", "print(1)"), **keys)
    assert not breaks(Edit("/tmp/a.py", "print(1)"), **keys)
    (patched,) = edits_in({"patchText": "*** Update File: a.py\n@@\n print(0)\n-x\n+print(1)\n"})
    assert breaks(patched, **keys)


def test_limits_to_branches_and_projects():
    keys = {"forbid": "git commit", "branches": ["main", "release/*"]}
    assert breaks("git commit", **keys)
    assert breaks("git switch release/2 && git commit", HERE._replace(branch="fix"), **keys)
    for command in ("git checkout -b fix && git commit", "cd ../other && git commit", "git -C /tmp/x commit"):
        assert not breaks(command, **keys)
    assert breaks("git checkout cart.py && git commit", **keys)
    assert not breaks("git commit", HERE._replace(branch=""), **keys)
    found = [
        each
        for each in ("sh*", "/srv", "cafe", "~/shop", "!shop")
        if breaks("ls", forbid="ls", projects=each)
    ]
    assert found == ["sh*", "/srv"]


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({}, "exactly one of"),
        ({"forbid": "a", "protect": "b"}, "exactly one of"),
        ({"forbids": "a"}, "did you mean forbid"),
        ({"forbid": "a", "run": "curl"}, "unknown key"),
        ({"forbid": []}, "must be some text"),
        ({"forbid": "a && b"}, "one command"),
        ({"forbid": "a 'b"}, "closing quotation"),
        ({"forbid": "a", "mode": "off"}, "must be"),
        ({"forbid": "a", "before": "b"}, "goes only with require"),
        ({"forbid": "a", "added": "today"}, "must be a date"),
        ({"forbid_text": "print("}, "not a regular expression"),
        ({"forbid_text": "a*"}, "matches empty"),
        ({"forbid_text": "(a+)+b"}, "for ever"),
        ({"forbid_text": "(a|aa)+b"}, "for ever"),
        ({"forbid_text": "a.*a.*a.*a.*b"}, "too slow"),
    ],
)
def test_a_bad_guard_is_refused_with_its_cause(keys, why):
    with pytest.raises(BadGuard, match=why):
        guard_from({"id": "g", **keys})
