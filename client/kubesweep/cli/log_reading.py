"""Passes a saved log through the reader that a trial's output goes through."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from kubesweep.errors import InputError
from kubesweep.inputs import open_input
from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.values import canonical
from kubesweep_operator.specs.assignments import reading_of
from kubesweep_sidecar.reading.reader import read_steps

_CHUNK_BYTES = 2**16


def steps_in(log: Path, spec: ExperimentSpec) -> tuple[Iterator[str], list[str]]:
    """A JSON line for each step, with null for NaN and the infinities, and the warnings."""
    reading = reading_of(spec)
    if reading.tensorboard:
        if not log.is_dir():
            raise InputError(f"{log} is not a folder; metrics.tensorboard is set, so give the event files' folder")
        reading = replace(reading, tensorboard=str(log))
    steps, warnings = read_steps(reading, _chunks(log))
    return (_line(step, metrics) for step, metrics in steps), list(warnings.values())


def _chunks(log: Path) -> Iterator[bytes]:
    with open_input(log) as stream:
        yield from iter(partial(stream.read, _CHUNK_BYTES), b"")


def _line(step: float, metrics: dict[str, float]) -> str:
    finite = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
    return json.dumps({"step": canonical(step), "metrics": finite}, ensure_ascii=False) + "\n"
