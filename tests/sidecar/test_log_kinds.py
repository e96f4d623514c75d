"""Logs in which a reader could take a wrong value and not notice."""

import pytest

from tests.sidecar.test_text import read

SCORES = (0.61, 0.48, 0.53, 0.57)
CURVE = dict(enumerate(SCORES, 1))
PLATEAU = (0.5, 0.5, 0.5, 0.6)


def log(*templates, before="", after="", scores=SCORES):
    """The templates share the epochs evenly. `n` is the epoch, `v` its score, `p` the last one and `b` the best."""
    epochs = (
        templates[(n - 1) * len(templates) // 4].format(n=n, s=500 * n, v=v, p=(0.9, *scores)[n - 1], b=min(scores[:n]))
        for n, v in enumerate(scores, 1)
    )
    return before + "\n".join(epochs) + "\n" + after, dict(enumerate(scores, 1))


# The objective, the step, and the log with its curve.
RIGHT = {
    "a class before a colon": ("acc", "epoch", log("epoch {n}\nacc: {v}\ncat: acc: 0.1\ndog: acc: 0.2")),
    "classes set off in other ways": (
        "IoU",
        "Epoch",
        log("Epoch {n}\nIoU: {v}\nroad - IoU: 0.9\nsky | IoU: 0.8\nclass 3: IoU: 0.1\nIoU[car]: 0.3"),
    ),
    "a numbered stage": ("accuracy", "epoch", log("epoch {n}\naccuracy: {v}\nstage 2 accuracy: 0.1")),
    "any numbered word": ("acc", "epoch", log("epoch {n}\nacc: {v}\nexpert 3 acc: 0.1\ncamera 2 acc: 0.2")),
    "a count that gains a comma": ("loss", None, log("samples {s:,} loss: {v}")),
    "a host's name is no tag": ("loss", None, log("host-a{n}: loss: {v}")),
    "a remark in a cell": (
        "loss",
        None,
        log(
            "Epoch {n} | loss {v}",
            "Epoch {n} | lr reduced | loss {v}",
            "Epoch {n} | loss {v}",
            "Epoch {n} | lr reduced | loss {v}",
        ),
    ),
    "a remark on the epoch": (
        "loss",
        "Epoch",
        log("Epoch {n} (warmup): loss={v}", "Epoch {n}: loss={v}", "Epoch {n}: loss={v}", "Epoch {n}: loss={v}"),
    ),
    "a tag in the name": ("de acc", "epoch", log("epoch {n}\nde: acc: {v}\nen: acc: 0.2")),
    "sections": ("val loss", "epoch", log("epoch {n}\n--- train ---\nloss: 0.1\n--- val ---\nloss: {v}")),
    "one section": ("loss", None, log("Training:\nloss={v}")),
    "a section for another metric": ("loss", None, log("loss={v}\nValidation:\nacc=0.3")),
    "a section that is never repeated": ("loss", None, log("loss={v}\nsaved", before="Training...\n")),
    "patience": (
        "val_loss",
        None,
        log("Epoch {n} val_loss={v}", "Epoch {n} val_loss={v}\npatience {n}/5, val_loss={v}"),
    ),
    "patience with no epochs": ("val_loss", None, log("val_loss={v}", "val_loss={v}\npatience {n}/5, val_loss={v}")),
    "patience with the best score": (
        "val_loss",
        "Epoch",
        log("Epoch {n} val_loss={v}", "Epoch {n} val_loss={v}\npatience {n}/5, val_loss={b}"),
    ),
    "a rounded remark": (
        "val_loss",
        None,
        log("epoch {n}: val_loss={v}\nwait {n}/10 val_loss={v:.2f}", scores=(0.6111, 0.4822, 0.5333, 0.5744)),
    ),
    "a remark after the value": (
        "dice",
        None,
        log("Epoch {n}/4 dice={v}\ndice={v} is a new high, keeping these weights", "Epoch {n}/4 dice={v}"),
    ),
    "a remark with the epoch": (
        "dice",
        None,
        log("Epoch {n}/4 dice={v}\nSave model at epoch {n}, dice: {v}", "Epoch {n}/4 dice={v}"),
    ),
    "a plateau with remarks": (
        "acc",
        None,
        log(
            "Epoch {n} acc={v}",
            "Epoch {n} acc={v} (saved)",
            "Epoch {n} acc={v}",
            "Epoch {n} acc={v} (saved)",
            scores=PLATEAU,
        ),
    ),
    "best_epoch": ("val_loss", "epoch", log("epoch {n} val_loss: {v}", after="best_epoch=2 val_loss=0.48\n")),
    "a closing remark with another value": (
        "val_loss",
        None,
        log("epoch {n} val_loss: {v}", after="Kept the model of epoch 2 with val_loss = 0.5\n"),
    ),
    "a long arrow": ("loss", "Epoch", log("Epoch {n} loss: {v}\nloss: {p} ==> {v}", "Epoch {n} loss: {v}")),
    "old to new": ("loss", None, log("Epoch {n} loss: {v}\nloss: {p} to {v} (better)", "Epoch {n} loss: {v}")),
    "ranks with a fraction": ("acc", None, log("[{n}/4] acc={v}\n[{n}/4] acc={v}")),
    "ranks with e 1": ("f1", None, log("[e {n}] f1={v}\n[e {n}] f1={v}")),
    "a best later on the line": ("acc", "epoch", log("epoch {n} acc: {v}, running best: acc: {b}")),
    "an earlier model again": ("loss", "epoch", log("epoch {n} loss={v}", after="Reverting to epoch 2\nloss=0.48\n")),
    "ranks with E1": ("acc", None, log("[cuda:0] E{n} acc={v}\n[cuda:1] E{n} acc={v}")),
    "a plateau with a batch size": ("acc", None, log("lr=0.1 batch=32 acc={v}", scores=PLATEAU)),
    "a plateau with a last batch": ("loss", None, log("[{n}/4] train done\n[20/20] loss={v}", scores=PLATEAU)),
    "a summary after a batch": ("loss", "epoch", log("epoch {n} batch 10 loss=9\nepoch {n} done, loss={v}")),
    "a named average": ("loss", "epoch", log("epoch {n} batch 9/9 loss: 1.9 (avg {v})")),
    "a batch with no brackets": ("acc", None, log("Val 10/20 acc 0.75 (0.70)\nVal 20/20 acc 0.25 ({v})")),
    "a spread after an epoch in brackets": ("acc", "Epoch", log("Epoch [{n}/4] acc: {v} (0.02)")),
    "a setting before closing steps": (
        "loss",
        "epoch",
        log("loss={v}\nfinished epoch {n}", before="Training for epoch 10\n"),
    ),
    "a setting before bare steps": ("loss", "epoch", log("loss={v}\nepoch {n}", before="Training for epoch 10\n")),
    "a step in a sentence": ("loss", "epoch", log("Training for epoch {n}\nloss={v}")),
    "a start at 0 before closing steps": (
        "acc",
        "epoch",
        log("acc: {v}\n[epoch {n} complete]", before="starting at epoch 0\n"),
    ),
    "steps before and after": ("loss", "epoch", log("Starting epoch {n}\nloss={v}\nepoch {n} done")),
    "a check before the first step": ("loss", "epoch", log("epoch {n}\nloss={v}", before="loss=9\n")),
    "a rate": ("loss", "epoch", log("epoch {n}\nsec / epoch 12\nloss: {v}")),
    "a later epoch": ("loss", "epoch", log("epoch {n}\nlr will drop at epoch 30\nloss: {v}")),
    "the length of an epoch": ("loss", "epoch", log("epoch {n}\n1 epoch = 391 steps\nloss: {v}")),
    "a batch after the epoch": ("loss", "Epoch", log("Epoch {n} 100 loss={v}")),
    "a time after the step": ("loss", "step", log("step {n} 120 ms loss={v}")),
    "a fraction after the step": ("loss", "step", log("step {n} 100/100 loss={v}")),
    "two counters": ("loss", "epoch", log("epoch: {n} steps: 391 loss={v}")),
    "a table behind time stamps": (
        "loss",
        "epoch",
        log("2027-01-01 10:00:0{n} {n} {v} 0.3", before="2027-01-01 10:00:00 epoch loss acc\n"),
    ),
    "a table with semicolons": ("loss", "epoch", log("{n};{v};0.3", before="epoch;loss;acc\n")),
    "a ragged ruled table with empty cells": (
        "val_loss",
        "epoch",
        log(
            "| {n} | \x1b[1m{v}\x1b[0m | * | 0.3 |",
            "| {n} | {v} |  | 0.3 |",
            before="+--+--+\n| epoch | val_loss | best | acc |\n+==+==+\n",
        ),
    ),
    "a message as wide as the table": (
        "loss",
        "epoch",
        log("{n} 0.1 {v}\nsaving model weights", before="epoch lr loss\n"),
    ),
    "the same with no counter": ("loss", None, log("{v}  0.3\nsaving model", before="loss  acc\n")),
    "whole numbers among decimals": (
        "acc",
        "epoch",
        log("{n} {v} 0.3", before="epoch acc loss\n", scores=(0, 0.5, 1, 1)),
    ),
}


@pytest.mark.parametrize(("objective", "step", "case"), RIGHT.values(), ids=RIGHT)
def test_read_without_a_warning(objective, step, case):
    assert read(case[0], objective, step=step) == (case[1], set())


STEPS = {
    "1 000": 1e3,
    "1 500/2 000": 1500,
    "2 000 000 |": 2e6,
    "1.5 M": 1.5e6,
    "12 k": 12e3,
    "1.5m": 1.5e6,
    "2Ki": 2048,
}


@pytest.mark.parametrize(("text", "step"), STEPS.items())
def test_a_large_step(text, step):
    assert read(f"step 5 loss=2\nstep {text} loss=1\n", step="step") == ({5: 2, step: 1}, set())


def test_a_large_step_in_a_table():
    assert read("step  loss\n500   2\n1.5k  1\n", step="step") == ({500: 2, 1500: 1}, set())


@pytest.mark.parametrize("text", ["1,5k", "1.000.000", "1.5mil"])
def test_a_report_at_an_unreadable_step_is_not_given_the_step_before(text):
    assert read(f"step 5 loss=2\nstep {text} loss=1\n", step="step") == ({5: 2}, {"UnreadableStep"})


@pytest.mark.parametrize("text", ["1 200.5", "1.2 k"])
def test_a_value_that_goes_on_after_a_space_is_skipped(text):
    assert read(f"loss: {text}\n") == ({}, {"UnreadableNumber"})


@pytest.mark.parametrize("step", [None, "epoch"])
@pytest.mark.parametrize(
    "other",
    [
        "class precision recall\n0 0.9 0.8\n1 0.7 0.6\n",
        "Confusion:\n50 2 1\n3 45 2\n",
        "12 7 31\n",
        "0.9 0.8 0.7\n",
        "total 0.4 2.2\n",
    ],
)
def test_other_rows_of_the_same_width_are_not_read(other, step):
    curve, warnings = read(log("{n} 0.1 {v}", before="epoch lr loss\n", after=other)[0], step=step)
    assert curve == CURVE
    assert warnings <= {"StrayRow"}


DOUBTFUL = {
    "another table that continues the count": (
        log("{n} 0.1 {v}", before="epoch lr loss\n", after="k precision recall\n5 0.9 0.8\n10 0.7 0.6\n"),
        "StrayRow",
    ),
    "two wordings in each step": (log("epoch {n} loss={v}\nepoch {n} on the noisy copy, loss=9"), "SeveralValues"),
    "reports before the first step and after the last": (log("loss={v}\nepoch {n}", after="loss=0.57\n"), "StepOrder"),
    "sections": (log("epoch {n}\n-- val --\nloss: {v}\n-- test --\nloss: 9"), "AmbiguousName"),
}


@pytest.mark.parametrize(("case", "warning"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_doubtful_log_draws_a_warning(case, warning):
    assert read(case[0], step="epoch")[1] == {warning}


@pytest.mark.parametrize(
    "template", ["Fold-{n} loss: {v}", "KFold {n} loss={v}", "seed={n} loss={v}", "Repeat {n} loss {v}", "{n}     {v}"]
)
def test_folds_give_their_mean(template):
    assert read(log(template, before="fold  loss\n")[0]) == ({1: 0.5475}, set())
