"""A scripted model that answers reflection's question from tables, by the words of the evidence."""

import json

from support.cli import run


def numbered(request):
    """The text of each piece of evidence, by its number."""
    data = request.data
    rows = [*(row for session in data["sessions"] for row in session), *data["errors"], *data["requests"]]
    return {row[0]: " ".join(row[2:]) for row in rows if isinstance(row[0], int) and "a form" not in row[1]}


def readings(requests):
    """Those that have new evidence, and so are no check of the best lines."""
    return [each for each in requests if "sessions" in each.data]


def messages_in(requests):
    rows = (row for request in readings(requests) for session in request.data["sessions"] for row in session)
    return [row[2] for row in rows if isinstance(row[0], int) and row[1].startswith("user")]


def number(texts, words):
    return next((at for at, text in texts.items() if words and words in text), 0)


class Judge:
    """`corrections` maps a message to what is said of it. Any other message is no correction.

    `lessons` maps some words to the lesson for which all that holds them is evidence. Its `stated`,
    `replaces` and `known` are words too, of a passage or a lesson. One whose line is known adds to that.
    With `forms`, it cites only the failures of a command that have those words.

    `checks` maps words of a line to what the second look says of it, where `unrelated` has words of its
    evidence. Any other line passes.
    """

    def __init__(self, corrections=None, lessons=None):
        self.corrections, self.lessons, self.withdrawn = corrections or {}, lessons or {}, []
        self.checks = {}

    def check(self, draft):
        said = next((said for words, said in self.checks.items() if words in draft["line"]), {})
        evidence = {row[0]: row[2] for row in draft["evidence"] if isinstance(row[0], int)}
        unrelated = [number(evidence, words) for words in said.get("unrelated", ())]
        return (
            {"id": draft["id"], "flaws": "", "line": draft["line"], "verdict": "rule"}
            | said
            | {"unrelated": unrelated}
        )

    def __call__(self, request):
        if "lines" in request.data:
            return {"lines": [self.check(each) for each in request.data["lines"]]}
        passages = {number: text for part in request.data["instructions"].values() for number, text in part}
        evidence = numbered(request)
        known = dict(request.data["lessons"])
        corrections = [
            {"id": id, "label": "pushback", "error": "none", "mistake": ""} | self.corrections[text]
            for id, text in evidence.items()
            if text in self.corrections
        ]
        lessons = []
        for words, given in self.lessons.items():
            if cited := [id for id, text in evidence.items() if words in text]:
                row = {"kind": "correction", "evidence": cited, "title": "A title", "line": "", "section": ""}
                if wanted := given.get("forms"):
                    forms = (each for each in request.data["errors"] if "a form" in each[1])
                    row["evidence"] = [at for at, _, said in forms if any(each in said for each in wanted)]
                row |= {"personal": False, "basis": "shown", "worth": "medium"} | given
                row |= {name: number(passages, given.get(name)) for name in ("stated", "replaces")}
                lessons.append(row | {"known": number(known, given.get("known") or row["line"])})
        withdrawn = [number(known, words) for words in self.withdrawn]
        return {"corrections": corrections, "lessons": lessons, "withdrawn": withdrawn}


def reflected():
    """The lessons of one `reflect`, best first, and its warnings."""
    result = run("reflect", "--json")
    found = json.loads(result.stdout)
    return sorted(found["findings"] + found["faults"], key=lambda each: each["rank"]), result.stderr
