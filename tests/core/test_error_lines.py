import pytest

from debriefd.core.error_lines import MOST, WIDTH, error_lines, hidden_errors

NOISE = "".join(f"step {number} of the run\n" for number in range(400))
PYTEST = "E       assert 3 == 4\nFAILED tests/test_cart.py::test_total\n=== 1 failed, 7 passed in 0.2s ===\n"


@pytest.mark.parametrize(
    "line",
    [
        "ModuleNotFoundError: No module named 'yaml'",
        "src/cart.ts(4,3): error TS2353: Object literal may only specify known properties",
        "cart.py:12: error: Incompatible types in assignment",
        "cart/total.go:14:9: undefined: tax",
        "error[E0308]: mismatched types",
        "zsh: no matches found: *.log",
        "/bin/bash: line 1: cargo: command not found",
        "fatal: not a git repository",
        "/usr/bin/python3: No module named mypy",
        "| The term 'sh' is not recognized as a name of a cmdlet, function, script file, or program.",
        "X Pull request #4 is not mergeable: the head branch is not up to date.",
        "GraphQL: Resource not accessible by integration (createIssue)",
        "! [remote rejected] main -> main (protected branch hook declined)",
        "CONFLICT (content): Merge conflict in cart.py",
        "make: *** No rule to make target 'check'. Stop.",
    ],
)
@pytest.mark.parametrize("failed", [True, False])
def test_the_line_is_found_wherever_it_stands(line, failed):
    assert error_lines(f"{NOISE}\x1b[31m{line}\x1b[0m\r\n{NOISE}", failed=failed) == [line]


def test_the_reason_comes_before_the_test_and_the_count():
    output = "--- FAIL: TestTotal (0.00s)\n    cart_test.go:8: starting\n"
    output += "    cart_test.go:9: got 3, want 4\nFAIL\tshop\t1s"
    assert error_lines(output) == [
        "cart_test.go:9: got 3, want 4",
        "--- FAIL: TestTotal (0.00s)",
        "FAIL shop 1s",
    ]
    assert error_lines("thread 'main' panicked at a.rs:2:5:\nno tax rate\n") == [
        "thread 'main' panicked at a.rs:2:5: no tax rate"
    ]


@pytest.mark.parametrize("failed", [True, False])
@pytest.mark.parametrize("mark", "✗🥊")
def test_lefthook_gives_each_failed_steps_cause(mark, failed):
    output = (
        "┃  fine ❯ \nerror: provoked\n\n┃  size ❯ \n\n⠙big.ts is over 500 lines\nhint: split it\n\n"
        f"exit status 2┃  lint ❯ \n  ✖ Do not assign here.\n{NOISE}\nexit status 1\n"
        f"summary: (done in 0.01 seconds)\n{mark} size (0.00 seconds)\n{mark} lint (0.00 seconds)\n"
    )
    assert error_lines(output, failed=failed) == ["big.ts is over 500 lines", "✖ Do not assign here."]


THROWN = "error: no stock\n      at <anonymous> (/srv/shop/cart.test.ts:9:16)\n      at run (pool.ts:5:5)\n"
UNFORMATTED = "Code style issues found in 2 files. Run Prettier with --write to fix."


@pytest.mark.parametrize(
    ("output", "lines"),
    [
        (f"{THROWN}\n{NOISE}error: no disk\n", ["error: no disk"]),
        (f"{THROWN}\nerror: no stock\n      at <anon\n{NOISE}", []),
        (f"{THROWN}(fail) cart > adds\n", ["error: no stock", "(fail) cart > adds"]),
        (THROWN.replace(".test", "") + NOISE, ["error: no stock"]),
        (f"Invalid carts\n  ✓ empty\n{NOISE}", []),
        (f"Invalid carts\n  ✓ empty\n[warn] a.js\n[warn] {UNFORMATTED}\n", [UNFORMATTED]),
        ("✕ adds\n✓ empties\n", ["✕ adds"]),
    ],
)
def test_what_a_passing_test_prints_is_not_why_the_run_failed(output, lines):
    assert error_lines(output, failed=True) == lines


def test_a_failure_in_unknown_words_still_has_a_line():
    refusal = "<tool_use_error>String to replace not found in file.\nString: Error: boom</tool_use_error>"
    assert error_lines(refusal, failed=True) == ["String to replace not found in file."]
    assert error_lines("Exit code 2\nthe disk is full\n", failed=True) == ["the disk is full"]
    assert error_lines(f"{NOISE}Error:\n   0: no cask\n", failed=True) == ["Error: 0: no cask"]
    assert error_lines("Exit code 2", failed=True) == []


@pytest.mark.parametrize(
    "text",
    [
        "why does the build fail with an error?",
        '    raise ValueError("error: no rate")\n    error: string;\n',
        "+    print('fatal: no rate')\n-error: old words\n",
        "✓ shows Error: when the rate is missing\ntest_fails_on_error PASSED\n0 failed",
        "Error: provoked on purpose\n12 passed in 1s",
        "    cart_test.go:9: got 3 as expected\n--- PASS: TestFail (0.00s)",
    ],
)
def test_error_words_are_no_failure(text):
    assert error_lines(text) == []


@pytest.mark.parametrize(
    "command",
    [
        "pytest | tail -5",
        "pytest > out 2>&1; tail out",
        "cd a; pytest || true",
        "tail /tmp/c/tasks/b1.output",
    ],
)
def test_a_hidden_exit_code_hides_nothing(command):
    assert hidden_errors(PYTEST, command)[0] == "E assert 3 == 4"


@pytest.mark.parametrize(
    "command", ["cat ci.log", "grep -h E ci.log | head", "git show", "gh run view 1 --log"]
)
def test_a_failure_that_is_only_read_about_is_none(command):
    assert hidden_errors(PYTEST, command) == []


def test_a_reader_can_fail_itself():
    output = f"{PYTEST}cat: b.log: No such file or directory"
    assert hidden_errors(output, "cat a.log b.log | head") == ["cat: b.log: No such file or directory"]


def test_lines_are_few_and_short():
    lines = error_lines("".join(f"error: {number} {'x ' * 900}\n" for number in range(2000)))
    assert [len(line) <= WIDTH for line in lines] == [True] * MOST


@pytest.mark.parametrize("end", ["", "\n-----END RSA PRIVATE KEY-----"])
def test_a_key_of_many_lines_is_masked_whole(end):
    lines = error_lines(f"-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nerror: c2VjcmV0{end}", failed=True)
    assert lines == ["{REDACTED-private-key}"]


def test_a_failure_that_says_nothing_wrong_has_no_line():
    assert error_lines("Exit code 8\nlint\tpass\t34s\ntest\tpending\t0", failed=True) == []
    assert error_lines("=== hooks\npre-commit\npre-push", failed=True) == []
    assert error_lines("docs:\nguide.md\nrules.md", failed=True) == []
    assert error_lines(f"{NOISE}src/cart.py:61:    if total:", failed=True) == []
