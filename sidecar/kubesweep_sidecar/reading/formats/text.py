"""Free text: `name=value` pairs, JSON lines, Python dicts, progress bars, and the user's patterns.

Text comes in blocks of many lines, and most of them hold no metric. Those are never split off or looked at.
"""

import re
from collections.abc import Iterator

from kubesweep_sidecar.reading.bars import VALIDATION, Bars, split_off_print
from kubesweep_sidecar.reading.lines import line_around
from kubesweep_sidecar.reading.pairs import Counter, Metric
from kubesweep_sidecar.reading.patterns import Patterns
from kubesweep_sidecar.reading.steps import Steps, Values

# LightGBM and XGBoost end with this, and then repeat an earlier round.
_RECAP = re.compile(r"est iteration(?: is)?:\n\[[^\r\n]*+[\r\n]")
_VALIDATION = re.compile(VALIDATION)
# Mentions of the objective in a block, from which reading it by columns pays.
_DENSE = 32


class Text:
    def __init__(self, steps: Steps) -> None:
        reading = steps.reading
        self._steps = steps
        self._patterns = Patterns(steps) if reading.patterns else None
        claimed = self._patterns.claimed if self._patterns else set()
        self._metrics = [Metric(name, steps) for name in steps.names if name not in claimed]
        self._counter = Counter(reading.step) if reading.step and reading.step not in claimed else None
        self._bars = Bars(steps)
        self._printed: float | None = None
        # The heading of a recap, if the last block ended with one.
        self._recap = ""

    def read(self, block: str) -> None:
        block = _RECAP.sub("\n", self._recap + block)
        self._recap = "est iteration:\n" if block.endswith(("est iteration is:\n", "est iteration:\n")) else ""
        if "\r" in block:
            block = self._bars.shorten(block)
        if self._patterns or not self._read_by_columns(block):
            self._read_by_lines(block)

    def close(self, rest: str, *, killed: bool) -> None:
        unfinished_object = rest.count("{") > rest.count("}")
        finished_bar = rest.rstrip().endswith("]")
        if rest and not unfinished_object and (finished_bar or not killed):
            self.read(rest + "\n")
        self._bars.close(killed=killed)

    def _read_by_lines(self, block: str) -> None:
        captured = self._patterns.read(block) if self._patterns else {}
        spans = {span for finder, start in self._finders(block) for span in _lines_with(block, finder, start)}
        done = 0
        for start, end in sorted(spans.union(captured)):
            self._find_step(block, done, start)
            self._read_line(block[start:end], *captured.get((start, end), (None, {})))
            done = end
        self._find_step(block, done, len(block))

    def _finders(self, block: str) -> Iterator[tuple[re.Pattern[str], int]]:
        """What marks a line as worth reading, and from where in the block."""
        yield _VALIDATION, 0
        for metric in self._metrics:
            yield metric.mention, 0 if self._needs_every_value(metric) else metric.last_plain(block)

    def _needs_every_value(self, metric: Metric) -> bool:
        return self._steps.sink.keeps_every_value or metric.name == self._steps.reading.objective

    def _read_by_columns(self, block: str) -> bool:
        """Several times quicker, for a block that is one plain report after another. False for any other."""
        objective, *others = self._metrics
        if block.count(objective.name) < _DENSE or "\r" in block or "%|" in block or VALIDATION in block:
            return False
        # Where other metrics start to matter, go by lines.
        starts = (0 if self._needs_every_value(m) else m.last_plain(block) for m in others if m.mention.search(block))
        end = block.rfind("\n", 0, min(starts, default=len(block) - 1)) + 1
        lines = list(filter(objective.mention.search, block[:end].split("\n")))
        text = "\n".join(lines)
        values = objective.read_column(text, len(lines)) if len(lines) > 2 else None
        printed = self._counter.read_column(text, len(lines)) if values and self._counter else None
        if not values or (self._counter and not printed):
            return False
        # The first and the last go the usual way, which keeps what is known of bars, steps and names up to date.
        self._read_line(lines[0] + "\n", None, {})
        self._steps.report_run(printed and printed[1:-1], values[1:-1])
        self._read_line(lines[-1] + "\n", None, {})
        self._find_step(block, 0, end)
        self._read_by_lines(block[end:])
        return True

    def _read_line(self, line: str, printed: float | None, values: Values) -> None:
        if "%|" in line:
            if VALIDATION in line:
                self._bars.note_validation()
            if parts := split_off_print(line):
                self._read_pairs(parts[0], None, {})
                line = parts[1]
        self._read_pairs(line, printed, values)

    def _read_pairs(self, line: str, printed: float | None, values: Values) -> None:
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
            self._bars.take(line, self._printed, values)

    def _find_step(self, block: str, start: int, end: int) -> None:
        """The last step among lines that hold no metric."""
        while self._counter and (found := block.rfind(self._counter.name, start, end)) >= 0:
            end, line_end = line_around(block, found, start)
            if (printed := self._counter.read(block[end:line_end])) is not None:
                self._printed = printed
                return


def _lines_with(block: str, finder: re.Pattern[str], position: int) -> Iterator[tuple[int, int]]:
    end = 0
    while found := finder.search(block, max(position, end)):
        start, end = line_around(block, found.start(), end)
        yield start, end
