"""Reads many lines of one layout at once, which is several times quicker than one by one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import eq, lt

from kubesweep_sidecar.reading.fields import Span
from kubesweep_sidecar.reading.steps import LineAt

_NUMERIC = re.compile(r"( *)([-+]?\.?[0-9][-+.0-9]*+(?:e[-+]?[0-9]++)?)")
# `float` rejects what this lets through wrongly.
_ANY_NUMBER = "[-+.e0-9]++"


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


def template_of(line: str, captured: Iterable[Span], fixed: Iterable[Span]) -> re.Pattern[str] | None:
    """Matches the lines that differ from `line` only in their numbers, and captures those at the given places."""
    wanted, parts, done = set(captured), ["(?m)^"], 0
    literal = {index for start, end in fixed for index in range(start, end)}
    for number in _NUMERIC.finditer(line):
        start, end = number.span(2)
        if literal.isdisjoint(range(start, end)):
            padding = "" if not number[1] else " ++" if number.start() else " " * len(number[1])
            parts += re.escape(line[done : number.start()]), padding
            parts.append(f"({_ANY_NUMBER})" if (start, end) in wanted else _ANY_NUMBER)
            wanted.discard((start, end))
            done = end
    return None if wanted else re.compile("".join(parts) + re.escape(line[done:]))


def read_run(
    template: re.Pattern[str], text: str, marks: dict[str, int], *, value: int, step: int | None
) -> tuple[Run | None, int]:
    """The reports in `text`, and how many lines match. `value` and `step` are indices of the template's groups.

    `marks` says how often the template holds each text that makes a line matter. No other line may hold one.
    """
    rows = template.findall(text)
    if len(rows) < 3 or (
        len(rows) != text.count("\n") and any(text.count(mark) != each * len(rows) for mark, each in marks.items())
    ):
        return None, len(rows)
    several = template.groups > 1
    # Where reports are counted, the other groups are counters, and a repeated line is no report.
    if several and step is None and any(map(eq, rows, rows[1:])):
        return None, 0
    try:
        objectives = [float(row[value]) for row in rows] if several else list(map(float, rows))
        printed = None if step is None else [float(row[step]) for row in rows]
    except ValueError:
        return None, len(rows)
    return run_of(printed, objectives, lambda index: next(islice(template.finditer(text), index, None))[0]), 0
