"""How well triggers are found in projects that the model has not seen. Needs the `train` extra.

python -m benchmarks.triggers CORPUS

Each project is judged by a model that was trained, and its threshold chosen, on the others alone.
"""

import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from sklearn.metrics import average_precision_score

from benchmarks.train_triggers import SMALL, Trainer, read_corpus
from benchmarks.trigger_data import Example, invented_messages
from debriefd.processors.base import TriggerSettings
from debriefd.processors.triggers.features import wording_of
from debriefd.processors.triggers.model import Verdict, shipped_model

DEFAULT = TriggerSettings()


class Judged(NamedTuple):
    example: Example
    verdict: Verdict


def judge_left_out(examples: list[Example]) -> list[Judged]:
    trainer, everything = Trainer(examples), replace(DEFAULT, threshold=0)
    judged = []
    for fold in trainer.folds:
        model = trainer.train(frozenset({fold}))
        for each in trainer.of(fold):
            judged.append(Judged(each, model.judge(each.exchange, everything) or Verdict("", 0)))
    return judged


def row(name: str, judged: list[Judged], threshold: float = DEFAULT.threshold) -> str:
    truth = [each.example.is_trigger for each in judged]
    flagged = [each.example.is_trigger for each in judged if each.verdict.score >= threshold]
    precision, recall = sum(flagged) / max(len(flagged), 1), sum(flagged) / sum(truth)
    f1 = 2 * sum(flagged) / (len(flagged) + sum(truth))
    average = average_precision_score(truth, [each.verdict.score for each in judged])
    return (
        f"{name:<38}{len(judged):>9}{sum(truth):>9}{precision:>10.3f}{recall:>8.3f}{f1:>7.3f}{average:>7.3f}"
    )


def milliseconds(examples: list[Example]) -> list[float]:
    """The CPU time of each message, from its text to a verdict, sorted."""
    model, times = shipped_model(), []
    for each in examples:
        start = time.process_time()
        model.judge(replace(each.exchange, wording=wording_of(each.text)), DEFAULT)
        times.append(1000 * (time.process_time() - start))
    return sorted(times)


def main() -> None:
    messages, others = read_corpus(__doc__)
    projects = sorted({each.project for each in messages})
    judged = judge_left_out([*messages, *others, *invented_messages()])
    own = [each for each in judged if each.example.project in projects]
    print(f"{'Left out':<38}{'Messages':>9}{'Triggers':>9}{'Precision':>10}{'Recall':>8}{'F1':>7}{'AP':>7}")
    for project in projects:
        print(row(project, [each for each in own if each.example.project == project]))
    print(row("All of messages.jsonl", own))
    for threshold in (0.3, 0.4, 0.6, 0.7, 0.8):
        print(row(f"  at threshold {threshold}", own, threshold))
    sizes = Counter(each.project for each in others)
    for project in sorted(project for project, size in sizes.items() if size >= SMALL):
        print(row(project, [each for each in judged if each.example.project == project]))
    rest = [each for each in judged if each.example.project in sizes]
    print(row(f"All {len(sizes)} other projects", rest))
    found = [each for each in own if each.example.is_trigger and each.verdict.score >= DEFAULT.threshold]
    right = sum(each.verdict.trigger == each.example.label for each in found)
    print(f"\nThe type is right for {right} of the {len(found)} triggers found in messages.jsonl.")
    times = milliseconds(messages)
    print(
        f"CPU time a message: mean {sum(times) / len(times):.2f} ms,"
        f" 99th percentile {times[len(times) * 99 // 100]:.2f} ms, longest {times[-1]:.2f} ms."
    )


if __name__ == "__main__":
    main()
