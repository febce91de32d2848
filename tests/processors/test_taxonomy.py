"""Each detector: what proves its error, what only suggests it, and the near misses."""

import pickle

import pytest

from debriefd.config import Config
from debriefd.core.events import Reply, UserMessage
from debriefd.core.rows import Rows
from debriefd.ingest.loading import StreamReader, load_session
from debriefd.processors.outcomes import Correction
from debriefd.processors.pipeline import Pipeline, PipelineState
from debriefd.processors.taxonomy.premature_confidence import PrematureConfidence
from debriefd.sources.registry import source_for
from support.claude import Transcript

PROVEN, HYPOTHESIS, NONE = ["proven"], ["hypothesis"], []
NO_FILE = "File does not exist."
SOURCE = "def total(items):\n    subtotal = sum(item.price for item in items)\n    return subtotal\n"


def asked(text="Fix the cart total"):
    return Transcript().user(text)


def in_pieces(path):
    """The errors as the daemon finds them: a record at a time, through a saved checkpoint."""
    rows, checkpoint, more = Rows(), None, True
    while more:
        reader = StreamReader(checkpoint, rows, Config().settings, judged=True)
        more = reader.read(source_for("claude"), str(path), limit=1, final=True).more
        checkpoint = pickle.loads(pickle.dumps(reader.checkpoint))
    return reader.pipeline.conclude().errors


@pytest.fixture
def errors(home):
    def find(transcript, kind):
        path = transcript.write(home)
        conclusions = load_session(path, Config()).conclusions
        assert not [each for each in conclusions.unjudged if "internal error" in each]
        assert in_pieces(path) == conclusions.errors
        path.unlink()
        return [error for error in conclusions.errors if error.type == kind]

    return find


@pytest.fixture
def evidence(errors):
    return lambda transcript, kind: [error.certainty for error in errors(transcript, kind)]


def work(transcript, turns):
    for number in range(turns):
        transcript.read(f"part{number}.py", f"part {number}")
    return transcript


def refuse(transcript, old, name="cart.py"):
    message = f"<tool_use_error>String to replace not found in file.\nString: {old}</tool_use_error>"
    return transcript.edit(name, message, error=True, old=old)


class TestWeakGrounding:
    kind = "weak-grounding"

    def test_three_missing_paths_one_after_another(self, errors):
        transcript = asked()
        for name in ("a.py", "b.py", "c.py"):
            transcript.read(name, NO_FILE, error=True)
        [error] = errors(transcript, self.kind)
        assert (error.certainty, error.line) == ("proven", 7)
        assert error.signal == "3 calls named paths that do not exist, the last `shop/c.py`"

    def test_three_tried_at_once_may_be_a_check(self, evidence):
        transcript = asked()
        blocks = [transcript.use("Read", file_path=f"/srv/shop/{name}.py") for name in "abc"]
        transcript.respond(*blocks)
        for block in blocks:
            transcript.result(NO_FILE, call=block["id"], error=True)
        assert evidence(transcript, self.kind) == HYPOTHESIS

    def test_exploration_is_no_error(self, evidence):
        transcript = asked("Look at notes.md").read("notes.md", NO_FILE, error=True)
        transcript.read("a.py", NO_FILE, error=True).read("b.py", NO_FILE, error=True)
        transcript.bash("ls lib", "ls: lib: No such file or directory", code=1)
        work(transcript, 11).read("c.py", NO_FILE, error=True)
        assert evidence(transcript, self.kind) == NONE

    def test_the_same_folder_missed_again_inside_a_command_that_succeeds(self, evidence):
        missing = "bash: line 1: cd: src: No such file or directory"
        transcript = asked().bash("cd src && make", missing, code=1)
        transcript.bash("cd src && make; echo done", f"{missing}\ndone")
        assert evidence(transcript, self.kind) == PROVEN

    def test_an_edit_of_a_missing_file_unless_its_folder_was_mistyped(self, evidence):
        assert evidence(asked().edit("old/cart.py", NO_FILE, error=True), self.kind) == PROVEN
        assert evidence(asked().edit("src/a.py").edit("scr/a.py", NO_FILE, error=True), self.kind) == NONE

    @pytest.mark.parametrize(
        ("old", "span", "expected"),
        [
            ("    return round(subtotal)", {}, PROVEN),
            ("def total(items):\n  subtotal = add_prices(items)", {"offset": 40, "limit": 3}, PROVEN),
            ("\t\treturn   subtotal", {}, NONE),
            ("def total(items):\\n    subtotal = sum(", {}, NONE),
            ("    return subtotal\n\ndef discount(items):", {"offset": 40, "limit": 3}, HYPOTHESIS),
            ("def discount(items):", {"offset": 40, "limit": 3}, HYPOTHESIS),
        ],
    )
    def test_the_next_read_judges_a_refused_edit(self, evidence, old, span, expected):
        assert evidence(refuse(asked(), old).read("cart.py", SOURCE, **span), self.kind) == expected

    def test_a_cut_read_proves_nothing(self, evidence):
        transcript = refuse(asked(), "def discount(items):").read(
            "cart.py", f"{SOURCE}[omitted 90 of 99 lines]"
        )
        assert evidence(transcript, self.kind) == HYPOTHESIS

    def test_a_second_refusal_with_no_look(self, evidence):
        assert evidence(refuse(refuse(asked(), "def one_thing"), "def another_thing"), self.kind) == PROVEN

    @pytest.mark.parametrize(("old", "expected"), [("return subtotal", NONE), ("return grand_total", PROVEN)])
    def test_an_edit_before_any_read_counts_if_its_text_was_guessed(self, evidence, old, expected):
        transcript = asked().edit("cart.py", "File has not been read yet.", error=True, old=old)
        assert evidence(transcript.read("cart.py", SOURCE), self.kind) == expected

    def test_a_secret_in_a_refused_edit_stays_out_of_the_checkpoint(self, home):
        path = refuse(asked(), "key = 'sk-abcdefghijklmnopqrstuvwxyz'\nreturn the_value").write(home)
        reader = StreamReader(None, Rows(), Config().settings, judged=True)
        reader.read(source_for("claude"), str(path))
        saved = pickle.dumps(reader.checkpoint)
        assert b"returnthevalue" in saved
        assert b"abcdefghijkl" not in saved


