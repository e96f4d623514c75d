"""Free text: `name=value` pairs, JSON lines, Python dicts, progress bars, and the user's patterns."""

import re
from collections.abc import Iterator

from kubesweep_sidecar.bars import VALIDATION, Bars
from kubesweep_sidecar.pairs import Counter, Metric
from kubesweep_sidecar.patterns import Patterns
from kubesweep_sidecar.steps import Steps, Values

_LINE = re.compile(r"[^\r\n]*[\r\n]")


class Text:
    def __init__(self, steps: Steps) -> None:
        reading = steps.reading
        self._patterns = Patterns(steps) if reading.patterns else None
        claimed = self._patterns.claimed if self._patterns else set()
        self._metrics = [
            Metric(name, steps.warnings, secret=name == reading.holdout) for name in steps.names if name not in claimed
        ]
        self._counter = Counter(reading.step) if reading.step and reading.step not in claimed else None
        self._bars = Bars(steps)
        self._names = steps.names
        self._printed: float | None = None

    def read(self, block: str) -> None:
        if self._patterns:
            self._read_with(self._patterns, _LINE.findall(block))
            return
        # Most lines hold no metric. They are never split off, and only the last step among them is looked for.
        done = 0
        for start, end in _lines_with(block, (*self._names, VALIDATION)):
            self._find_step(block, done, start)
            self._read_line(block[start:end], {})
            done = end
        self._find_step(block, done, len(block))

    def close(self, rest: str, *, killed: bool) -> None:
        unfinished_object = rest.count("{") > rest.count("}")
        finished_bar = rest.rstrip().endswith("]")
        if rest and not unfinished_object and (finished_bar or not killed):
            self.read(rest + "\n")
        self._bars.close(killed=killed)

    def _read_with(self, patterns: Patterns, lines: list[str]) -> None:
        captured = patterns.read([line[:-1] for line in lines])
        for index, line in enumerate(lines):
            values = captured.get(index, {})
            self._read_line(line, values, values.pop(patterns.step_name, None))

    def _read_line(self, line: str, values: Values, printed: float | None = None) -> None:
        if line.startswith(VALIDATION):
            self._bars.note_validation()
        if printed is None and (counter := self._counter) and counter.name in line:
            printed = counter.read(line)
            if printed is None and counter.is_summary(line):
                return
        if printed is not None:
            self._printed = printed
        for metric in self._metrics:
            if metric.name in line and (value := metric.read(line)) is not None:
                values.setdefault(metric.name, value)
        if values:
            self._bars.take(line, self._printed, values, redrawn=line[-1] == "\r")

    def _find_step(self, block: str, start: int, end: int) -> None:
        while self._counter and (found := block.rfind(self._counter.name, start, end)) >= 0:
            end, line_end = _line_around(block, found, start)
            if (printed := self._counter.read(block[end:line_end])) is not None:
                self._printed = printed
                return


def _line_around(block: str, position: int, floor: int) -> tuple[int, int]:
    start = max(block.rfind("\n", floor, position) + 1, floor)
    start = max(block.rfind("\r", start, position) + 1, start)
    line = _LINE.match(block, position)
    assert line, "a block ends with a line end"
    return start, line.end()


def _lines_with(block: str, words: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    upcoming = {word: found for word in words if (found := block.find(word)) >= 0}
    end = 0
    while upcoming:
        start, end = _line_around(block, min(upcoming.values()), end)
        yield start, end
        upcoming = {w: at for w, old in upcoming.items() if (at := old if old >= end else block.find(w, end)) >= 0}
