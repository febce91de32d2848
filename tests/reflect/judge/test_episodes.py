import pytest

from debriefd.config import Config
from debriefd.core.events import Instructions, Reply, Rewind, Turn, UserMessage
from debriefd.ingest.loading import load_session
from debriefd.reflect.causes.given import files_met, with_files
from debriefd.reflect.causes.types import Remark
from debriefd.reflect.judge.episodes import episodes_of
from support.claude import Transcript


@pytest.fixture
def episodes(home):
    return lambda session: episodes_of(load_session(session.write(home), Config()).main.events)


def begun():
    return Transcript().user("Fix the cart total")


def test_an_episode_has_the_whole_message_what_led_to_it_and_the_reply(episodes):
    message = "Das war so nicht gemeint. " * 40
    session = begun().edit("cart.py").bash("git push", code=1).say("Shall I commit?").user(message)
    (episode,) = episodes(session.read("cart.py").say("Verstanden.").say("Later words."))
    assert episode.text.strip() == message.strip()
    assert episode.did == ["Edit cart.py", "Bash git push (failed)"]
    assert (episode.earlier, episode.said, episode.reply) == (
        ["Fix the cart total"],
        "Shall I commit?",
        "Verstanden.",
    )


def test_an_edit_is_not_crowded_out_by_the_reads_after_it(episodes):
    session = begun().edit("cart.py")
    for number in range(20):
        session.read(f"part{number}.py")
    (episode,) = episodes(session.user("why that file?"))
    assert (episode.did[0], episode.did[-1], len(episode.did)) == ("Edit cart.py", "Read part19.py", 8)


def test_what_was_done_before_the_last_message_is_not_shown_again(episodes):
    _, second = episodes(begun().edit("cart.py").user("and the tax").bash("make").user("hm"))
    assert second.did == ["Bash make"]


def test_only_a_bare_word_of_assent_is_a_go_ahead(episodes):
    session = begun()
    for message in ("Yes.", "commit", "yes, but not there", "no", "ja"):
        session.say("Next?").user(message)
    found = episodes(session.bash("make").interrupt().user("commit"))
    assert [episode.is_go_ahead for episode in found] == [True, True, False, False, False, False]


def test_a_message_that_is_rewound_and_edited_is_one_episode_with_its_last_words():
    def at(line, kind, *values):
        return kind(f"k{line}", "2026-07-10T14:00:00.000Z", line, None, *values)

    first, second = (
        at(3, UserMessage, "put the total in cents"),
        at(7, UserMessage, "put the total in cents!!"),
    )
    events = [at(1, Turn, 1), at(2, Reply, 1, "Done."), first, at(4, Turn, 2), at(5, Reply, 2, "Undone.")]
    (episode,) = episodes_of([*events, at(6, Rewind, 3), second, at(8, Turn, 3), at(9, Reply, 3, "Kept.")])
    assert (episode.moment, episode.copies, episode.text) == (second.moment, [first.moment], second.text)
    assert (episode.said, episode.reply) == ("Done.", "Kept.")
    assert len(episodes_of([*events, second])) == 2


def test_a_remark_has_the_instructions_as_they_were_when_it_was_made():
    def loaded(hour, text):
        return Instructions(
            "k", f"2026-07-10T{hour}:00:00.000Z", 1, None, "instructions", "/a/RULES.md", text
        )

    met = files_met([loaded(10, "old"), loaded(11, "old"), loaded(13, "new")])
    remarks = [Remark(0, f"2026-07-10T{hour}:30:00.000Z", "a", "repeat", "no") for hour in ("09", 12, 13)]
    assert len(met) == 2
    assert [[text for _, text in with_files(each, met).recorded] for each in remarks] == [
        [],
        ["old"],
        ["new"],
    ]
