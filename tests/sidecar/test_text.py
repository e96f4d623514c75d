"""What is read from a log, as tables."""

import math

import pytest

from kubesweep_sidecar.protocol import Reading
from kubesweep_sidecar.reading.reader import read_steps


def read(log, objective="loss", **settings):
    """The objective by step, and the kinds of warning. They must not depend on how the log is cut up."""
    reading, data = Reading(objective=objective, **settings), log.encode()
    steps, warnings = read_steps(reading, [data])
    size = max(1, len(data) // 500)
    in_pieces, _ = read_steps(reading, [data[start : start + size] for start in range(0, len(data), size)])
    assert repr(in_pieces) == repr(steps)
    return {step: values[objective] for step, values in steps if objective in values}, set(warnings) - {"NoObjective"}


NUMBERS = {
    "loss=0.3": 0.3,
    "loss = .25": 0.25,
    "loss:5.e-3": 0.005,
    "loss=-7.5E-05": -7.5e-05,
    "loss=0": 0,
    "loss=-inf": -math.inf,
    '{"loss": Infinity}': math.inf,
    "Final loss: 93.5%.": 93.5,
    "loss=1,acc=2": 1,
    "loss=tensor(0.4, device='cuda:0', grad_fn=<MeanBackward0>)": 0.4,
    "loss=tensor([2.])": 2,
    "loss=tensor(inf)": math.inf,
    "loss: Array(0.5, dtype=float32)": 0.5,
    "loss: tf.Tensor(0.5, shape=(), dtype=float32)": 0.5,
    "{'loss': <tf.Tensor: shape=(), dtype=float32, numpy=0.5>}": 0.5,
    "{'loss': np.float64(0.3)}": 0.3,
    '{"loss":"0.9"}': 0.9,
    '{"message": "{\\"loss\\": 0.7}"}': 0.7,
    '{"loss": 0.2, "previous": {"loss": 0.9}}': 0.2,
    "INFO:root:loss=0.1": 0.1,
    "val/loss=9 val_loss=8 eval.loss=7 val-loss=6 loss_scale=5 loss@5=4 éloss=3 loss=0.2": 0.2,
    "loss: 0.2 (best loss: 0.1), val loss: 0.9": 0.2,
    "Test loss: 0.6": 0.6,
    "acc: 93% | loss: 0.3": 0.3,
    "\x1b[32mloss\x1b[0m=\x1b[1m0.25\x1b[0m\r": 0.25,
    "\ufeffloss=0.5": 0.5,
}


@pytest.mark.parametrize(("line", "expected"), NUMBERS.items())
def test_a_number_is_read(line, expected):
    assert read(f"{line}\n{line}\n") == ({1: expected, 2: expected}, set())


@pytest.mark.parametrize("number", ["1,234.5", "0,93", "1.2k", "12ms", "1.2.3", "1e", "10:30", "93/100", "1_000"])
def test_part_of_a_number_is_never_read(number):
    assert read(f"loss={number}\nloss=0.5\n") == ({1: 0.5}, {"UnreadableNumber"})


@pytest.mark.parametrize(
    "log",
    ["loss: information\n", '{"loss": null}\n', "loss=[0.3, 0.4]\n", "--loss=0.3\n", "loss\n=1\n", '{"loss": 0.1'],
)
def test_nothing_is_read(log):
    assert read(log) == ({}, set())


def bar(epoch, percent, value=None):
    postfix = "" if value is None else f", loss={value}"
    return f"\rEpoch {epoch}: {percent:3}%|##  | {percent}/100 [00:01<00:01, 9it/s{postfix}]"


def lone_bar(percent, postfix):
    return f"\r{percent:3}%|##  | {percent}/100 [00:01<00:01, 9it/s, {postfix}]"


EPOCH, epoch = {"step": "Epoch"}, {"step": "epoch"}
CURVES = {
    "the step on an earlier line": ("Epoch 1/2\nloss: 6\nEpoch 2/2\nsaving\nloss: 4\n", EPOCH, {1: 6, 2: 4}),
    "the step after the value": ("{'loss': 9, 'epoch': 0.5}\n{'loss': 8, 'epoch': '2'}", epoch, {0.5: 9, 2: 8}),
    "the step in brackets": ("Epoch [3/9] loss: 1\nEpoch: [4][10/50] loss: 2\n", EPOCH, {3: 1, 4: 2}),
    "a longer name is not the step": ("epoch=1 epochs=9 max_epoch=9 loss=1\n", epoch, {1: 1}),
    "counting from 0": ("epoch=0 loss=5\nepoch=1 loss=4\n", epoch | {"first_step": 0}, {1: 5, 2: 4}),
    "a repeated step replaces": ("epoch=1 loss=5\nepoch=1 loss=4\n", epoch, {1: 4}),
    "a step back drops what follows": ("epoch=8 loss=3\nepoch=9 loss=2\nepoch=7 loss=1\n", epoch, {7: 1}),
    "a check before the first step": ("loss=9\nepoch=5 loss=3\n", epoch, {5: 3}),
    "a summary": ("epoch 1 loss=3\nepoch 2 loss=4\nBest epoch 1: loss=3\n", epoch, {1: 3, 2: 4}),
    "a closing line": ("epoch=1 loss=3\nepoch=2 loss=4\nBest model at epoch 1, loss=3\n", epoch, {1: 3, 2: 4}),
    "a recap": ("[1]\tloss: 3\n[2]\tloss: 4\nEarly stopping, best iteration is:\n[1]\tloss: 3\n", {}, {1: 3, 2: 4}),
    "the bare name outranks another": ("train loss: 9\nloss: 3\ntrain loss: 8\nloss: 2\n", {}, {1: 3, 2: 2}),
    "best is no rival": ("best loss: inf\nval loss: 3\nbest loss: 3\nval loss: 4\n", {}, {1: 3, 2: 4}),
    "a bar's last value": (bar(1, 50, 9) + bar(1, 100, 7) + "\n", EPOCH, {1: 7}),
    "a stale value": (bar(1, 100, 7) + bar(2, 0, 7) + bar(2, 50, 7), EPOCH, {1: 7}),
    "a stale value to the end": (bar(1, 100, 7) + bar(2, 0, 7) + bar(2, 100, 7) + "\n", EPOCH, {1: 7}),
    "a stale value, then a new one": (bar(1, 100, 7) + bar(2, 0, 7) + "\n" + bar(2, 100, 5), EPOCH, {1: 7, 2: 5}),
    "a stale value that was printed": ("Epoch 1 loss=7\n" + bar(2, 0, 7) + bar(2, 50, 7), EPOCH, {1: 7}),
    "a stale value in a home-made bar": ("\rEpoch 1 9/9 loss=7\rEpoch 2 1/9 loss=7\rEpoch 2 ", EPOCH, {1: 7}),
    "a plateau in fresh bars": ("".join(bar(n, 0) + bar(n, 100, 7) + "\n" for n in (1, 2)), EPOCH, {1: 7, 2: 7}),
    "counted bars": (bar(1, 50, 9) + bar(1, 100, 7) + "\n" + bar(1, 100, 7) + bar(2, 100, 5), {}, {1: 7, 2: 5}),
    "bars that are wiped": ("".join(lone_bar(p, f"loss={p + n}") for n in (1, 2) for p in (5, 90)), {}, {1: 91, 2: 92}),
    "one bar for all epochs": ("".join(lone_bar(n, f"epoch={n}, loss=7") for n in (1, 2)), epoch, {1: 7, 2: 7}),
    "prints that land on a bar": ("".join(lone_bar(n, "x=1") + f"loss={n}\n" for n in (1, 2)), {}, {1: 1, 2: 2}),
    "a pattern's one group": ("Val Loss 0.7\nloss=9\n", {"patterns": (r"Val Loss (\S+)",)}, {1: 0.7}),
    "a pattern's inner group": ("L 0.7\n", {"patterns": (r"^L (\d+(\.\d+)?)$",)}, {1: 0.7}),
    "a pattern's named groups": ("3,0.5\n", {"patterns": (r"(?P<step>\d+),(?P<loss>.+)",)}, {3: 0.5}),
    "a pattern for the step": ("[0]\tloss:5\n", {"patterns": (r"^\[(?P<step>\d+)",), "first_step": 0}, {1: 5}),
    "a pattern, and a printed step": ("epoch 4\nL 1\n", epoch | {"patterns": (r"L (?P<value>\d)",)}, {4: 1}),
    "Katib's name and value": ("<acc is 1> <loss is 2>\n", {"patterns": (r"<(\w+) is (\d+(\.\d+)?)>",)}, {1: 2}),
    "groups called name and value": ("2 loss 3 acc\n", {"patterns": (r"(?P<value>\d) (?P<name>\w+)",)}, {1: 2}),
    "a pattern that takes too little": ("L -11.5e-05\n", {"patterns": (r"L.*(\d\.\d+)",)}, {1: -11.5e-05}),
    "a hyphen is no minus": ("L-1.5\n", {"patterns": (r"L-(.+)",)}, {1: 1.5}),
}


@pytest.mark.parametrize(("log", "settings", "expected"), CURVES.values(), ids=CURVES)
def test_curve(log, settings, expected):
    assert read(log, **settings) == (expected, set())


WARNINGS = {
    "StartsAtZero": ("epoch=0 loss=5\n", epoch, {0: 5}),
    "StepNotFound": ("Epoch 7 loss=5\n", epoch, {1: 5}),
    "StepGoesBack": ("epoch=1 loss=5\nepoch=2 loss=4\n" * 3, epoch, {1: 5, 2: 4}),
    "AmbiguousName": ("train loss: 1\nval loss: 2\ntrain loss: 1\n", {}, {}),
    "AmbiguousPattern": ("1 0.5\n", {"patterns": (r"(\d) (\S+)",)}, {}),
    "UnreadableNumber": ("L 1,234\n", {"patterns": (r"L (\d+)",)}, {}),
    "LongLine": (f"loss=1\nloss=2 {'x' * 200_000} loss=3\nloss=4\n", {}, {1: 1, 2: 4}),
}


@pytest.mark.parametrize("kind", WARNINGS)
def test_warning(kind):
    log, settings, expected = WARNINGS[kind]
    assert read(log, **settings) == (expected, {kind})


def test_a_group_named_for_something_else_is_not_the_objective():
    assert read("A 1\nloss=2\n", patterns=(r"A (?P<acc>\d)",)) == ({1: 2}, {"AmbiguousPattern"})


def test_a_group_stands_for_a_name_with_a_slash():
    assert read("A 1\n", "val/acc", patterns=(r"A (?P<val_acc>\d)",)) == ({1: 1}, set())


@pytest.mark.parametrize("log", ["acc=1\nloss=5\nacc=2\nloss=4\n", "loss=5\nacc=1\nloss=4\nacc=2\n"])
def test_metrics_on_lines_of_their_own_join_their_step(log):
    steps, _ = read_steps(Reading(objective="loss", extra=("acc",)), [log.encode()])
    assert steps == [(1, {"loss": 5, "acc": 1}), (2, {"loss": 4, "acc": 2})]


def test_a_pattern_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr("kubesweep_sidecar.reading.patterns.MAX_PATTERN_SECONDS", 0.02)
    reading = Reading(objective="loss", patterns=(r"^(a+)+$", r"L (\d)"))
    steps, warnings = read_steps(reading, [b"a" * 60 + b"!\nL 1\n"] * 5000)
    assert (len(steps), list(warnings)) == (5000, ["SlowPattern"])


def test_utf_16_is_named_as_the_cause():
    assert "NotUtf8" in read_steps(Reading(objective="loss"), ["loss=1\n".encode("utf-16")])[1]
