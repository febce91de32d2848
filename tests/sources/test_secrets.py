import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.sources.secrets import mask
from debriefd.sources.text import clip, clip_input, clip_prose, full_length, one_line
from debriefd.sources.tools import absolute

BODY = "Zq81LmXv0Tt5RrEe77WwZq81LmXv0Tt5RrEe"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"key sk-ant-api03-{BODY}.", "key {REDACTED-sk-}."),
        (f"line\\nghp_{BODY}", "line\\n{REDACTED-ghp_}"),
        (f"xoxb-12-{BODY}", "{REDACTED-xoxb-}"),
        (f"?key=AIza{BODY}", "?key={REDACTED-AIza}"),
        (f"Authorization: Bearer {BODY}", "Authorization: {REDACTED-Bearer}"),
        ("id AKIA" + "ABCD1234" * 2, "id {REDACTED-AKIA}"),
        (f"github_pat_{BODY}", "{REDACTED-github_pat_}"),
        (f"sk_live_{BODY}", "{REDACTED-sk_live_}"),
        (f"eyJ{BODY}.{BODY}.{BODY}", "{REDACTED-jwt}"),
        ("postgres://app:hunter2@db/shop", "postgres://app:{REDACTED}@db/shop"),
        (f"export MY_API_KEY='{BODY}'", "export MY_API_KEY='{REDACTED}'"),
        (f'{{"access_token": "{BODY}"}}', '{"access_token": "{REDACTED}"}'),
        ("PGPASSWORD=swordfish psql", "PGPASSWORD={REDACTED} psql"),
        (
            f"a -----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY----- b",
            "a {REDACTED-private-key} b",
        ),
    ],
)
def test_secrets_are_masked(text, masked):
    assert mask(text) == mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "the task-list-for-today and disk-usage-report",
        "uses Bearer authentication with a Bearer token.",
        "token = get_token_v2(user); max_tokens: 40960000",
        "http://localhost:8080/a@b and git@example.com:a/b",
        "PASSWORD=$DB_PASSWORD",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@given(st.integers(0, 900), st.integers(10, 300), st.integers(0, 12))
def test_no_cut_shows_part_of_a_secret(before, limit, repeats):
    text = f"sk-{BODY * 3} " * repeats + " " * before + f"ghp_{BODY}" + " x" * 400
    for cut in (clip, clip_prose):
        assert "Zq8" not in cut(text, limit)
        assert full_length(cut(text, limit)) == len(text)


def test_fields_named_for_secrets_and_paths_that_hold_them():
    assert clip_input({"auth": {"password": "swordfish"}}, 80) == {"auth": {"password": "{REDACTED}"}}
    assert "hunter2" not in absolute("x://app:hunter2@db", "/srv")


def test_one_line_drops_control_characters_and_keeps_joined_emoji():
    assert one_line("a\n\x1b[2Jb\u202e 👨\u200d🔧", 80) == "a \ufffd[2Jb\ufffd 👨\u200d🔧"
