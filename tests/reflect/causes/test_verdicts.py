import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.reflect.causes.expectations import catalogue
from debriefd.reflect.causes.markdown import parse
from debriefd.reflect.causes.retrieval import stating_expectation
from debriefd.reflect.causes.shelf import Shelf
from debriefd.reflect.causes.verdicts import SECTIONS
from support.causes import cause, groups, said, write

PIP = "no, don't use pip, use uv"
TAGGING = ("don't tag before the tests pass", "you tagged again before the tests passed")


@pytest.fixture
def rules(home):
    """Writes the global instructions, with the given text from line 6."""
    return lambda text: write(home / ".claude/CLAUDE.md", f"# Notes\n\nA shop.\n\n## Rules\n{text}\n")


def test_a_stated_rule_is_cited_with_its_place_and_a_way_to_enforce_it(rules):
    path = rules("Use uv, never pip.")
    found = cause(said(PIP))
    assert (found.verdict, found.file, found.section, found.line) == ("ignored", str(path), "Rules", 6)
    assert found.quoted == "Use uv, never pip."
    assert "a guard that refuses `pip`" in found.fix


@pytest.mark.parametrize(
    ("rule", "quotes"),
    [
        ("- Package manager: uv", [PIP]),
        ("- Use uv, never pip.", ["stop using pip", "pip again?! we use uv", "why did you run pip install?"]),
        ("3. Run the tests before tagging a release.", TAGGING),
        ("- Never tag a release until the test suite is green.", TAGGING),
        ("- Integration tests must hit a real database.", ["don't mock the db", "stop mocking things"]),
        ("- All timestamps are stored in UTC.", ["no, timestamps must be in UTC"]),
        ("- Include the PR number in every changelog entry.", ["you forgot the PR numbers in the changelog"]),
        ("- Never edit files under `vendor/`.", ["don't touch the vendor directory"]),
        ("- Never run migrations.", ["don't run the migrations"]),
        ("- Only commit when I ask.", ["who told you to commit?"]),
        ("- Run the linter and the tests before every commit.", ["you didn't run the linter"]),
        ("- Use `shot-scraper` for screenshots.", ["use shot-scraper", "no, use the shot-scraper tool"]),
    ],
)
def test_a_rule_is_found_in_other_words(rules, rule, quotes):
    rules(rule)
    found = cause(said(*quotes))
    assert (found.verdict, found.line) == ("ignored", 6)


@pytest.mark.parametrize(
    ("text", "quotes", "line"),
    [
        ("**Do not:**\n- force-push shared branches", ["why did you force push?"], 7),
        ("### Before committing\n```sh\nmake lint\n```", ["you didn't run the linter"], 8),
        (
            "Be kind.\nNever squash the commits of a branch that\nothers have reviewed.",
            ["don't squash reviewed commits"],
            7,
        ),
    ],
)
def test_a_rule_may_span_lines(rules, text, quotes, line):
    rules(text)
    assert cause(said(*quotes)).line == line


@pytest.mark.parametrize(
    ("quotes", "rule"),
    [
        ([PIP], "Use `uv`, never `pip`."),
        (["no, pnpm not npm"], "Use `pnpm`, never `npm`."),
        (["no jest. it's vitest"], "Use `vitest`, never `jest`."),
        (["why aren't you using pnpm? use pnpm"], "Always use `pnpm`."),
        (TAGGING, "Do not tag before the tests pass."),
        (["ugh, always sort the keys in locale files!"], "Always sort the keys in locale files."),
        (["use make check instead of calling the tools"], "Use make check instead of calling the tools."),
        (["stop using sed to edit files"], "Avoid using sed to edit files."),
        (["why didn't you commit?"], "When a change is done, commit it without waiting to be asked."),
        (["please reply in German"], "Reply in German."),
        (["from now on, put fixtures in tests/data"], "Put fixtures in tests/data."),
        (["I told you never to rename public endpoints"], "Never rename public endpoints."),
        (
            ["use pathlib instead of os.path", "again os.path, I want pathlib"],
            "Use pathlib instead of os.path.",
        ),
        (
            ["I didn't ask you to commit"],
            "Do not commit unless asked to. Leave changes in the working tree for review.",
        ),
    ],
)
def test_a_missing_rule_is_worded_ready_to_paste(tmp_path, quotes, rule):
    path = write(tmp_path / "CLAUDE.md", "# Notes\n## Rules\n- Prices are in cents.")
    found = cause(said(*quotes, root=tmp_path))
    assert (found.verdict, found.file, found.section, found.line) == ("absent", str(path), "Rules", None)
    assert found.rule == f"- {rule}"
    write(path, found.rule)
    assert cause(said(*quotes, root=tmp_path)).verdict == "ignored"


@pytest.mark.parametrize(
    "quotes",
    [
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
    rules("- The cart total is computed in the checkout module.\n- Never push to main.")
    assert cause(said(*quotes)).verdict == "none"


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("- Run the tests before committing.", "always run mypy before committing"),
        ("```sh\n# use uv, not pip\n```", PIP),
        ("<!--\nUse uv, never pip.\n-->", PIP),
        ("- Never commit secrets.", "stop printing api keys"),
        ("- Do not assume that options propagate.", "stop guessing"),
    ],
)
def test_sharing_a_topic_is_not_stating_the_rule(rules, text, quote):
    rules(text)
    assert cause(said(quote)).verdict == "absent"


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("Use pip, not uv.", PIP),
        ("- Always squash commits.", "never squash commits"),
        ("Use single quotes for strings.", "use double quotes for strings, not single quotes"),
        ("Use single quotes for strings.", "no, use double quotes for strings"),
        ("Use named exports, not default exports.", "use default exports, not named exports"),
        ("Use tabs for indentation.", "don't use tabs, use spaces for indentation"),
        ("Put fixtures in conftest, not in helpers.", "put fixtures in helpers, not in conftest"),
        ("Always commit after finishing each task.", "who told you to commit?"),
        ("Always push when a task is done.", "why did you push?"),
        ("Mock the database in tests.", "stop mocking things"),
    ],
)
def test_a_rule_that_says_the_opposite_was_not_ignored(rules, text, quote):
    rules(text)
    found = cause(said(quote, quote))
    assert found.verdict == "absent"
    assert "Line 6" in found.fix
    assert "says the opposite" in found.fix


