"""When a message is decided, and what context reaches the decision."""

import pickle

import pytest

from debriefd.config import Config
from debriefd.core.rows import Rows
from debriefd.ingest.loading import load_session
from debriefd.processors.base import Settings
from debriefd.processors.pipeline import Pipeline, PipelineState
from debriefd.processors.triggers.detector import TriggerDetector
from support.claude import Transcript
from support.cli import write_config

NO = "no, don't use pip, use uv"


@pytest.fixture
def live(home):
    """What is emitted before any idle, and the last checkpoint. The state is pickled after every event."""

    def follow(transcript):
        saved, rows, emitted = pickle.dumps(PipelineState([TriggerDetector()])), Rows(), []
        for event in load_session(transcript.write(home), Config()).main.events:
            pipeline = Pipeline(pickle.loads(saved), Settings(), rows)
            pipeline.feed([event])
            emitted += pipeline.effects
            saved = pickle.dumps(pipeline.state)
        return emitted, saved

    return follow


@pytest.mark.parametrize(
    "go_on", [lambda talk: talk.say("OK."), lambda talk: talk.bash("uv sync"), lambda talk: talk.user("go")]
)
def test_a_message_is_decided_as_soon_as_anything_follows(talk, live, go_on):
    assert live(talk.user(NO).think("Hmm."))[0] == []
    (found,), _ = live(go_on(talk))
    assert (found.line, found.turn, found.time, found.context) == (3, 1, "2026-07-10T14:00:03.000Z", "shop")


def test_restarts_change_nothing(talk, live, corrections):
    talk.user(NO).say("Sorry.").reject("Bash", {"command": "git push"}, "don't push yet").bash("ls")
    talk.interrupt().user("why not use make?").say("Good point.").user("thanks").say("Welcome.")
    assert len(corrections(talk)) == 3
    assert live(talk)[0] == corrections(talk)


def test_the_checkpoint_does_not_grow(talk, live):
    def size_after(rounds):
        for _ in range(rounds):
            talk.user(NO).say("Sorry.")
        return len(live(talk)[1])

    assert size_after(3) + 20 > size_after(40)


@pytest.mark.parametrize(
    ("plain", "telling"),
    [
        (lambda talk, text: talk.user(text), lambda talk, text: talk.interrupt().user(text)),
        (lambda talk, text: talk.user(text), lambda talk, text: talk.reject("Bash", {}, text)),
        (
            lambda talk, text: talk.user(text).say("Done."),
            lambda talk, text: talk.user(text).say("You're right, my mistake."),
        ),
        (
            lambda talk, text: talk.user("tidy every import").say("Done.").user(text),
            lambda talk, text: talk.user(text).say("Done.").user(text),
        ),
    ],
    ids=["interruption", "rejection", "concession", "likeness"],
)
def test_context_raises_the_score(home, corrections, plain, telling):
    write_config(home, "[triggers]\nthreshold = 0")
    scores = []
    for session, go_on in (("a", plain), ("b", telling)):
        talk = Transcript(session).user("Set up the project").say("Done.")
        scores.append(corrections(go_on(talk, "sort the rows by their date"))[-1].score)
    assert scores[0] < scores[1]


def test_the_context_is_the_skill_that_was_active(talk, corrections):
    talk.skill("release-notes").bash("git tag v2").user(NO).say("Sorry.").user("that's wrong")
    assert [each.context for each in corrections(talk)] == ["skill release-notes", "shop"]


def test_a_client_command_in_between_does_not_hide_the_skill(talk, corrections):
    talk.skill("release-notes").bash("git tag v2").user("<command-name>/model</command-name>").user(NO)
    assert [each.context for each in corrections(talk)] == ["skill release-notes"]


def test_a_message_sent_again_before_the_agent_acts_counts_once(talk, corrections):
    assert [each.line for each in corrections(talk.user(NO).interrupt().user(NO).say("OK."))] == [3]


def test_a_message_that_has_to_be_typed_again_counts_twice(talk, corrections):
    assert len(corrections(talk.user(NO).bash("pip install flask").user(NO))) == 2


def test_a_long_message_that_is_edited_and_sent_again_counts_once(talk, corrections):
    text = f"{NO}, because the lock file that the build server reads is in its format"
    assert len(corrections(talk.user(text).say("OK.").user(f"{text}, and it is faster"))) == 1


def test_a_full_read_decides_alike(talk, corrections):
    talk.user(f"{NO}\n" + "and then some more words\n" * 900).say("Sorry.")
    assert corrections(talk, full=True) == corrections(talk) != []


def test_a_long_prompt_sent_again_after_an_interruption_counts_once(talk, corrections):
    text = f"{NO}, because the lock file that the build server reads is in its format"
    talk.user(text).say("Switching.").bash("uv sync").interrupt().user(text).say("Switching.")
    assert len(corrections(talk)) == 1


def test_a_short_correction_typed_again_to_stop_the_agent_counts_twice(talk, corrections):
    talk.user(NO).say("Installing.").bash("pip install flask").interrupt().user(NO).say("Switching.")
    assert len(corrections(talk)) == 2


def test_a_short_request_sent_again_after_an_interruption_is_no_correction(talk, corrections):
    talk.user("add flask").say("Adding.").bash("uv add flask").interrupt().user("add flask").say("Adding.")
    assert corrections(talk) == []


def test_a_message_queued_twice_counts_once(talk, live):
    talk.user(NO).say("Switching.").use("Bash", command="uv sync")
    talk.add("attachment", attachment={"type": "queued_command", "prompt": f"{NO}!", "commandMode": "prompt"})
    assert len(live(talk.say("Switching."))[0]) == 1
