"""Reads many lines of one layout at once, which is several times quicker than one by one."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from operator import lt
from typing import Any

from kubesweep_sidecar.reading.fields import Span
from kubesweep_sidecar.reading.labels import Binding
from kubesweep_sidecar.reading.layouts import Layout
from kubesweep_sidecar.reading.steps import LineAt

_NUMERIC = re.compile(r"( *)([-+]?\.?[0-9][-+.0-9]*+(?:e[-+]?[0-9]++)?)")
# `float` rejects what this lets through wrongly.
_ANY_NUMBER = "[-+.e0-9]++"
# Parts of "best" and "fold". A line between two reports that holds one may change how they are read.
_CONTEXT_MARKS = ("est", "old", "OLD")
_SHORTEST_RUN = 4


@dataclass(frozen=True, slots=True)
class Run:
    """Consecutive reports of the objective. `printed` rises strictly, and is None where reports are counted."""

    printed: Sequence[float] | None
    objectives: Sequence[float]
    line_at: LineAt


def run_of(printed: list[float] | None, objectives: list[float], line_at: LineAt) -> Run | None:
    """None if the steps go back."""
    if printed is None or all(map(lt, printed, printed[1:])):
        return Run(printed, objectives, line_at)
    if printed != sorted(printed):
        return None
    kept = list(dict(zip(printed, range(len(printed)), strict=True)).values())
    return Run([printed[i] for i in kept], [objectives[i] for i in kept], lambda index: line_at(kept[index]))


class Template:
    """Matches the lines that differ from one report only in their numbers."""

    def __init__(self, line: str, layout: Layout, value: Span, head: str) -> None:
        captured = sorted({value, *([layout.step] if layout.step else layout.counters)})
        self._value = captured.index(value)
        self._step = captured.index(layout.step) if layout.step else None
        self._counter = captured.index(layout.counters[0]) if layout.counters and not layout.step else None
        self._marks = {mark: line.count(mark) for mark in (head, *_CONTEXT_MARKS)}
        # Lines between indented reports may be headings.
        self._allows_gaps = line[0] not in " \t"
        source = _pattern_of(line, captured, layout.fixed)
        self._line = re.compile(f"(?m)^{source}")
        self._streak = f"(?:{source.replace(f'({_ANY_NUMBER})', _ANY_NUMBER)})*+"
        self.is_usable = self._line.groups == len(captured)

    @classmethod
    def of(cls, line: str, layout: Layout, binding: Binding) -> "Template | None":
        """None unless the line is one plain report."""
        found = [each.field for each in layout.candidates.get(binding.name.text, ()) if each.label == binding.label]
        if not binding.label or len(found) != 1 or not (value := (field := found[0]).number):
            return None
        if field.bracket or field.may_repeat or field.notice or layout.fold or layout.round or layout.step_may_recall:
            return None
        template = cls(line, layout, value, binding.name.head)
        return template if template.is_usable else None

    def read_all(self, text: str, *, with_gaps: bool = False) -> Run | None:
        """`text` starts with the template's own line. With `with_gaps`, it may hold other lines that do not matter."""
        rows = self._line.findall(text)
        if len(rows) < _SHORTEST_RUN:
            return None
        if len(rows) != text.count("\n") and not (
            with_gaps
            and self._allows_gaps
            and all(text.count(mark) == n * len(rows) for mark, n in self._marks.items())
        ):
            return None
        try:
            return self._run(rows, text)
        except ValueError:
            return None

    def end_of_streak(self, block: str, start: int, end: int) -> int:
        """Where the matching lines that follow each other from `start` end."""
        streak = re.compile(self._streak).match(block, start, end)
        return streak.end() if streak else start

    def _run(self, rows: list[Any], text: str) -> Run | None:
        """All but the first and the last row. Those are read singly, which keeps the reader's state up to date."""

        def column(index: int) -> list[float]:
            return [float(row[index]) for row in rows] if self._line.groups > 1 else list(map(float, rows))

        # Where reports are counted, a line that repeats another or goes back may be no report.
        if self._counter is not None and (len(set(rows)) < len(rows) or (c := column(self._counter)) != sorted(c)):
            return None
        printed = None if self._step is None else column(self._step)
        if printed and not (printed[0] <= printed[1] and printed[-2] <= printed[-1] < math.inf):
            return None

        def line_at(index: int) -> str:
            return next(islice(self._line.finditer(text), index + 1, None))[0]

        return run_of(printed and printed[1:-1], column(self._value)[1:-1], line_at)


def _pattern_of(line: str, captured: Sequence[Span], fixed: Sequence[Span]) -> str:
    parts, done = [], 0
    literal = {index for start, end in fixed for index in range(start, end)}
    for number in _NUMERIC.finditer(line):
        start, end = number.span(2)
        if literal.isdisjoint(range(start, end)):
            padding = " ++" if number[1] and number.start() else number[1]
            any_number = f"({_ANY_NUMBER})" if (start, end) in captured else _ANY_NUMBER
            parts.append(re.escape(line[done : number.start()]) + padding + any_number)
            done = end
    return "".join(parts) + re.escape(line[done:])