@pytest.mark.parametrize(
    ("first", "last", "rule"),
    [
        (PIP, "don't use uv, use pip", "- Use `pip`, never `uv`."),
        ("never use Redis for sessions", "always use Redis for sessions", "- Always use Redis for sessions."),
    ],
)
def test_only_the_last_word_gets_a_cause(first, last, rule):
    assert [group.cause.rule for group in groups(said(first, last))] == ["", rule]


@pytest.mark.parametrize(
    ("text", "quote", "paste"),
    [
        (
            "- Run `make lint` before you commit.",
            "you forgot to run make lint before the commit",
            "- Always run `make lint` before you commit.",
        ),
        ("- Ideally `make lint` is run before a commit.", "you didn't run the linter", ""),
        ("- No emojis in commit messages.", "stop putting emojis in the commit message", ""),
    ],
)
def test_a_rewording_loses_nothing_of_the_rule(rules, text, quote, paste):
    rules(text)
    found = cause(said(quote))
    assert (found.verdict, found.rule) == ("ignored", paste)


def test_a_common_expectation_needs_a_reproach_or_a_second_session():
    quotes = ("let's avoid code duplication in the cart, the checkout and the order pages",) * 2
    assert cause(said(*quotes, session="one")).verdict == "none"
    assert cause(said(*quotes)).verdict == "absent"
    assert cause(said(*quotes, session="unknown")).verdict == "absent"


def test_sharing_words_with_a_correction_gives_a_remark_no_cause():
    found = groups(said("who told you to commit?", "yes, commit"))
    assert [group.cause.verdict for group in found] == ["absent", "none"]


def test_a_subject_is_found_again_after_many_others_with_a_word_of_it():
    others = [f"the cart has part{number} and item{number} mixed{number}" for number in range(200)]
    found = groups(said("the cart logo is blurry", *others, "blurry cart logo"))
    assert [remark.number for remark in found[0].remarks] == [0, 201]


def test_a_soft_rule_deep_in_the_file_is_to_be_reworded_and_moved(rules):
    rules("- A fact.\n" * 120 + "- We prefer uv.")
    found = cause(said(PIP))
    assert found.fix.startswith("State it as an order that allows no exception and move it from line 126")
    assert found.rule == "- Use `uv`, never `pip`."


def test_a_rule_goes_under_the_heading_that_suits_it(tmp_path):
    write(tmp_path / "CLAUDE.md", "# Shop\n## Testing\n## Commit trailers\n## Git workflow\n")
    assert cause(said("who told you to commit?", root=tmp_path)).section == "Git workflow"
    found = cause(said("no emojis", root=tmp_path))
    assert found.section == "Communication"
    assert "new heading" in found.fix


def test_subjects_are_kept_apart():
    remarks = said(PIP, TAGGING[0], "the logo is blurry", "stop using pip", TAGGING[1])
    assert [[remark.number for remark in group.remarks] for group in groups(remarks)] == [[0, 3], [1, 4], [2]]


def test_text_without_spaces_is_grouped_too():
    found = groups(said("不要修改配置文件", "又修改配置文件了", "按钮颜色错了"))
    assert [len(group.remarks) for group in found] == [2, 1]


WORDS = (
    "no don't use pip uv never always commit tests the you why did stop , . ? ` … tag before main é".split()
)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["shop", "blog", "skill deploy", "skill ../*", ""]),
            st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join),
        ),
        max_size=25,
    )
)
def test_every_remark_is_in_exactly_one_group(rules, entries):
    rules("- Use uv, never pip.\n- Never tag before the tests pass.")
    remarks = [said(quote, context=context, start=at)[0] for at, (context, quote) in enumerate(entries)]
    found = groups(remarks)
    assert sorted(remark.number for group in found for remark in group.remarks) == list(range(len(remarks)))
    assert all(len(group.cause.rule) > 4 for group in found if group.cause.verdict == "absent")


@pytest.mark.parametrize("expectation", catalogue(), ids=lambda expectation: expectation.subject)
def test_pasting_the_rule_that_was_offered_makes_it_stated(expectation):
    assert expectation.section in SECTIONS
    shelf = Shelf((parse("rules.md", f"- {expectation.rule}"),), {})
    assert [cited.passage.line for cited in stating_expectation(expectation, [], shelf)] == [1]


def test_an_agents_own_tool_is_spelt_as_the_agent_does_and_its_rule_says_when():
    found = cause(said("use AskUserQuestions tool", "use AskUSerQuestions"))
    assert found.rule == "- When you have a question for the user, use `AskUserQuestion`."
    assert "name the jobs" not in found.fix


def test_another_tool_gets_its_commonest_spelling_and_the_user_is_asked_what_it_is_for():
    found = cause(said("use shot_scrapers", "use shot-scraper", "no, use the shot-scraper tool"))
    assert found.rule.startswith("- Use `shot-scraper` wherever it applies")
    assert "name the jobs it is for" in found.fix
