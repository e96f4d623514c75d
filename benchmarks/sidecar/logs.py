"""Logs of several shapes, each with the `Reading` that a user would set for it."""

import json
import random
from string import ascii_lowercase

from kubesweep_sidecar.protocol import Reading


def _prose(step: int, value: float) -> str:
    return f"2026-03-01 10:00:01,123 INFO loader: read shard {step} of the training set in {value:.3f} s, 4096 rows\n"


def _batch(step: int, value: float) -> str:
    return f"2026-03-01 10:00:01,123 INFO train: step={step} loss={value:.5f} lr=0.0003 grad_norm=1.25\n"


def _json(step: int, value: float) -> str:
    return json.dumps({"step": step, "loss": value, "learning_rate": 3e-4, "grad_norm": 1.25, "tokens": 4096}) + "\n"


def _unrounded(step: int, value: float) -> str:
    others = {f"rewards/part_{letter}/mean": value * 7**index % 20 for index, letter in enumerate(ascii_lowercase[:20])}
    return f"{ {'loss': value, **others, 'step': step} }\n"


def _bar(step: int, value: float) -> str:
    postfix = f"98.2it/s, loss={value:.3f}, val_loss={1 / (1 + step // 1000):.4f}"
    return f"\rEpoch {step // 1000}: {step % 1000 // 10:3}%|█████     | {step % 1000}/1000 [00:05, {postfix}]"


def _bare(step: int, value: float) -> str:
    return f"loss={value:.5f}\n"


_VALIDATION = "step={} val_loss={:.5f}\n"
# The usual line, the line that comes after each thousand of those, and what is read.
SHAPES = {
    "prose, a report every 1,000 lines": (_prose, _VALIDATION, Reading(objective="val_loss", step="step")),
    "prose, the objective never printed": (_prose, "", Reading(objective="val_loss")),
    "prose, read by a pattern": (_prose, _VALIDATION, Reading(objective="score", patterns=(r"val_loss=(\S+)",))),
    "prose, between the rows of a table": (_prose, "{:<8}{:.5f}\n", Reading(objective="val_loss", step="step")),
    "an extra metric on every line": (_batch, _VALIDATION, Reading(objective="val_loss", step="step", extra=("loss",))),
    "a redrawn bar with the objective": (_bar, "", Reading(objective="val_loss", step="Epoch", first_step=0)),
    "the objective on every line": (_batch, "", Reading(objective="loss", step="step")),
    "the same in JSON": (_json, "", Reading(objective="loss", step="step")),
    "the same among 20 unrounded values": (_unrounded, "", Reading(objective="loss", step="step")),
    "nothing but the objective, 13 bytes a line": (_bare, "", Reading(objective="loss")),
    "a pattern that matches every line": (_batch, "", Reading(objective="score", patterns=(r"loss=(\S+)",))),
}


def make_log(shape: str, size: int) -> tuple[bytes, Reading]:
    usual, rare, reading = SHAPES[shape]
    generator, log, step = random.Random(0), bytearray(), 0
    if "table" in shape:
        log += b"step    val_loss\n0       1.00000\n"
    while len(log) < size:
        step += 1
        log += (usual(step, generator.random()) + ("" if step % 1000 else rare.format(step, 1 / step))).encode()
    return bytes(log), reading
