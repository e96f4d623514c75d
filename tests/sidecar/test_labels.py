"""Which printed value a name reads, and at which step."""

import json

import pytest

from kubesweep_sidecar.protocol import Reading
from kubesweep_sidecar.reading.reader import read_steps
from tests.sidecar.public_logs import LOGS, SCORES
from tests.sidecar.test_collector import collect
from tests.sidecar.test_text import read

EPOCH = {"step": "epoch"}


def epochs(template, *, scores=(0.5, 0.3, 0.4)):
    """`n` is the epoch, `v` its score and `b` the best so far."""
    return "".join(template.format(n=n, v=v, b=min(scores[:n])) + "\n" for n, v in enumerate(scores, 1))


# Each gives 0.5, 0.3 and 0.4 at steps 1 to 3: the log, the objective, and whether a step is printed.
SHAPES = {
    "another term": (epochs("epoch {n} kl loss: 9, loss: {v}, reg loss: 8"), "loss", True),
    "another term under a split": (epochs("epoch {n} val loss: {v} val kl loss: 9"), "loss", True),
    "a logger's name is a split": (epochs("INFO train: epoch={n} loss: {v}, kl loss: 9"), "loss", True),
    "top-k": (epochs("epoch {n} top 5 error: 9, error: {v}, top-3 error: 8"), "error", True),
    "one of two top-k": (epochs("epoch {n} top-1 error: {v}\nepoch {n} top-5 error: 0.1"), "top-1 error", True),
    "classes": (epochs("epoch {n}\nerror: {v}\nclass 0 error: 9\nerror for class 1: 8"), "error", True),
    "a tagged copy": (epochs("epoch {n}\nloss: {v}\n[ema] loss: 9"), "loss", True),
    "a copy in brackets": (epochs("epoch {n} loss: {v} loss (ema): 9"), "loss", True),
    "words after the name": (epochs("Error of the model on 500 images after epoch {n}: {v}"), "Error", True),
    "another quantity": (epochs("epoch {n} loss: {v} loss scale: 8 loss std: 9"), "loss", True),
    "a minimum": (epochs("epoch {n} val loss: {v}\nLowest val loss: {b}\nminimum loss: {b}"), "loss", True),
    "the best first": (epochs("epoch {n} best loss: {b}, loss: {v}"), "loss", True),
    "the best epoch on every line": (epochs("epoch {n} | best epoch 1 | loss {v}"), "loss", True),
    "the best before the step": (epochs("loss={v} (best {b}) at epoch {n}"), "loss", True),
    "a marked report": ("epoch 1 loss=0.5\nepoch 2: new best! loss=0.3\nepoch 3 loss=0.4\n", "loss", True),
    "a saved report": ("epoch 1 loss=0.5\nepoch 2 saved, loss=0.3\nepoch 3 loss=0.4\n", "loss", True),
    "a notice before the report": (epochs("Saving model with loss: {v}\nepoch {n} loss={v}"), "loss", True),
    "a rounded notice": (epochs("epoch {n} loss={v}\nepoch {n}: saving, loss=0.9"), "loss", True),
    "a change": ("epoch 1 loss: 0.5\nepoch 2 loss: 0.5 -> 0.3\nepoch 3 loss: 0.3 → 0.4\n", "loss", True),
    "a change that repeats": (epochs("epoch {n} loss: {v}\nloss: 0.9 => {v}"), "loss", True),
    "a spread": (epochs("epoch {n} loss: {v} (0.02)"), "loss", True),
    "an average": (epochs("epoch {n} [0/9] loss 7.0 (7.0)\nepoch {n} [8/9] loss 2.0 ({v})"), "loss", True),
    "a count and its percentage": (epochs("epoch {n} error: 5/1000 ({v}%)"), "error", True),
    "a split that carries on": (epochs("epoch {n} Train acc: 1 loss: 9 | Val acc: 1 loss: {v}"), "Val loss", True),
    "a split after the value": (epochs("epoch {n} loss: 9 (train) loss: {v} (val)"), "val loss", True),
    "a split as a value": (
        epochs('{{"epoch": {n}, "loss": {v}, "split": "val"}}\n{{"epoch": {n}, "loss": 9, "split": "test"}}'),
        "val loss",
        True,
    ),
    "a split as a heading": (epochs("epoch {n}\nValidation:\n  loss: {v}\nTest:\n  loss: 9"), "Validation loss", True),
    "a nested object": (epochs('{{"epoch": {n}, "val": {{"loss": {v}}}, "test": {{"loss": 9}}}}'), "val loss", True),
    "an indented list": (
        json.dumps([{"loss": v, "epoch": n} for n, v in ((1, 0.5), (2, 0.3), (3, 0.4))], indent=2),
        "loss",
        True,
    ),
    "a space": (epochs("epoch {n} loss {v} time 3 s"), "loss", True),
    "a separator beats a space": (epochs("batch 7 loss 9\nepoch {n} loss: {v}"), "loss", True),
    "sentences": (
        "Will print the loss 3 times\nStops if the loss 0.01 is reached\n" + epochs("epoch {n} loss {v}"),
        "loss",
        True,
    ),
    "a name with brackets": (epochs("epoch {n} mAP50(M): 9 mAP50(B): {v}"), "mAP50(B)", True),
    "ranks": (epochs("epoch {n} loss={v}\nepoch {n} loss={v}"), "loss", True),
    "ranks that differ": (epochs("[rank1] epoch {n} loss=9\n[rank0] epoch {n} loss={v}"), "loss", True),
    "one fold": ("Fold 3\n" + epochs("epoch {n} loss={v}"), "loss", True),
    "a duration": (epochs("epoch {n}\ntime for epoch: 35\nms per epoch 36\nloss={v}"), "loss", True),
    "a closing step": (epochs("loss={v}\nepoch {n} done"), "loss", True),
    "a bare step after each report": (epochs("loss={v}\nepoch {n}"), "loss", True),
    "a closing line": (epochs("epoch {n} loss={v}") + "Best model: epoch 2 with loss 0.3\n", "loss", True),
    "a closing line with no telling word": (epochs("epoch {n} loss={v}") + "Done: epoch 2, loss=0.3\n", "loss", True),
    "the best model again": (epochs("epoch {n}\nloss={v}") + "Loading best.pt\nloss=0.3\n", "loss", True),
    "a table": ("epoch  lr  loss\n" + epochs("{n}  0.1  {v}\nsaved 2 files"), "loss", True),
    "a table with single spaces": ("epoch lr loss\n" + epochs("{n} 0.1 {v}"), "loss", True),
    "a table with commas": ("epoch,lr,loss\n" + epochs("{n},0.1,{v}"), "loss", True),
    "a table behind a logger": (
        "08:00:01 INFO epoch  val loss\n" + epochs("08:00:0{n} INFO {n}      {v}"),
        "val loss",
        True,
    ),
    "a ruled table": ("| epoch | note | loss |\n|---|---|---|\n" + epochs("|     {n} |      | {v}  |"), "loss", True),
    "a table with a row for each split": (
        "epoch  split  loss\n" + epochs("{n}      train  9\n{n}      val    {v}"),
        "val loss",
        True,
    ),
    "a table with a column for each split": (epochs("epoch {n}\n      train  val\nloss  9.0    {v}"), "val loss", True),
    "a table of two columns": (epochs("│ val_loss │ {v} │"), "val_loss", False),
    "settings on the line": ("pool=max loss=0.5\npool=mean loss=0.3\nact=gelu loss=0.4\n", "loss", False),
    "settings before the run": ("Namespace(loss=1)\n" + epochs("epoch {n} loss {v}"), "loss", True),
    "abbreviations": (epochs("epoch {n} loss: {v}, aux. loss: 9\nmin. loss: 8\nMax: loss 7"), "loss", True),
    "other tags": (epochs("epoch {n} loss: {v} 3D loss: 7\n[aux] loss: 9\n  cat: loss: 8"), "loss", True),
    "minutes": (epochs("epoch {n} took 3 min loss: {v}"), "loss", True),
    "words after a report": (epochs("epoch {n} loss {v} new low"), "loss", True),
    "amounts": (epochs("epoch {n}\nsamples in epoch: 500\ntime this epoch 35.2\nloss={v}"), "loss", True),
    "a table with tabs": ("epoch\tlr\tloss\n" + epochs("{n}\tNo log\t{v}"), "loss", True),
    "a rank that lags": ("epoch 1 loss=0.5\nepoch 2 loss=0.3\n" * 2 + "epoch 3 loss=0.4\n", "loss", False),
    "a split and a copy": (epochs("epoch {n}\nTest: [9/9] loss: {v}\nTest (EMA): [9/9] loss: 9"), "loss", True),
    "a notice after the value": (epochs("loss={v}\nloss={v} is the best so far, saving"), "loss", False),
    "no improvement": ("loss=0.5\nloss=0.3\nno improvement, loss=0.4\n", "loss", False),
    "ranks in front": (epochs("rank 0: epoch {n} loss={v}\nrank 1: epoch {n} loss=9"), "loss", True),
    "workers": (epochs("epoch {n} worker-0 loss={v}\nepoch {n} worker-1 loss={v}"), "loss", True),
    "a process number": (epochs("[77] loss: {v}"), "loss", False),
}


