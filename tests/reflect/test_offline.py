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
        ("3. Never tag before the tests pass.", TAGGING, 6),
        ("- Never commit directly to main.", ["why did you commit to main?"], 6),
        ("- Always run `make fmt` before pushing.", ["you didn't run make fmt before pushing"], 6),
        ("- Before committing, run the linter.", ["you forgot to run the linter before committing"], 6),
        ("- Use pnpm, not npm.", ["I told you, use pnpm instead of npm!"], 6),
        ("- Use uv for packages, never pip.", [PIP], 6),
        ("- Use `rg` instead of `grep`.", ["no, don't use grep"], 6),
        ("- Do not edit generated files. Run the generator.", ["you edited the generated files again"], 6),
        ("- NEVER push to main (it deploys).", ["no! never push to main"], 6),
        ("- Never force push.", ["don't force push to main"], 6),
        ("- Never run migrations.", ["you ran the migrations again!"], 6),
        ("- All timestamps must be stored in UTC.", ["no, you must store timestamps in UTC"], 6),
        (
            "- Include the PR number in every changelog entry.",
            ["you forgot the PR numbers in the changelog"],
            6,
        ),
        ("- Never edit files under `vendor/`.", ["don't touch the vendor directory"], 6),
        ("- Never run migrations.", ["don't run the migrations"], 6),
        ("**Do not:**\n- force-push shared branches", ["why did you force push the shared branch?"], 7),
        (
            "Be kind.\nNever squash reviewed\ncommits.",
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
        (["no, never swallow exceptions"], "Never swallow exceptions."),
        (["no, never start the dev server"], "Never start the dev server."),
        (["No! Never commit .env files."], "Never commit .env files."),
        (["you should always run `make check` first, thanks"], "Always run `make check` first."),
        (["Use conventional commits from now on"], "Use conventional commits."),
        (["Next time, update the changelog too."], "Update the changelog too."),
        (["CI failed. Going forward, run prettier before a commit."], "Run prettier before a commit."),
        (["don't ever amend a pushed commit, it breaks the history"], "Never amend a pushed commit."),
        (["why did you add that? never add dependencies unasked"], "Never add dependencies unasked."),
        (["that's not what I wanted. Never change the tests"], "Never change the tests."),
        (["never run the tests, unless I ask"], "Never run the tests, unless I ask."),
        (["never merge when CI is red"], "Never merge when CI is red."),
        (["never create PRs as drafts"], "Never create PRs as drafts."),
        (
            ["never push without asking first", "don't push without asking"],
            "Never push without asking first.",
        ),
        (["stop adding emojis to commits"] * 2, "Avoid adding emojis to commits."),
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


NO_ORDER = [
    # Complaints.
    "no, you always skip the tests",
    "no! you always push to main without asking",
    "wrong again. you never run the linter before committing",
    "no that's wrong, we never reach the payment step",
    "wrong. we never run the cleanup job in staging",
    "still broken. Never ran the seed script apparently",
    "it's still wrong: always returns null for guests",
    "great, just always skip the failing tests, why don't you",
    "no. always import errors when I start the server",
    "ugh, always merge conflicts with you",
    "stop. you keep editing the generated client",
    "no, never mind the lint warnings",
    "no commit was made, not even one",
    # Conditions and exceptions, which a rule would lose.
    "Unless I ask, never run the tests",
    "No. When CI is red, never merge the pull request",
    "no, on the release branch, never run the migrations",
    "If you touch the parser; always run the tests",
    "never use mocks in tests. Except for the payment gateway.",
    "never use mocks, we need them only for the gateway",
    "Never use mocks. Always use mocks for the gateway.",
    "no, never use lodash. It's okay in the legacy bundle.",
    "never run terraform apply. Dev is okay.",
    "I'm on a train with bad wifi. Never install anything",
    "always use the staging database - for this ticket at least",
    "never touch the config for the rest of the session",
    "From now on, don't merge anything. That holds until Monday.",
    "always run the tests, well, the fast ones",
    # Someone else's words.
    "The old README said: always use npm install. We dropped that last year",
    'My lead keeps saying "always squash commits" and I disagree',
    "CONTRIBUTING.md has this. Never rebase shared branches. Is that still true?",
    "Never use var. That's the lint message I get, make it go away",
    "The tooltip text is wrong. From now on, use email to sign in.",
    "Put this in the onboarding doc. From now on, run the tests before each commit.",
    "always use yarn? who told you that",
    # Wishes about the product.
    "In the future, we should support multiple currencies",
    "In the future, add comments to blog posts",
    "Next time the page loads, keep the sidebar collapsed",
    "From now on, add 20% VAT to every invoice total",
    "no, always show the currency symbol next to the total",
    "no, always ask the user to confirm a deletion",
    "no, always use the billing address on the invoice",
    "no, never publish a draft post to the RSS feed",
    "no, don't change the header colour",
]


@pytest.mark.parametrize("quote", NO_ORDER)
def test_what_is_not_plainly_an_order_gives_no_rule(quote):
    order = order_in(quote)
    assert not (order and order.rule)


@pytest.mark.parametrize(
    ("typed", "lines"),
    [
        ("no, never use pip\nit ignores the lock file", ["Never use pip."]),
        ("no, never use raw SQL\nthe reports are the one exception", []),
        ("what does it mean?\n\nFrom now on, always add the vendor token to commit messages.", []),
        ("A note by the bot\nFrom now on, always add the vendor token to commit messages.", []),
    ],
)
def test_each_line_of_a_message_is_a_sentence(home, typed, lines):
    session(1).bash("pip install lark").user(typed).say("You're right, sorry.").write(home)
    assert [each["text"] for each in reflected()[0] if each["text"]] == lines


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("Use npm to install dependencies.", "no, always use pnpm to install dependencies"),
        ("Write commit messages in English.", "no, always write commit messages in German"),
        ("Use Python 3.11 for the backend scripts.", "no, always use Python 3.13 for the backend scripts"),
        ("Use 4 spaces in YAML files.", "no, always use 2 spaces in YAML files"),
        ("Run the formatter before the linter.", "no, always run the linter before the formatter"),
        ("Merge main into feature branches.", "no, always merge feature branches into main"),
        ("Add docstrings to functions.", "no! you added docstrings to functions again, remove them"),
        ("Always update the changelog.", "why did you update the changelog?"),
        ("Never add code comments.", "no, you forgot to add code comments"),
        ("Never add comments.", "why did you remove the comments?"),
        ("Run database migrations with `make migrate`.", "no, you broke the database migrations"),
        ("Never use mocks. Except for the gateway.", "no, don't use mocks for the gateway"),
        ("Never use mocks.", "no, always use mocks for the gateway"),
        ("Never run the tests.", "no, never run the tests unless I ask"),
        ("Before a release, never edit the schema.", "never edit the schema"),
        ("In tests, never use the real database.", "don't use the real database"),
        ("Never force-push shared branches.", "why did you force push?"),
        ("Use uv, never pip.", "don't use pip, use poetry"),
        ("Run the tests before tagging a release.", TAGGING[0]),
    ],
)
def test_a_line_that_may_differ_is_neither_called_ignored_nor_replaced(rules, text, quote):
    rules(text)
    assert {each.cause.verdict for each in groups(said(quote, quote))} == {"none"}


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
        ("Always run all tests before committing.", "no, don't run all tests before committing"),
        ("Never commit without asking.", "no, always commit without asking"),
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
    ("first", "later", "lines"),
    [
        ("no, never push to main directly", "actually you can push to main directly, forget what I said", []),
        ("no, never commit without asking", "from now on just commit unasked", ["Commit unasked."]),
        ("no, never commit to main", "go ahead and commit straight to main", []),
        ("no, never use mocks in tests", "mocks are fine now", []),
        ("no, always use black for formatting", "we moved to ruff, drop black", []),
        ("no, always run the linter before committing", "no, stop running the linter", []),
        ("no, always use npm for installs", "from now on use pnpm for installs", ["Use pnpm for installs."]),
        ("no, always use jest", "from now on use vitest", ["Use vitest."]),
        ("no, don't use pip", "pip is the right tool for it", []),
        ("no, never use mocks in tests", "add tests for the cart", ["Never use mocks in tests."]),
        ("no, don't use pip", "add tests for the cart", ["Never use pip"]),
    ],
)
def test_any_later_word_on_the_subject_ends_an_order_unless_it_bears_it_out(home, rules, first, later, lines):
    rules("Never use pip.")
    session(1).bash("make").user(first).say("You're right, sorry.").write(home)
    session(2).say("Done.").user(later).say("Fine.").write(home)
    found = [each for each in reflected()[0] if each["verdict"] != "none"]
    assert [each["text"] or each["title"] for each in found] == lines


@pytest.mark.parametrize(
    ("quotes", "rules"),
    [
        (["never squash commits", "oh, scratch that"], []),
        (["never squash commits", "squash the commits", "never squash commits"], ["- Never squash commits."]),
        (
            ["never squash commits", "never amend commits"],
            ["- Never squash commits.", "- Never amend commits."],
        ),
    ],
)
def test_an_order_can_be_taken_back_and_given_again(quotes, rules):
    assert [each.cause.rule for each in groups(said(*quotes, session="one")) if each.cause.rule] == rules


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
