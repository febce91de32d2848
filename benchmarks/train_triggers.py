"""Trains the trigger model and writes its weights. Needs the `train` extra.

python -m benchmarks.train_triggers CORPUS
"""

import argparse
import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

from benchmarks.trigger_data import (
    INVENTED,
    Example,
    invented_messages,
    labelled_messages,
    transcript_messages,
)
from debriefd.processors.triggers.features import BUCKETS
from debriefd.processors.triggers.model import UNIT, Classifier, is_exempt, sure_trigger

PRECISION, RECALL = 0.70, 0.55
"""The threshold is the one that clears both of these by the most."""
WEIGHTS = Path(__file__).parents[1] / "processors/triggers/weights.json"
SMALL = 50
"""Projects with fewer messages are left out together."""

_INVENTED_WEIGHT = 0.3
_SMOOTHING = 5
_LEAST_WEIGHT = 15
_TYPE_SIGNS = ("cue ", "opens ", "reply ", "like earlier", "shouted", "exclaimed", "claim", "question")


class Trainer:
    """Fits models on some of a fixed set of examples. A fold is a project, or all the small ones."""

    def __init__(self, examples: list[Example]) -> None:
        self.examples = examples
        sizes = Counter(each.project for each in examples)
        self.fold = np.array([each.project if sizes[each.project] >= SMALL else "" for each in examples])
        self.folds = sorted(set(self.fold) - {INVENTED})
        self._truth = np.array([each.is_trigger for each in examples])
        self._invented = self.fold == INVENTED
        self._names = DictVectorizer()
        self._signs = self._names.fit_transform(each.features.signs for each in examples)
        cells = [
            (value, row, bucket)
            for row, each in enumerate(examples)
            for value, buckets in each.features.grams
            for bucket in buckets
        ]
        values, rows, buckets = zip(*cells, strict=True)
        self._grams = sparse.csr_matrix((values, (rows, buckets)), (len(examples), BUCKETS))

    def train(self, without: frozenset[str] = frozenset()) -> Classifier:
        """A model, threshold included, that has seen nothing of the folds in `without`."""
        margins, truth = [], []
        for fold in self.folds:
            if fold not in without:
                model = self._fit(without | {fold})
                margins += [margin_of(model, each) for each in self.of(fold)]
                truth += [each.is_trigger for each in self.of(fold)]
        precision, recall, cuts = precision_recall_curve(truth, margins)
        cut = cuts[np.argmax(np.minimum(precision - PRECISION, recall - RECALL)[:-1])]
        model = self._fit(without)
        return replace(model, bias=model.bias - round(cut * UNIT), types=self._fit_types(without))

    def of(self, fold: str) -> list[Example]:
        return [each for each, own in zip(self.examples, self.fold, strict=True) if own == fold]

    def _fit(self, without: frozenset[str]) -> Classifier:
        rows = ~np.isin(self.fold, list(without))
        truth, fold, grams = self._truth[rows], self.fold[rows], self._grams[rows]
        # An n-gram that only one project uses is that project's jargon, or one person's habit.
        spread = sum(grams[fold == each].getnnz(axis=0) > 0 for each in set(fold))
        buckets = np.flatnonzero(spread > 1)
        grams = grams[:, buckets]
        # Naive Bayes scaling: an n-gram that leans to one class is regularised less.
        rate = truth.mean()
        among_triggers = grams[truth].getnnz(axis=0) / rate + _SMOOTHING
        among_others = grams[~truth].getnnz(axis=0) / (1 - rate) + _SMOOTHING
        lean = np.abs(np.log(among_triggers / among_others)) + 0.3
        # Invented messages are mostly triggers and have no reply; a column of their own absorbs that.
        invented = self._invented[rows]
        matrix = sparse.hstack([self._signs[rows], grams @ sparse.diags(lean), 2.0 * invented[:, None]])
        fitted = LogisticRegression(solver="liblinear", intercept_scaling=10, random_state=0)
        fitted.fit(matrix.tocsr(), truth, np.where(invented, _INVENTED_WEIGHT, 1))
        names = self._names.feature_names_
        weights = zip(buckets.tolist(), _whole(fitted.coef_[0, len(names) : -1] * lean), strict=True)
        return Classifier(
            _whole(fitted.intercept_)[0],
            dict(zip(names, _whole(fitted.coef_[0, : len(names)]), strict=True)),
            {bucket: weight for bucket, weight in weights if abs(weight) >= _LEAST_WEIGHT},
            {},
        )

    def _fit_types(self, without: frozenset[str]) -> dict[str, dict[str, int]]:
        rows = np.flatnonzero(self._truth & ~np.isin(self.fold, list(without)))
        names = {name: at for name, at in self._names.vocabulary_.items() if name.startswith(_TYPE_SIGNS)}
        labels = [self.examples[row].label for row in rows]
        # Halfway to equal classes: the rare types are worth naming, but not by guessing.
        weights = {label: (len(labels) / count / 5) ** 0.5 for label, count in Counter(labels).items()}
        fitted = LogisticRegression(C=6, class_weight=weights, max_iter=1000)
        fitted.fit(self._signs[rows][:, list(names.values())], labels)
        return {
            str(label): dict(zip(["", *names], _whole(np.r_[bias, row]), strict=True))
            for label, bias, row in zip(fitted.classes_, fitted.intercept_, fitted.coef_, strict=True)
        }


def _whole(weights: np.ndarray) -> list[int]:
    return [round(weight * UNIT) for weight in weights.tolist()]


def margin_of(model: Classifier, example: Example) -> float:
    if is_exempt(example.exchange):
        return -100.0
    return 100.0 if sure_trigger(example.exchange) else model.margin(example.features)


def serialised(model: Classifier) -> str:
    """The form that `shipped_model` reads."""
    buckets = sorted(model.grams)
    stored = {
        "bias": model.bias,
        "signs": model.signs,
        "types": model.types,
        "bucket_steps": [later - earlier for earlier, later in pairwise([0, *buckets])],
        "bucket_weights": [model.grams[bucket] for bucket in buckets],
    }
    lines = [f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in stored.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_corpus(description: str | None) -> tuple[list[Example], list[Example]]:
    """From the corpus that the command line names: its labelled messages, and those of its other projects."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help="the folder with messages.jsonl and home.tar.xz")
    corpus = parser.parse_args().corpus
    try:
        messages = labelled_messages(corpus)
        return messages, transcript_messages(corpus, {each.project for each in messages})
    except OSError as error:
        parser.error(f"cannot read the corpus: {error}")


def main() -> None:
    messages, others = read_corpus(__doc__)
    examples = [*messages, *others, *invented_messages()]
    model = Trainer(examples).train()
    WEIGHTS.write_text(serialised(model), encoding="utf-8")
    print(f"{WEIGHTS}: {len(model.signs) + len(model.grams)} weights from {len(examples)} messages")


if __name__ == "__main__":
    main()
