"""Free text: labelled values, JSON, printed tables, progress bars, and the user's patterns.

Text comes in blocks of many lines, and most of them hold no metric. Those are never split off or parsed.
"""

import math
import re
from collections.abc import Iterator

from kubesweep_sidecar.reading.bars import VALIDATION, split_off_print
from kubesweep_sidecar.reading.counters import FOLD_HEADING
from kubesweep_sidecar.reading.fields import Span
from kubesweep_sidecar.reading.headings import Headings
from kubesweep_sidecar.reading.labels import Binding
from kubesweep_sidecar.reading.layouts import Layout
from kubesweep_sidecar.reading.line_reader import LineReader
from kubesweep_sidecar.reading.lines import line_around
from kubesweep_sidecar.reading.patterns import Captured, Patterns
from kubesweep_sidecar.reading.runs import Run, read_run, template_of
from kubesweep_sidecar.reading.steps import Steps, Values

_VALIDATION = re.compile(VALIDATION)
# How far before a report a line such as "Loading the best model" is looked for, in characters.
_LOOK_BACK = 2000
# Lines with the objective in a block, from which reading them as a run pays.
_DENSE = 32
# In a block this long, an extra metric is read only from its last value on.
_LONG_BLOCK = 16 * 1024


class Text:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._patterns = Patterns(steps) if steps.reading.patterns else None
        self._reader = LineReader(steps, self._patterns.claimed if self._patterns else set())
        self._headings = Headings(self._reader.layouts.splitter)
        # The name comes first and the check of what precedes it second: `re` is far quicker with a literal prefix.
        heads = {name: re.escape(binding.name.head) for name, binding in self._reader.bindings.items()}
        self._mentions = {name: re.compile(rf"{head}(?<![\w./@-]{head})(?!\w)") for name, head in heads.items()}
        # How much of the current block `_headings` has seen.
        self._outlined = 0

    @property
    def labels(self) -> list[str]:
        return self._reader.tables.labels

    def read(self, block: str) -> None:
        if "\r" in block:
            block = self._reader.bars.shorten(block)
        if self._patterns:
            self._read_with_patterns(block, self._patterns)
        else:
            self._read_block(block, {}, try_run=True)

    def close(self, rest: str, *, killed: bool) -> None:
        unfinished_object = rest.count("{") > rest.count("}")
        finished_bar = rest.rstrip().endswith("]")
        if rest and not unfinished_object and (finished_bar or not killed):
            self.read(rest + "\n")
        self._reader.bars.close(killed=killed)
        if not killed:
            self._reader.order.close()

    def _read_with_patterns(self, block: str, patterns: Patterns) -> None:
        matches = patterns.match(block)
        plain = self._is_plain(block) and not any(mention.search(block) for mention in self._mentions.values())
        if plain and (found := patterns.run(matches, self._reader.step_finder, _DENSE)) and "old" not in block:
            # The first and the last line are read singly, which keeps the state up to date.
            run, first_end, last_start = found
            self._read_block(block[:first_end], patterns.read(patterns.match(block[:first_end])))
            self._steps.report_run(run.printed, run.objectives, run.line_at)
            block = block[last_start:]
            matches = patterns.match(block)
        self._read_block(block, patterns.read(matches))

    def _read_block(self, block: str, captured: Captured, *, try_run: bool = False) -> None:
        finders = list(self._finders(block))
        self._outlined = done = 0
        if try_run:
            objective, *others = finders
            # Where other metrics start to matter, go line by line.
            if first := objective[0].search(block):
                ends = (found.start() for finder, start in others if (found := finder.search(block, start)))
                done = self._read_run(block, first.start(), min(ends, default=len(block)))
            finders[0] = objective[0], first.start() if first else len(block)
        spans = {span for finder, start in finders for span in _lines_with(block, finder, max(start, done))}
        for start, end in sorted(spans.union(captured)):
            if done < start:
                self._read_gap(block, done, start)
            self._read_line(block, start, end, *captured.get((start, end), (None, {})))
            done = end
        self._read_gap(block, done, len(block))
        self._headings.pass_over(block, self._outlined, len(block))

    def _finders(self, block: str) -> Iterator[tuple[re.Pattern[str], int]]:
        """What marks a line as worth reading, and from where in the block."""
        reading = self._steps.reading
        for name, mention in self._mentions.items():
            needs_all = self._steps.sink.keeps_every_value or name in (reading.objective, reading.holdout)
            skips = not needs_all and len(block) >= _LONG_BLOCK
            yield mention, self._last_value(block, self._reader.bindings[name]) if skips else 0
        if "|" in block:
            yield _VALIDATION, 0

    def _last_value(self, block: str, binding: Binding) -> int:
        """Where the last line with a finite value under the name alone starts. Failing that, the block's start."""
        start = len(block)
        while (found := block.rfind(binding.name.head, 0, start)) > 0:
            start, end = line_around(block, found)
            line = block[start:end]
            for candidate in self._reader.layouts.of(line).candidates.get(binding.name.text, ()):
                label, field = candidate.label, candidate.field
                is_bare = label and binding.label in (None, label) and len(field.words) == len(binding.name.words)
                if is_bare and field.number and math.isfinite(float(line[slice(*field.number)])):
                    return start
        return 0

    def _is_plain(self, block: str) -> bool:
        reader = self._reader
        if reader.tables.active or reader.order.awaits_step or self._steps.folds.several:
            return False
        return "\r" not in block and not ("|" in block and "%|" in block)

    def _read_run(self, block: str, first: int, end: int) -> int:
        """Reads the reports from `first` towards `end` while their lines have one layout. Returns how far it got."""
        start, done = line_around(block, first)
        head = self._reader.bindings[self._steps.reading.objective].name.head
        if first >= end or block.count(head, done, min(end, done + _DENSE * 4 * (done - start))) < _DENSE:
            return 0
        if not self._is_plain(block) or any(m.search(block, 0, start) for m in self._mentions.values()):
            return 0
        self._read_gap(block, 0, start)
        layout = self._read_line(block, start, done, None, {})
        end = block.rfind("\n", 0, block.rfind(head, 0, block.rfind("\n", 0, end) + 1)) + 1
        # The line after a run is read singly, which keeps the state up to date.
        return max(done, self._read_alike(block, block[start:done], layout, (done, end)))

    def _read_alike(self, block: str, line: str, layout: Layout, span: Span) -> int:
        steps, (start, end) = self._steps, span
        binding = self._reader.bindings[steps.reading.objective]
        found = [each for each in layout.candidates.get(binding.name.text, ()) if each.label == binding.label]
        if len(found) != 1 or not (value := (field := found[0].field).number) or not binding.label:
            return 0
        is_odd = field.bracket or field.is_change or field.notice or layout.fold or layout.round or line[0] in " \t"
        if is_odd or layout.step_may_recall or bool(layout.step) != bool(steps.reading.step) or not self._is_plain(""):
            return 0
        if self._reader.fold_heading != steps.folds.current or (not layout.step and steps.printed is not None):
            return 0
        groups = sorted({value, *([layout.step] if layout.step else layout.counters)})
        if not (template := template_of(line, groups, layout.fixed)):
            return 0
        marks = {mark: line.count(mark) for mark in (binding.name.head, "est", "old")}
        step = groups.index(layout.step) if layout.step else None
        while True:
            run, matching = read_run(template, block[start:end], marks, value=groups.index(value), step=step)
            if run or matching < 4 * _DENSE:
                break
            # A line of another layout is among them, so try the first half.
            end = block.rfind("\n", start, (start + end) // 2) + 1
        return self._report_run(run, block, start, end) if run else 0

    def _report_run(self, run: Run, block: str, start: int, end: int) -> int:
        """Leaves the run's last line to be read singly. Returns where that starts."""
        steps = self._steps
        if len(run.objectives) < 2 or (run.printed and run.printed[0] < (steps.printed or 0)):
            return 0
        steps.report_run(run.printed and run.printed[:-1], run.objectives[:-1], run.line_at)
        self._reader.since_report = ""
        head = self._reader.bindings[steps.reading.objective].name.head
        return line_around(block, block.rfind(head, start, end))[0]

    def _read_line(self, block: str, start: int, end: int, printed: float | None, values: Values) -> Layout:
        line = block[start:end]
        headings: tuple[str, ...] = ()
        if line[0] in " \t":
            self._headings.pass_over(block, self._outlined, end)
            self._outlined, headings = end, self._headings.of_last_line()
        if "%|" in line:
            if VALIDATION in line:
                self._reader.bars.note_validation()
            if parts := split_off_print(line):
                self._reader.read(parts[0], headings, None, {})
                line = parts[1]
        layout = self._reader.read(line, headings, printed, values)
        if not layout.candidates and not values:
            self._note_context(block, start, end)
        return layout

    def _read_gap(self, block: str, start: int, end: int) -> None:
        """Lines that mention no metric. They may hold a step, a fold or a table's rows."""
        reader, finder = self._reader, self._reader.step_finder
        while start < end and (reader.tables.active or reader.order.awaits_step):
            line_end = line_around(block, start, start)[1]
            if reader.tables.active:
                self._read_line(block, start, line_end, None, {})
            else:
                reader.take_step(block[start:line_end])
                self._note_context(block, start, line_end)
            start = line_end
        self._note_context(block, start, end)
        # Backwards to the last step that is certain, then forwards.
        lines, before = [], end
        while finder and (found := block.rfind(finder.name, start, before)) >= 0:
            before, line_end = line_around(block, found, start)
            line = block[before:line_end]
            if step := finder.find(line):
                lines.append(line)
                if not step[1]:
                    break
            elif reader.tables.take(line) or reader.tables.active:
                self._read_gap(block, line_end, end)
                return
        for line in reversed(lines):
            reader.take_step(line)

    def _note_context(self, block: str, start: int, end: int) -> None:
        reader = self._reader
        reader.since_report = (reader.since_report + block[max(start, end - _LOOK_BACK) : end])[-_LOOK_BACK:]
        while (end := block.rfind("old", start + 1, end)) >= 0:
            if (fold := FOLD_HEADING.match(block, end - 1)) and (self._steps.reading.step or "").lower() != "fold":
                reader.fold_heading = fold[1]
                return


def _lines_with(block: str, finder: re.Pattern[str], position: int) -> Iterator[Span]:
    end = 0
    while found := finder.search(block, max(position, end)):
        start, end = line_around(block, found.start(), end)
        yield start, end
