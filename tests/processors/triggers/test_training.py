from dataclasses import replace
from importlib import import_module

import pytest

from debriefd.processors.triggers.model import shipped_model
from support import ROOT


@pytest.fixture
def training(monkeypatch):
    pytest.importorskip("sklearn", reason="training needs the `train` extra")
    monkeypatch.syspath_prepend(ROOT)
    return import_module("benchmarks.train_triggers")


def test_every_group_of_cues_has_been_trained():
    lines = (ROOT / "processors/triggers/cues.txt").read_text("utf-8").splitlines()
    groups = [line.strip("[]") for line in lines if line.startswith("[") and not line.startswith("[sure")]
    assert {name if name.startswith("reply") else f"cue {name}" for name in groups} <= set(
        shipped_model().signs
    )


def test_a_left_out_project_affects_neither_weights_nor_threshold(training):
    examples = [replace(each, project="abcd"[at % 4]) for at, each in enumerate(training.invented_messages())]
    relabelled = [replace(each, label="none") if each.project == "a" else each for each in examples]
    model = training.Trainer(examples).train(frozenset("a"))
    assert training.Trainer(relabelled).train(frozenset("a")) == model
    assert training.Trainer(relabelled).train(frozenset("b")) != training.Trainer(examples).train(
        frozenset("b")
    )


def test_the_shipped_weights_are_in_the_form_that_training_writes(training):
    assert training.serialised(shipped_model()) == training.WEIGHTS.read_text("utf-8")