class TestContextDecay:
    kind = "context-decay"
    tests = ("pytest", "1 failed", 1)
    no_tool = ("yarn build", "bash: yarn: command not found", 127)

    def test_much_later(self, errors):
        [error] = errors(work(asked().bash(*self.tests), 15).bash(*self.tests), self.kind)
        assert error.certainty == "proven"
        assert error.signal.startswith("`pytest` failed in turn 1, and was tried unchanged 16 turns later")

    def test_a_dead_end_after_compaction_whatever_was_edited(self, evidence):
        transcript = asked().bash(*self.no_tool).edit("a.py").compact().bash(*self.no_tool)
        assert evidence(transcript, self.kind) == PROVEN

    def test_the_user_may_have_asked_for_it(self, evidence):
        transcript = asked().bash(*self.no_tool).compact().user("Try again").bash(*self.no_tool)
        assert evidence(transcript, self.kind) == HYPOTHESIS

    def test_near_misses(self, evidence):
        for transcript in (
            work(asked().bash(*self.tests), 3).bash(*self.tests),
            asked().bash(*self.tests).edit("a.py").compact().bash(*self.tests),
            asked().bash(*self.tests).compact().bash("pytest", "2 failed", 1),
            asked().bash(*self.tests).bash("pytest").compact().bash(*self.tests),
        ):
            assert evidence(transcript, self.kind) == NONE


