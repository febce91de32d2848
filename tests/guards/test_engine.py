import pytest

from debriefd.core.acts import Act, Edit, edits_in
from debriefd.guards.engine import judge
from debriefd.guards.engine.places import Place
from debriefd.guards.files import BadGuard, guard_from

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


def test_ordinary_removals_and_reads():
    hits = [
        *("rm -r src", "rm -rf ./src/", "rm -rf *", "mv src lib", "git rm -r src", "rm -rf /srv/shop"),
        *("(cd web && make) && echo x > src/api/a", "sed -Ei s/a/b/ .env", "cd src; (cd /; ls); rm api/a"),
    ]
    misses = [
        *("rm -r src/web", "rm -rf build", "rm src", "mv a src", "rm -rf src/*.pyc", "rm -rf ../other"),
        *("rsync -a ./ /tmp/b/ --exclude .env", "perl -Ilib -Mstrict check.pl src/api/a", "touch -r .env a"),
        *("(cd src/api && ls) && echo x > a", "D=$(cd src/api && pwd); echo $D > a", "git rm -r -n src"),
        *("bash -c 'cd src/api'; touch a", "cd src/api && make & touch a"),
    ]
    assert [each for each in (*hits, *misses) if breaks(each, protect=["src/api/**", ".env"])] == hits


def test_a_command_is_found_where_bash_would_run_it_and_nowhere_else():
    hits = [
        *(
            "python3 -u -W ignore -m pip install x",
            "cat <<EOF; pip install x\na\nEOF",
            "coproc pip install x",
        ),
        *("time { pip install x; }", "cat <<EOF\n`pip install x`\nEOF", "echo `a` `pip install x`"),
        *("for f in *.py(N); do pip install $f; done", "find . -exec pip install {} +"),
        *("bash <<'E'\npip install x\nE", "cat <<-E\n\ta\n\tE\npip install x"),
        "cat > a <<E\n" + "text\n" * 3000 + "E\npip install x",
    ]
    misses = [
        *("cat <<EOF\nEOFX\npip install x\nEOF", "cat <<EOF\n  cat <<EOF\n  EOF\npip install x\nEOF"),
        *(
            "cat <<'EOF'\n`pip install x`\nEOF",
            "cat <<EOF\n\\`pip install x\\`\nEOF",
            "python -c pip install",
        ),
        *("bash run.sh <<E\npip install x\nE", "git commit -m \"$(cat <<'E'\nEnd\npip install x\nE\n)\""),
    ]
    assert [each for each in (*hits, *misses) if breaks(each, forbid="pip install")] == hits


@pytest.mark.parametrize(
    ("command", "holds"),
    [
        ('pytest && git add . && git commit -m "$(cat <<E\nx\nE\n)"', True),
        ("set -eo pipefail; pytest | tail; git commit", True),
        ("pytest || exit 1; git commit", True),
        ("if pytest; then git commit; fi", True),
        ("pytest | tail && git commit", False),
        ("pytest; git commit", False),
        ("pytest || true && git commit", False),
    ],
)
def test_a_step_in_the_same_command_counts_if_its_failure_would_stop_it(command, holds):
    guard = guard_from({"id": "g", "require": "pytest", "before": "git commit"})
    [chance] = judge.before_call([guard], judge.moves(Act(command), HERE), {guard.check: judge.NOT_YET})
    assert (chance.broke == "") == holds


def test_the_disk_says_which_branch_a_command_goes_to_and_what_a_write_replaces(shop, home):
    (shop / ".git/worktrees/fix").mkdir(parents=True)
    (shop / ".git/worktrees/fix/HEAD").write_text("ref: refs/heads/fix\n")
    (home / "fix").mkdir()
    (home / "fix/.git").write_text(f"gitdir: {shop}/.git/worktrees/fix")
    (shop / "tool").write_text("print(1)")
    main = Place(str(shop), str(shop), "main", "shop", str(shop), str(home), on_disk=True)
    keys = {"forbid": "git commit", "branches": "main"}
    for command in ("cd ../fix; cd ../shop", "git checkout tool", "git checkout gone.py", "(cd / && ls)"):
        assert breaks(f"{command} && git commit", main, **keys)
    for command in ("cd ../fix", "git checkout release/1.x", "git checkout try/next.js", "(git switch fix)"):
        assert not breaks(f"{command} && git commit", main, **keys)
    for content, adds in (("print(2)", False), ("print(1); print(2)", True)):
        assert breaks(*edits_in({"file_path": "tool", "content": content}), main, forbid_text="print") == adds


def test_a_no_break_space_is_a_space():
    assert breaks("pip install x", forbid="pip\xa0install\u200b", branches="main\xa0")
    assert breaks(Edit("My Docs/a"), protect="My\xa0Docs/**")
    assert breaks(Edit("a.py", "import pdb"), forbid_text="import\xa0pdb")
    assert not breaks(Edit("a.py", "a b"), forbid_text="[\xa0]")
