"""A scripted model that answers reflection's question from tables, by the words of the evidence."""

import json

from support.cli import run


def numbered(request):
    """The text of each piece of evidence, by its number."""
    data = request.data
    rows = [*(row for session in data["sessions"] for row in session), *data["errors"], *data["requests"]]
    return {row[0]: " ".join(row[2:]) for row in rows if isinstance(row[0], int)}


def messages_in(requests):
    rows = (row for request in requests for session in request.data["sessions"] for row in session)
    return [row[2] for row in rows if isinstance(row[0], int) and row[1].startswith("user")]


class Judge:
    """`corrections` maps a message to what is said of it. Any other message is no correction.

    `lessons` maps some words to the lesson for which all that holds them is evidence. Its `stated`,
    `replaces` and `known` are words too, of a passage or a lesson. One whose line is known adds to that.
    """

    def __init__(self, corrections=None, lessons=None):
        self.corrections, self.lessons, self.withdrawn = corrections or {}, lessons or {}, []

    def __call__(self, request):
        evidence = numbered(request)
        passages = {number: text for part in request.data["instructions"].values() for number, text in part}
        known = {number: line for number, _, line in request.data["lessons"]}

        def number(texts, words):
            return next((at for at, text in texts.items() if words and words in text), 0)

        corrections = [
            {"id": id, "label": "pushback", "error": "none", "mistake": ""} | self.corrections[text]
            for id, text in evidence.items()
            if text in self.corrections
        ]
        lessons = []
        for words, given in self.lessons.items():
            if cited := [id for id, text in evidence.items() if words in text]:
                row = {"kind": "correction", "evidence": cited, "title": "A title", "line": "", "section": ""}
                row |= {"personal": False, "inferred": False, "worth": "medium"} | given
                row |= {name: number(passages, given.get(name)) for name in ("stated", "replaces")}
                lessons.append(row | {"known": number(known, given.get("known") or row["line"])})
        withdrawn = [number(known, words) for words in self.withdrawn]
        return {"corrections": corrections, "lessons": lessons, "withdrawn": withdrawn}


def reflected():
    """The lessons of one `reflect`, best first, and its warnings."""
    result = run("reflect", "--json")
    found = json.loads(result.stdout)
    return sorted(found["findings"] + found["faults"], key=lambda each: each["rank"]), result.stderr
