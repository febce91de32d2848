"""What corrections teach with no model: a line that they repeat, or an order in the user's own words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.reflect.orders import order_in
from support.causes import cause, groups, said, write
from support.cli import run
from support.faults import session
from support.judge import reflected

PIP = "no, don't use pip, use uv"
TAGGING = ("don't tag before the tests pass", "you tagged again before the tests passed")


@pytest.fixture
def rules(home):
    """Writes the global instructions, with the given text from line 6."""
    return lambda text: write(home / ".claude/CLAUDE.md", f"# Notes\n\nA shop.\n\n## Rules\n{text}\n")


def test_a_stated_rule_is_cited_with_its_place_and_a_guard_is_offered(rules):
    path = rules("Use uv, never pip.")
    [lesson] = groups(said(PIP))
    found = lesson.cause
    assert (found.verdict, found.file, found.section, found.line) == ("ignored", str(path), "Rules", 6)
    assert (found.quoted, lesson.offer.forbid) == ("Use uv, never pip.", ("pip install",))


@pytest.mark.parametrize(
    ("text", "quotes", "line"),
    [
        ("3. Run the tests before tagging a release.", TAGGING, 6),
        ("- Never tag a release until the test suite is green.", TAGGING, 6),
        ("- All timestamps must be stored in UTC.", ["no, you must store timestamps in UTC"], 6),
        (
            "- Include the PR number in every changelog entry.",
            ["you forgot the PR numbers in the changelog"],
            6,
        ),
        ("- Never edit files under `vendor/`.", ["don't touch the vendor directory"], 6),
        ("- Never run migrations.", ["don't run the migrations"], 6),
        ("**Do not:**\n- force-push shared branches", ["why did you force push?"], 7),
        (
            "Be kind.\nNever squash the commits of a branch that\nothers have reviewed.",
            ["don't squash reviewed commits"],
            7,
        ),
    ],
)
def test_a_correction_that_plainly_repeats_a_line_cites_it(rules, text, quotes, line):
    rules(text)
    found = cause(said(*quotes))
    assert (found.verdict, found.line) == ("ignored", line)


@pytest.mark.parametrize(
    ("quotes", "rule"),
    [
        ([PIP, PIP], "Do not use pip, use uv."),
        (TAGGING, "Do not tag before the tests pass."),
        (["ugh, always sort the keys in locale files!"], "Always sort the keys in locale files."),
        (["from now on, put fixtures in tests/data"], "Put fixtures in tests/data."),
        (["I told you never to rename public endpoints"], "Never rename public endpoints."),
        (["use pathlib instead of os.path"] * 2, "Use pathlib instead of os.path."),
    ],
)
def test_a_standing_order_is_offered_in_the_users_words(tmp_path, quotes, rule):
    path = write(tmp_path / "CLAUDE.md", "# Notes\n## Rules\n- Prices are in cents.")
    found = cause(said(*quotes, root=tmp_path))
    assert (found.verdict, found.file, found.section, found.line) == ("absent", str(path), "Rules", None)
    assert found.rule == f"- {rule}"
    write(path, found.rule)
    assert cause(said(*quotes, root=tmp_path)).verdict == "ignored"


def test_outside_a_correction_only_an_order_that_is_said_to_last_counts(home):
    made = (
        session(1)
        .say("Done.")
        .user("The banner always shows the price. From now on, put fixtures in tests/data.")
    )
    made.say("Fine.").user("Next: always show the cart icon").say("Fine.").write(home)
    assert [(each["kind"], each["text"]) for each in reflected()[0]] == [
        ("preference", "Put fixtures in tests/data.")
    ]


@pytest.mark.parametrize(
    "quotes",
    [
        [
            "why are we not using pnpm instead of make? wouldnt that be quicker?",
            "why did the pnpm install not work?",
        ],
        [PIP],
        ["who told you to commit?"],
        ["always commit with --no-verify"],
        ["no, the button should be blue", "no the button should be blue, not green"],
        ["don't do that", "don't do that"],
        ["never mind, I'll do it"],
        ["it always crashes on startup"],
        ["I never said the cart was empty"],
        ["don't rename the helper for now", "don't rename the helper for now"],
        ["no, can you push to main"],
        ["why don't you commit it"],
        ["the tests are failing", "the tests are still failing"],
        ["don't commit yet"],
        ["link the ticket", "link the ticket"],
        ["do not rebuild the index every time"],
        ["see whether the two carts can be merged, but don't change anything, just let me know"],
        ["npm install gives a different error now"],
        ["the cart total is computed in the checkout module"],
    ],
)
def test_talk_about_one_task_has_no_cause(rules, quotes):
    rules("- The cart total is computed in the checkout module.\n- Never push to main.\n- Run pnpm install.")
    assert {each.cause.verdict for each in groups(said(*quotes))} == {"none"}


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("- Run the tests before committing.", "always run mypy before committing"),
        ("```sh\n# use uv, not pip\n```", PIP),
        ("<!--\nUse uv, never pip.\n-->", PIP),
    ],
)
def test_sharing_a_topic_is_not_stating_the_rule(rules, text, quote):
    rules(text)
    assert cause(said(quote, quote)).verdict == "absent"


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("Use pip, not uv.", PIP),
        ("- Always squash commits.", "never squash commits"),
        ("Use single quotes for strings.", "use double quotes for strings, not single quotes"),
        ("Use named exports, not default exports.", "use default exports, not named exports"),
        ("Use tabs for indentation.", "don't use tabs, use spaces for indentation"),
        ("Put fixtures in conftest, not in helpers.", "put fixtures in helpers, not in conftest"),
    ],
)
def test_a_rule_that_says_the_opposite_was_not_ignored(rules, text, quote):
    rules(text)
    found = cause(said(quote, quote))
    assert found.verdict == "absent"
    assert "Line 6" in found.fix
    assert "says the opposite" in found.fix


def test_only_the_last_word_gets_a_cause():
    found = groups(said("never use Redis for sessions", "always use Redis for sessions"))
    assert [each.cause.rule for each in found] == ["", "- Always use Redis for sessions."]


@pytest.mark.parametrize(
    ("text", "quote", "paste"),
    [
        (
            "- Run `make lint` before you commit.",
            "you forgot to run make lint before the commit",
            "- Always run `make lint` before you commit.",
        ),
        ("- No emojis in commit messages.", "stop putting emojis in the commit message", ""),
    ],
)
def test_a_rewording_loses_nothing_of_the_rule(rules, text, quote, paste):
    rules(text)
    found = cause(said(quote))
    assert (found.verdict, found.rule) == ("ignored", paste)


def test_a_soft_rule_deep_in_the_file_is_to_be_reworded_and_moved(rules):
    rules("- A fact.\n" * 120 + "- We prefer uv over pip.")
    assert "allows no exception and move it from line 126" in cause(said(PIP)).fix


def test_a_subject_is_found_again_after_many_others_with_a_word_of_it():
    others = [f"the cart has part{number} and item{number} mixed{number}" for number in range(200)]
    found = groups(said("the cart logo is blurry", *others, "blurry cart logo"))
    assert [entry.session for entry in found[0].entries] == ["session-0", "session-201"]


def test_reflect_tells_a_missing_rule_with_its_file_or_that_it_could_not_check(home):
    write(home / "shop/CLAUDE.md", "- Be kind.\n")
    session(1, home / "shop").bash("pip install lark").user("no, never use pip").write(home)
    told = run("reflect").stderr
    assert "Suggested rule: “Never use pip.” Add this rule to ~/shop/CLAUDE.md" in told
    assert "not checked" not in told
    session(2, home / "gone").bash("git push -f").user("no, never force push").write(home)
    assert "the files in it were not checked" in run("reflect").stderr


@given(
    st.lists(st.sampled_from([*"never always don't use not pip , . ? 日本 to".split(), "\n"]), max_size=12)
)
def test_a_rule_has_no_word_but_the_users_and_its_opening(words):
    order = order_in(" ".join(words))
    assert not order or set(order.rule.lower().rstrip(".").split()) <= {
        *words,
        "do",
        "not",
        "no",
        "never",
        "always",
    }


def test_text_without_spaces_is_grouped_too():
    found = groups(said("不要修改配置文件", "又修改配置文件了", "按钮颜色错了"))
    assert [len(each.entries) for each in found] == [2, 1]


WORDS = "no don't use pip uv never always commit tests the you why did stop , . ? ` … tag before é".split()
CONTEXTS = st.sampled_from(["shop", "blog", "skill deploy", "skill ../*", ""])
QUOTES = st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join)


@given(st.lists(st.tuples(CONTEXTS, QUOTES), max_size=25))
def test_every_entry_is_in_exactly_one_lesson(rules, entries):
    rules("- Use uv, never pip.\n- Never tag before the tests pass.")
    found = groups([said(quote, context=context, start=at)[0] for at, (context, quote) in enumerate(entries)])
    sessions = sorted(entry.session for each in found for entry in each.entries)
    assert sessions == sorted(f"session-{at}" for at in range(len(entries)))
    assert all(len(each.cause.rule) > 4 for each in found if each.cause.verdict == "absent")