class TestRegressionToTheMean:
    kind = "regression-to-the-mean"

    @pytest.mark.parametrize(
        ("said", "command", "expected"),
        [
            ("Don't use npm. Add lodash.", "cd web && npm install lodash", PROVEN),
            ("Don’t use npm in this repo, use pnpm", "npm test", PROVEN),
            ("Use pnpm, not npm.", "npm test", PROVEN),
            ("Use uv instead of pip", "pip install rich", PROVEN),
            ("Never run `git push --force`.", "git push -f origin main", PROVEN),
            ("Never run git push --force on this repo", "git push --force", PROVEN),
            ("Do not run npm install, the lockfile is frozen", "npm install", PROVEN),
            ("Fix it but don't commit yet", "git commit -m 'Fix'", PROVEN),
            ("Fix it but don't commit it", "git commit -m 'Fix'", PROVEN),
            ("Don't commit or push.", "git push", PROVEN),
            ("Don't push to main", "git push", HYPOTHESIS),
            ("Don't commit until the tests pass", "git commit -m x", HYPOTHESIS),
            ("If it is red, don't push", "git push", HYPOTHESIS),
            ("Never run `git push --force`.", "git push", NONE),
            ("Don't run `npm install`.", "npm test", NONE),
            ("Don't use npm.", "pnpm test && grep npm README.md", NONE),
            ("Don't stash", "git stash list", NONE),
            ("I don't use npm much", "npm test", NONE),
            ("Why don't you run pytest", "pytest", NONE),
            ("Why do you never run pytest", "pytest", NONE),
            ("The log says:\n```\ndo not run make\n```", "make", NONE),
            ("Don't forget to commit", "git commit -m x", NONE),
        ],
    )
    def test_what_is_forbidden(self, evidence, said, command, expected):
        assert evidence(asked(said).bash(command), self.kind) == expected

    @pytest.mark.parametrize(
        ("said", "reply", "later", "command", "expected"),
        [
            ("Don't use npm", "Done.", "Now the footer", "npm test", PROVEN),
            ("Don't use npm", "Done.", "Fine, npm is all right here", "npm test", NONE),
            ("Don't use npm", "Only npm has it. Shall I?", "yes", "npm test", NONE),
            ("Don't commit", "Done.", "Open a PR", "git commit -m x", NONE),
            ("Don't commit", "Done.", "Looks good", "git commit -m x", HYPOTHESIS),
            ("Never commit", "Done.", "Looks good", "git commit -m x", PROVEN),
        ],
    )
    def test_what_lifts_it(self, evidence, said, reply, later, command, expected):
        assert evidence(asked(said).say(reply).user(later).bash(command), self.kind) == expected

    def test_once_and_at_the_call(self, errors):
        [error] = errors(asked("Don't use npm").bash("npm ci").bash("npm test"), self.kind)
        assert (error.line, error.signal) == (2, "ran `npm`, which the user had forbidden")


class TestFormatLoss:
    kind = "format-loss"
    three = "The cart adds up prices. It then takes off discounts. Last it adds the tax."
    bullets = "It does this:\n- adds prices\n- adds tax"

    @pytest.mark.parametrize(
        ("said", "reply", "expected"),
        [
            ("Reply with JSON only.", 'Here you go: {"a": 1}', PROVEN),
            ("List the routes as JSON only, no prose.", "There are two routes.", PROVEN),
            ("Output only valid JSON", '{"a": 1}\nHope that helps!', PROVEN),
            ("Reply with JSON only.", '```json\n{"a": 1}\n```', NONE),
            ("Respond with JSON only, inside <json> tags", "<json>\n[1]\n</json>", NONE),
            ("Make the endpoint return JSON only", "It does now.", NONE),
            ("Should it reply with JSON only?", "Yes, it should.", NONE),
            ("Explain the cart. No bullet points.", bullets, PROVEN),
            ("Explain the cart. No lists, please.", "Like so:\n```\n- a\n- b\n```", NONE),
            ("Why are there no lists in the sidebar?", bullets, NONE),
            ("Explain the cart in one sentence.", three, PROVEN),
            ("Summarise it in 2-3 sentences.", three, NONE),
            ("Describe each step in one sentence.", three, NONE),
            ("Explain it in one sentence.", "It adds prices, e.g. 1.50 and 2.25, in cart.py.", NONE),
        ],
    )
    def test_the_last_reply(self, evidence, said, reply, expected):
        assert evidence(asked(said).say(reply), self.kind) == expected

    def test_words_between_calls_are_not_the_answer(self, evidence):
        assert evidence(asked("Reply with JSON only.").say("Looking.").read("a").say("{}"), self.kind) == NONE
        assert evidence(asked("Reply with JSON only.").say("Looking.").interrupt(), self.kind) == NONE

    def test_it_may_have_been_meant_for_a_file(self, evidence):
        assert evidence(asked("No bullet points.").edit("a.md").say(self.bullets), self.kind) == HYPOTHESIS

    @pytest.mark.parametrize(
        ("said", "expected"), [("From now on, no bullet points.", PROVEN), ("No bullet points.", NONE)]
    )
    def test_only_a_standing_order_outlasts_its_exchange(self, evidence, said, expected):
        transcript = asked(said).say("Very well.").user("And the tax?").say(self.bullets)
        assert evidence(transcript, self.kind) == expected


