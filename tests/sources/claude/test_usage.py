from debriefd.core.events import Cost, Usage
from support.claude import Transcript


def line(session, usage, id="msg_0123456789abcdefgh", stop=None, **fields):
    block = {"type": "text", "text": f"Line {len(session.records)}."}
    message = {"id": id, "model": "small", "content": [block], "usage": usage, "stop_reason": stop}
    return session.add("assistant", message=message, **fields)


def test_only_a_line_that_adds_to_the_usage_gives_an_event(read):
    session = Transcript()
    for tokens, stop in ((5, None), (5, None), (200, "end_turn"), (0, "end_turn")):
        line(session, {"input_tokens": 10, "output_tokens": tokens}, stop=stop)
    first, last = read(session).of(Usage)
    assert first.key == last.key
    assert [(each.output, each.exact) for each in (first, last)] == [(5, False), (200, True)]


def test_cache_writes_are_told_apart_by_lifetime_and_add_up_in_the_tally(read):
    usage = {"cache_read_input_tokens": 7, "cache_creation_input_tokens": 100}
    stream = read(line(Transcript(), usage | {"cache_creation": {"ephemeral_1h_input_tokens": 70}}))
    (used,) = stream.of(Usage)
    assert (used.model, used.cache_read, used.cache_write, used.cache_write_1h) == ("small", 7, 30, 70)
    assert stream.tally.tokens == {"cache_read": 7, "cache_write": 100}


def test_an_advisors_tokens_count_under_its_own_model(read):
    own = {"input_tokens": 100, "output_tokens": 20}
    advice = {"type": "advisor_message", "model": "large", "input_tokens": 4000, "output_tokens": 300}
    usage = own | {"iterations": [own | {"type": "message"}, advice]}
    stream = read(line(line(Transcript(), usage), usage))
    used = stream.of(Usage)
    assert [(each.model, each.input, each.aside) for each in used] == [
        ("small", 100, False),
        ("large", 4000, True),
    ]
    assert used[0].key != used[1].key
    assert stream.tally.tokens == {"input": 4100, "output": 320}


def test_a_forks_copy_has_the_same_key_and_another_session_with_the_same_id_has_not(read):
    first = line(Transcript("a"), {"input_tokens": 1}, id="proxy")
    other = line(Transcript("b", start=first.now + 9), {"input_tokens": 1}, id="proxy")
    keys = [read(session).of(Usage)[0].key for session in (first, first.fork("c"), other)]
    assert keys[0] == keys[1] != keys[2]


def test_the_clients_total_is_passed_on_unless_it_lacked_a_price(read):
    session = Transcript().raw({"type": "cost-state", "totalCostUSD": 0.25})
    session.raw({"type": "cost-state", "totalCostUSD": 0.5, "hasUnknownModelCost": True})
    assert [cost.total for cost in read(session).of(Cost)] == [0.25]
