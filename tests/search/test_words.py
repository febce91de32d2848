import sqlite3
from contextlib import closing
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.search import index
from debriefd.search.words import as_indexed, expression, matches, phrases_of, snippet


def is_found(text, query):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(index._SCHEMA)
        db.execute("INSERT INTO words (rowid, text) VALUES (1, ?)", (as_indexed(text),))
        return bool(db.execute("SELECT 1 FROM words(?)", (expression(phrases_of(query)),)).fetchone())


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("δοκιμη", "Μια Δοκιμή.", ["Δοκιμή"]),
        ("еще", "ещё раз", ["ещё"]),
        ("lodz", "— Łódź", ["Łódź"]),
        ("strasse 5", "Straße 5", ["Straße", "5"]),
        ("cafe", normalize("NFD", "un café noir"), [normalize("NFD", "café")]),
        ("データベース", normalize("NFD", "新データベース名"), [normalize("NFD", "データベース")]),
        ("한국어", normalize("NFD", "한국어.txt"), [normalize("NFD", "한국어")]),
        ("결제", "결제가 실패", ["결제"]),
        ("제", "젤리", []),
        ("api", "结算API错误", ["API"]),
        ("किताब", "यह किताब है", ["किताब"]),
        ("किताब", "कातिब", []),
        ("hmm", "🤔hmm ⚠️hmm", ["hmm", "hmm"]),
        ("C++", "check c, then C++17", ["C++"]),
        ("C++", "check the cart with -c", []),
        ("c#", "C, C++ and C#.", ["C#"]),
        ("-c", "check the cart", []),
        ("ProfileCard", "src/UserProfileCard.tsx", ["ProfileCard"]),
        ("profilecard.tsx", "src/UserProfileCard.tsx", ["ProfileCard.tsx"]),
        ("server url", "HTTPServer.baseURL", ["Server", "URL"]),
        ("github", "GitHub", ["GitHub"]),
        ("GitHub", "github", ["github"]),
        ("file", "UserProfileCard", []),
        ("migrat", "immigration, migration", ["migrat"]),
        ("db/alembic.ini", "ini of db/alembic.ini", ["db/alembic.ini"]),
    ],
)
def test_what_is_found_is_what_is_marked(query, text, marked):
    assert [text[start:end] for start, end in matches(text, query)] == marked
    assert is_found(text, query) == bool(marked)


@given(st.text("aBcd+# _.éß\u0301İ½™迁제\u11afテ\u3099🤔\n", max_size=20) | st.text(max_size=20))
def test_a_text_is_found_and_marked_by_each_of_its_words(text):
    for query in filter(phrases_of, text.split()):
        edges = [edge for span in matches(text, query) for edge in span]
        assert is_found(text, query)
        assert edges
        assert edges == sorted(edges)
        assert edges[-1] <= len(text)


def test_a_snippet_is_where_most_of_the_words_are():
    shown, marks = snippet("no " + "filler " * 99 + "no matches found " + "filler " * 99, "no matches found")
    assert [shown[start:end] for start, end in marks] == ["no", "matches", "found"]