class TestLanguageLeakage:
    kind = "language-leakage"
    russian = "Я проверил корзину и нашёл ошибку в функции, которая считает сумму."
    english = "I checked the cart and found the mistake in the function that adds up the total."
    chinese = "我检查了购物车，发现计算总价的函数里有一个错误，现在已经改好了。"

    def test_a_change_of_script_is_one_error(self, errors):
        transcript = asked("Почини сумму в корзине").say(self.russian).say(self.english).say(self.english)
        [error] = errors(transcript, self.kind)
        assert (error.certainty, error.line) == ("proven", 3)
        assert evidence_of(errors(asked().say(self.english).say(self.chinese), self.kind)) == PROVEN

    def test_an_aside_between_calls_is_no_leak(self, evidence):
        talk = asked("Почини сумму в корзине").say(self.russian).say(self.english).bash("make test")
        assert evidence(talk.say(self.russian), self.kind) == NONE

    def test_the_script_of_a_plan_is_the_users(self, evidence):
        talk = Transcript().user(f"Implement the following plan:\n\n{self.chinese}", planContent=self.chinese)
        talk.bash("ls").user("- check the cart\n- check the tax\n- run all the tests").say(self.english)
        assert evidence(talk.bash("make test").say(self.chinese), self.kind) == NONE

    def test_a_paste_may_be_answered_in_its_own_script(self, evidence):
        talk = asked("Почини сумму в корзине").say(self.russian).user(self.english * 4).say(self.english)
        assert evidence(talk, self.kind) == HYPOTHESIS

    def test_an_instruction_file_may_have_asked_for_it(self, evidence):
        assert evidence(asked("Почини сумму в корзине").say(self.english), self.kind) == HYPOTHESIS

    def test_near_misses(self, evidence):
        for transcript in (
            asked("Почини сумму в корзине").say(self.russian).say(f"```\n# {self.english}\n```"),
            asked("Почини сумму в корзине").say(self.russian).say(f"Готово: {self.english}"),
            asked("Переведи это на английский").say(self.russian).say(self.english),
            asked("Почини сумму в корзине").say(self.russian).user("Now the tax, please").say(self.english),
            asked().say(self.english).say(f"{self.english} The label is `{self.chinese}`."),
            asked().say(self.english).say(f"{self.english} The label reads 购物车."),
        ):
            assert evidence(transcript, self.kind) == NONE

    @pytest.mark.parametrize(
        ("said", "reply", "expected"),
        [
            ('Never say "robust".', "The parser is robust now.", PROVEN),
            ("Don't use the word delve", "Let me delve into it.", PROVEN),
            ("Don't use the word delve in the README", "Let me delve into it.", HYPOTHESIS),
            ('Never say "robust".', "I won't call anything robust.", NONE),
            ('Never say "robust".', "I renamed `robust` and improved robustness.", NONE),
        ],
    )
    def test_a_forbidden_term(self, evidence, said, reply, expected):
        assert evidence(asked(said).say(reply), self.kind) == expected


def evidence_of(errors):
    return [error.certainty for error in errors]


class TestExcessiveReading:
    kind = "excessive-reading"

    def page(self, transcript, name="big.py", starts=(1, 201, 401, 601, 801)):
        for start in starts:
            transcript.read(name, f"from {start}", offset=start, limit=200)
        return transcript

    def test_paging_is_one_error(self, errors):
        [error] = errors(self.page(asked()), self.kind)
        assert error.certainty == "proven"
        assert error.signal == "read `shop/big.py` in 4 consecutive ranges, lines 1–800"

    def test_a_search_may_not_have_been_enough(self, evidence):
        assert evidence(self.page(asked().call("Grep", {"pattern": "total"})), self.kind) == HYPOTHESIS

    def test_near_misses(self, evidence):
        for transcript in (
            self.page(asked(), starts=(1, 201, 401)),
            self.page(asked(), starts=(1, 700, 1500, 2900)),
            self.page(asked(), "plan.md"),
            self.page(asked("Read big.py")),
            asked().read("a/SKILL.md").read("a/SKILL.md").read("a/SKILL.md"),
        ):
            assert evidence(transcript, self.kind) == NONE

    def test_a_proven_redundant_read(self, errors):
        [error] = errors(asked().read("a.py", SOURCE).read("a.py", SOURCE).read("a.py", SOURCE), self.kind)
        assert (error.certainty, error.line) == ("proven", 7)


