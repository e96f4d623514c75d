"""Reads a trainer's metrics from wherever its `Reading` says they are."""

import codecs
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from kubesweep_sidecar.protocol import Reading, why_nothing_was_read
from kubesweep_sidecar.reading.events import EventFolder
from kubesweep_sidecar.reading.excerpts import Excerpts
from kubesweep_sidecar.reading.files import GrowingFile
from kubesweep_sidecar.reading.formats import format_for
from kubesweep_sidecar.reading.lines import Lines
from kubesweep_sidecar.reading.steps import Sink, Steps, Values

# Standard output is stream 1 and standard error stream 2.
_FILE = 0


class Reader:
    def __init__(self, reading: Reading, sink: Sink, *, restored: bool = False, within: str | None = None) -> None:
        self.steps = Steps(reading, sink, restored=restored)
        self.excerpts = Excerpts(reading)
        self._format = format_for(self.steps)
        self._lines: dict[int, Lines] = defaultdict(partial(Lines, self.steps.warnings))
        self._file = GrowingFile(reading.file, within, self.steps.warnings) if reading.file else None
        self._events = EventFolder(reading.tensorboard, within, self.steps) if reading.tensorboard else None
        self._metric_streams = (_FILE,) if self._file or self._events else (1, 2)

    def feed(self, chunk: bytes, stream: int) -> None:
        for block in self._lines[stream].split(chunk):
            if stream in self._metric_streams:
                self._format.read(block)
            self._keep_excerpts(block, stream)

    def skip(self) -> None:
        for stream in (1, 2):
            self._lines[stream].skip_line()

    def poll(self, *, last: bool = False) -> None:
        if self._file:
            for chunk in self._file.read(self._start_file_over):
                self.feed(chunk, _FILE)
        if self._events:
            self._events.poll(last=last)
        if last and (source := self._file or self._events) and not source.found:
            self.steps.warnings.setdefault(
                "UnreadableFile", f"Nothing was found at {source.path}; make the script write its metrics there."
            )

    def close(self, *, killed: bool = False) -> None:
        for stream in (_FILE, 1, 2):
            rest = self._lines[stream].rest()
            if stream in self._metric_streams:
                self._format.close(rest, killed=killed)
            if rest:
                self._keep_excerpts(rest + "\n", stream)
        self.steps.close()

    def _keep_excerpts(self, block: str, stream: int) -> None:
        if stream != _FILE:
            self.excerpts.keep(block)
        if not self.steps.has_objective:
            self.excerpts.search(block)

    def _start_file_over(self) -> None:
        # A script may keep only its latest result in the file, with no line end.
        self._format.close(self._lines.pop(_FILE).rest(), killed=False)
        self._format = format_for(self.steps)


class _EveryStep:
    keeps_every_value = True

    def __init__(self, objective: str) -> None:
        self.values: dict[float, Values] = {}
        self._objective = objective
        self._with_objective: list[float] = []

    def add(self, step: float, values: Values) -> None:
        if self._objective in values:
            while self._with_objective and self._with_objective[-1] > step:
                self.values.pop(self._with_objective.pop(), None)
            self._with_objective.append(step)
        self.values.setdefault(step, {}).update(values)

    def extend(self, steps: Sequence[float], objectives: Sequence[float]) -> None:
        for step, objective in zip(steps, objectives, strict=True):
            self.add(step, {self._objective: objective})

    def forget(self, name: str) -> None:
        rest = {step: {n: v for n, v in values.items() if n != name} for step, values in self.values.items()}
        self.values = {step: values for step, values in rest.items() if values}
        if name == self._objective:
            self._with_objective.clear()


def read_steps(reading: Reading, chunks: Iterable[bytes]) -> tuple[list[tuple[float, Values]], dict[str, str]]:
    """Every step with its metrics, and the warnings.

    `chunks` is a log, or the content of `reading.file`. With `reading.tensorboard`, that folder is read instead.
    """
    sink = _EveryStep(reading.objective)
    reader = Reader(reading, sink)
    warnings = reader.steps.warnings
    if reading.tensorboard:
        reader.poll(last=True)
    else:
        for index, chunk in enumerate(chunks):
            if index == 0 and chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                warnings["NotUtf8"] = "This file is UTF-16; save it as UTF-8."
            reader.feed(chunk, _FILE if reading.file else 1)
    reader.close()
    if not (reader.steps.has_objective or why_nothing_was_read(warnings)) and (line := reader.excerpts.near_miss(None)):
        warnings["NoObjective"] = f"{reading.objective!r} was not read. If {line!r} reports it, set metrics.patterns."
    return sorted(sink.values.items()), warnings
