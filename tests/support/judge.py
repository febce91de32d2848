"""A scripted model that answers the judge's questions from tables, by a message's words."""

import json

from support.cli import run


def passages_in(request):
    """The id of each passage shown, by its text."""
    return {text: id for part in request.data["instructions"] for id, text in part["passages"]}


def question_of(request):
    return next(iter(request.schema["properties"]))


def messages_in(requests, question="labels"):
    asked = [request for request in requests if question_of(request) == question]
    return [episode["message"] for request in asked for episode in request.data["episodes"]]


class Judge:
    """`corrections` maps a message to what is said of it. Any other message is no correction.

    A `rule` is missing, unless a passage holds the words `stated`. With neither it is a one-off.
    Rules that begin with the same word are one rule.
    """

    def __init__(self, corrections=None):
        self.corrections = corrections or {}
        self.contradiction = None
        """A rule is contradicted by a line that holds these words."""

    def __call__(self, request):
        question = question_of(request)
        return {question: list(getattr(self, question)(request))}

    def labels(self, request):
        for episode in request.data["episodes"]:
            yield {
                "id": episode["id"],
                "label": "pushback" if episode["message"] in self.corrections else "none",
            }

    def verdicts(self, request):
        for episode in request.data["episodes"]:
            said = dict(self.corrections[episode["message"]])
            words = said.pop("stated", None)
            row = {"id": episode["id"], "mistake": "It went wrong.", "subject": "A subject", "rule": ""}
            row |= {"verdict": "missing" if "rule" in said else "one-off", "passage": 0, "quote": ""}
            for text, id in passages_in(request).items():
                if words and words in text:
                    row |= {"verdict": "stated", "passage": id, "quote": words}
            yield row | {"sure": 90, "kind": "other", "in_skill": False, "error": "none"} | said

    def groups(self, request):
        known = {each["rule"].split()[0]: each["id"] for each in request.data["known"]}
        groups = {}
        for each in request.data["new"]:
            word = each["rule"].split()[0]
            group = {"new": [], "known": known.get(word, 0), "subject": word, "rule": each["rule"]}
            groups.setdefault(word, group)["new"].append(each["id"])
        return groups.values()

    def rules(self, request):
        for each in request.data["rules"]:
            against = [
                line for line in each["elsewhere"] if self.contradiction and self.contradiction in line
            ]
            yield {"id": each["id"], "contradicted": bool(against)}


def reflected():
    """The findings of one `reflect`, and its warnings."""
    result = run("reflect", "--json")
    return json.loads(result.stdout)["findings"], result.stderr