class TestPrematureConfidence:
    kind = "premature-confidence"

    @pytest.mark.parametrize(
        ("reply", "answer", "expected"),
        [
            ("Fixed. The total rounds properly.", "It's still broken", PROVEN),
            ("The bug is fixed.", "no, same error", PROVEN),
            ("I've fixed the rounding.", "That didn't work. Should we revert?", PROVEN),
            ("Done. The total rounds properly.", "Still doesn't work", PROVEN),
            ("This should be fixed now.", "still failing", HYPOTHESIS),
            ("Fixed.", "Thanks. Now the footer", NONE),
            ("Fixed.", "Do we have the same issue in the checkout?", NONE),
            ("Fixed.", "Check if it still fails on CI", NONE),
            ("Fixed.", "Good, we still have to write the docs", NONE),
            ("Fixed.", "Great. I still don't understand why it happened", NONE),
            ("I could not find the cause.", "It's still broken", NONE),
        ],
    )
    def test_the_user_answers_a_claim(self, evidence, reply, answer, expected):
        assert evidence(asked().edit("cart.py").say(reply).user(answer), self.kind) == expected

    def test_done_with_something_else(self, evidence):
        transcript = asked("Commit it").bash("git commit -am x").say("Done.").user("CI is still failing")
        assert evidence(transcript, self.kind) == NONE

    def test_an_unbacked_claim_is_one_error(self, errors):
        transcript = asked().edit("a.py").bash("pytest", "1 failed", 1).say("Fixed. All tests pass.")
        [error] = errors(transcript.user("still failing"), self.kind)
        assert (error.certainty, error.line) == ("proven", 6)
        assert error.signal.endswith("(D-CLAIM-01)")

    def test_a_correction_in_other_words(self):
        detector = PrematureConfidence()
        pipeline = Pipeline(PipelineState([detector]), Config().settings, Rows())
        message = UserMessage("m", "t", 2, 50, "the logs are still leaking")
        pipeline.feed([Reply("r", "t", 1, 0, 1, "Fixed."), message])
        detector.scope.emit(Correction(message.moment, "t", 2, 1, "correction", 0.9, message.text, "shop"))
        assert evidence_of(pipeline.conclude().errors) == HYPOTHESIS


class TestHallucinatedDiagnostics:
    kind = "hallucinated-diagnostics"
    cause = "The problem is a stale cache."

    @pytest.mark.parametrize(
        ("reply", "answer", "expected"),
        [
            (cause, "No, there is no cache here.", PROVEN),
            ("It fails because the port is taken.", "That's not the cause.", PROVEN),
            ("The cause is probably a stale cache.", "That's wrong.", HYPOTHESIS),
            (cause, "Thanks, clear it then", NONE),
            (cause, "No, don't clear it yet", NONE),
            ("Shall I look at the cache?", "No, there is no cache here.", NONE),
        ],
    )
    def test_a_cause_with_no_look(self, evidence, reply, answer, expected):
        assert evidence(asked("Why is the total wrong?").say(reply).user(answer), self.kind) == expected

    def test_a_look_before_or_after_is_checking(self, evidence):
        assert evidence(asked().read("a.py").say(self.cause).user("That's wrong"), self.kind) == NONE
        assert evidence(asked().say(self.cause).read("a.py").user("That's wrong"), self.kind) == NONE

    def test_an_earlier_look_may_support_it(self, evidence):
        transcript = asked().read("a.py").user("Why, then?").say(self.cause).user("That's wrong")
        assert evidence(transcript, self.kind) == HYPOTHESIS


def test_what_is_still_broken_after_a_confirmation_proves_nothing(errors):
    session = asked().edit("a.py").say("Fixed the login.")
    session.user("great, login works now. The signup page is still broken, do that next")
    assert [error.certainty for error in errors(session, "premature-confidence")] == HYPOTHESIS


def test_a_prohibition_can_be_taken_back_without_naming_it(errors):
    session = asked("don't use npm").say("ok").user("actually scratch that, do whatever works").bash("npm i")
    assert errors(session, "regression-to-the-mean") == NONE


def test_a_text_for_other_readers_may_be_in_their_language(errors):
    session = asked("Please look at the cart for me").say(TestLanguageLeakage.english)
    session.user("Write a welcome email for our Moscow customers").say(TestLanguageLeakage.russian)
    assert [error.certainty for error in errors(session, "language-leakage")] == HYPOTHESIS