@pytest.mark.parametrize(("log", "objective", "has_step"), SHAPES.values(), ids=SHAPES)
def test_shape(log, objective, has_step):
    for settings in ({}, EPOCH) if has_step else ({},):
        assert read(log, objective, **settings) == ({1: 0.5, 2: 0.3, 3: 0.4}, set()), settings


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_public_training_code(log):
    assert read(log.text, log.metric, **log.settings) == (dict(zip(log.steps, SCORES, strict=True)), set())


AMBIGUOUS = {
    "tags": "[train] loss: 1\n[valid] loss: 2\n",
    "cells": "train | epoch 1 | loss 1\nvalid | epoch 1 | loss 2\n",
    "a cell that starts with a split": "valid | loss 1\ntrain_inner | loss=2\n",
    "terms": "kl loss: 1, reconstruction loss: 2\n",
    "one label twice": "G: loss=1 D: loss=2\n",
    "columns with no headings": "loss | 1 | 2\n",
    "indented objects": json.dumps({"a": {"x": 0, "loss": 1}, "b": {"loss": 2}}, indent=4),
    "rows": "        gain  loss\ncat     0.1   0.2\ndog     0.3   0.4\n",
}


@pytest.mark.parametrize("log", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_labels_that_fit_equally_give_no_value(log):
    assert read(log) == ({}, {"AmbiguousName"})


@pytest.mark.parametrize("log", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_a_label_that_a_warning_offers_can_be_read(log):
    warning = read_steps(Reading(objective="loss"), [log.encode()])[1]["AmbiguousName"]
    offered = warning.partition(" fits ")[2].split("'")[1::2]
    assert offered or "several values on one line" in warning
    assert all(read(log, label)[0] for label in offered)


@pytest.mark.parametrize(
    "label", ["best loss", "min loss", "Std loss", "best, loss", "target loss", "best-so-far loss"]
)
def test_a_best_or_a_deviation_is_read_only_by_its_full_name(label):
    assert read(f"{label}: 0.1\n") == ({}, set())
    assert read(f"{label}: 0.1\n", label.replace(",", "")) == ({1: 0.1}, set())


@pytest.mark.parametrize(("text", "step"), [("1,000/2,000", 1000), ("12_500", 12500), ("1.2k", 1200), ("3M", 3e6)])
def test_a_step_with_a_separator_or_a_suffix(text, step):
    assert read(f"step 5 loss=2\nstep {text} loss=1\n", step="step") == ({5: 2, step: 1}, set())


FOLDS = {
    "on the line": ("fold 1 loss: 0.1\nfold 2 loss: 0.5\n", 0.3),
    "as headings": ("Fold 1/2\nloss: 0.1\nFold 2/2\nloss: 0.5\n", 0.3),
    "after the name": ("loss for fold 1: 0.1\nloss for fold 2: 0.5\n", 0.3),
    "a mean in each": ("FOLD 1\nMean loss: 0.1\nFOLD 2\nMean loss: 0.5\nFOLD 3\nMean loss: 0.6\n", 0.4),
    "seeds": ("seed 7 loss: 0.1\nseed 8 loss: 0.5\n", 0.3),
    "with their own mean": ("fold 1 loss: 0.1\nfold 2 loss: 0.5\nMean loss: 0.31\nStd loss: 0.2\n", 0.31),
    "headings with their own mean": ("Fold 1\nloss: 0.1\nFold 2\nloss: 0.5\nAverage loss: 0.31\n", 0.31),
    "with a bare total": ("fold 1 loss: 0.1\nfold 2 loss: 0.5\nloss: 0.31\n", 0.31),
}


@pytest.mark.parametrize(("log", "score"), FOLDS.values(), ids=FOLDS)
def test_folds_give_one_score(log, score):
    assert read(log) == ({1: score}, set())


ROUNDS = {
    "LightGBM": ("[10]\tvalid_0's l2: 2\n[20] valid_0's l2: 1\n", 0, [10, 20]),
    "from 0": ("[0]\teval's l2: 2\n[9]\teval's l2: 1\n", 0, [1, 10]),
    "CatBoost": ("0:\tl2: 2\tbest: 2 (0)\n9:\tl2: 1\tbest: 1 (9)\n", 0, [1, 10]),
    "resumed": ("[30]\tl2: 2\n[40]\tl2: 1\n", 20, [30, 40]),
    "resumed, and counting from the start": ("[0]\tl2: 2\n[9]\tl2: 1\n", 20, [21, 30]),
}


@pytest.mark.parametrize(("log", "resumed_at", "steps"), ROUNDS.values(), ids=ROUNDS)
def test_a_boosting_round_is_the_step(log, resumed_at, steps):
    progress = collect(log, "l2", restored=resumed_at > 0, counted_steps=resumed_at)
    assert (dict(progress.curve), progress.warnings) == (dict(zip(steps, (2, 1), strict=True)), {})


def test_folds_can_be_steps():
    assert read("fold 1 loss: 0.1\nfold 2 loss: 0.5\n", step="fold") == ({1: 0.1, 2: 0.5}, set())


def test_folds_with_epochs_give_the_mean_of_their_last_values():
    log = "".join(f"Fold {k}\nepoch 1 loss=9\nepoch 2 loss={k}\n" for k in (1, 2))
    assert read(log, **EPOCH) == ({1: 9, 2: 1.5}, {"SeveralFolds"})


def test_a_second_run_from_the_first_step_draws_a_warning():
    assert read(epochs("epoch {n} loss={v}") + "epoch 1 loss=0.7\n", **EPOCH) == ({1: 0.7}, {"StepGoesBack"})


def test_a_last_report_with_no_closing_step_draws_a_warning():
    assert read(epochs("loss={v}\nfinished epoch {n}") + "loss=0.9\n", **EPOCH)[1] == {"StepOrder"}


def test_a_table_without_scores_does_not_shift_the_steps():
    table = "------\n{}| time/ |  |\n|  steps | {} |\n------\n"
    log = table.format("", 10) + table.format("|  loss | 2 |\n", 20) + table.format("|  loss | 1 |\n", 30)
    assert read(log, step="steps") == ({20: 2, 30: 1}, set())


def test_the_holdout_label_does_not_make_the_objective_ambiguous():
    log = "val loss: 0.5 test loss: 0.7\n"
    assert read_steps(Reading(objective="loss", holdout="test loss"), [log.encode()]) == (
        [(1, {"loss": 0.5, "test loss": 0.7})],
        {},
    )
