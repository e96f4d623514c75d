"""Free text: labelled values, JSON, printed tables, progress bars, and the user's patterns.

Text comes in blocks of many lines, and most of them hold no metric. Those are never split off or parsed.
"""

import math
import re
from collections.abc import Iterator

from kubesweep_sidecar.reading.bars import VALIDATION, split_off_print
from kubesweep_sidecar.reading.counters import COUNTER, FOLD_HEADING
from kubesweep_sidecar.reading.fields import Span
from kubesweep_sidecar.reading.headings import Headings, Sections
from kubesweep_sidecar.reading.labels import Binding
from kubesweep_sidecar.reading.layouts import Layout
from kubesweep_sidecar.reading.line_reader import LineReader
from kubesweep_sidecar.reading.lines import line_around
from kubesweep_sidecar.reading.patterns import Captured, Patterns
from kubesweep_sidecar.reading.runs import Template
from kubesweep_sidecar.reading.steps import Steps, Values

_VALIDATION = re.compile(VALIDATION)
# How far before a report a line such as "Loading the best model" is looked for, in characters.
_LOOK_BACK = 2000
# With this many reports at the start of a block, reading them as runs pays.
_DENSE, _DENSITY_SAMPLE = 16, 8192
# Reports in a row that start no run, after which the rest of the block is read line by line.
_MAX_MISSES = 6
# In a block this long, an extra metric is read only from its last value on.
_LONG_BLOCK = 16 * 1024


class Text:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._patterns = Patterns(steps) if steps.reading.patterns else None
        self._reader = LineReader(steps, self._patterns.claimed if self._patterns else set())
        self._headings = Headings(self._reader.layouts.splitter)
        self._sections = Sections()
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
            self._read_block(self._read_runs(block), {})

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
        found = patterns.run(matches, self._reader.step_finder, _DENSE)
        has_more = found and ("old" in block or any(mention.search(block) for mention in self._mentions.values()))
        if found and not has_more and self._is_plain(block) and not self._reader.tables.active:
            # The first and the last line are read singly, which keeps the state up to date.
            run, first_end, last_start = found
            self._read_block(block[:first_end], patterns.read(patterns.match(block[:first_end])))
            self._steps.report_run(run.printed, run.objectives, run.line_at)
            block = block[last_start:]
            matches = patterns.match(block)
        self._read_block(block, patterns.read(matches))

    def _read_block(self, block: str, captured: Captured) -> None:
        self._outlined = done = 0
        finders = list(self._finders(block))
        spans = {span for finder, start in finders for span in _lines_with(block, finder, start)}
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
            needs_all = self._steps.sink.keeps_every_value or name == reading.objective
            needs_all = needs_all or (name == reading.holdout and reading.keeps_best)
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
        if reader.tables.expects_row or reader.order.awaits_step or self._steps.folds.several:
            return False
        return "\r" not in block and not ("|" in block and "%|" in block)

    def _read_runs(self, block: str) -> str:
        """Reads on while most lines are reports of one layout. Returns the rest of the block."""
        steps = self._steps
        binding, mention = self._reader.bindings[steps.reading.objective], self._mentions[steps.reading.objective]
        if block.count(binding.name.head, 0, _DENSITY_SAMPLE) < _DENSE or not self._is_plain(block):
            return block
        # Where other metrics start to matter, go line by line.
        others = (finder.search(block, start) for finder, start in self._finders(block) if finder is not mention)
        end = line_around(block, min((found.start() for found in others if found), default=len(block)))[0]
        self._outlined = done = misses = 0
        is_uniform = True
        while misses < _MAX_MISSES and (found := mention.search(block, done, end)):
            start, line_end = line_around(block, found.start(), done)
            self._read_gap(block, done, start)
            layout, done = self._read_line(block, start, line_end, None, {}), line_end
            misses += 1
            if not (self._continues_plainly(layout) and (template := Template.of(block[start:done], layout, binding))):
                continue
            stop = end
            with_gaps = not (self._reader.tables.active or self._sections.current)
            if not (is_uniform and (run := template.read_all(block[start:stop], with_gaps=with_gaps))):
                is_uniform, stop = False, template.end_of_streak(block, start, end)
                run = template.read_all(block[start:stop])
            if run:
                steps.report_run(run.printed, run.objectives, run.line_at)
                self._reader.since_report, misses = "", 0
                done = line_around(block, block.rfind(binding.name.head, start, stop))[0]
        self._headings.pass_over(block, self._outlined, done)
        return block[done:]

    def _continues_plainly(self, layout: Layout) -> bool:
        """Whether more lines like the one just read would each be one report at its own step, or the next."""
        steps, reader = self._steps, self._reader
        # A table's row has no wording.
        if not layout.wording or not self._is_plain("") or reader.fold_heading != steps.folds.current:
            return False
        if layout.step:
            return steps.printed == reader.order.current
        return steps.reading.step is None and steps.printed is None

    def _read_line(self, block: str, start: int, end: int, printed: float | None, values: Values) -> Layout:
        line = block[start:end]
        headings: tuple[str, ...] = ()
        if line[0] in " \t":
            self._headings.pass_over(block, self._outlined, end)
            self._outlined, headings = end, self._headings.of_last_line()
        if not headings and self._sections.is_possible and self._has_bare_objective(line):
            headings = self._sections.of_line_after(self._reader.since_report)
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

    def _has_bare_objective(self, line: str) -> bool:
        mention = self._mentions.get(self._steps.reading.objective)
        return bool(mention and mention.search(line) and re.search(r"[0-9]", line) and not COUNTER.search(line))

    def _read_gap(self, block: str, start: int, end: int) -> None:
        """Lines that mention no metric. They may hold a step, a fold or a table's rows."""
        tables = self._reader.tables
        while start < end and not tables.active:
            start = self._read_steps(block, start, end)
        if start == end:
            return
        for line_start, line_end in [*tables.lines_to_read(block, start, end), (end, end)]:
            while start < line_start and tables.expects_row:
                stop = line_around(block, start, start)[1]
                self._read_line(block, start, stop, None, {})
                start = stop
            tables.pass_over(block[start:line_start])
            while start < line_start:
                start = self._read_steps(block, start, line_start)
            if line_start < line_end:
                self._read_line(block, line_start, line_end, None, {})
            start = line_end

    def _read_steps(self, block: str, start: int, end: int) -> int:
        """Reads up to the end, or to the headings of a table with a column for the step. Returns where it stopped."""
        reader, finder = self._reader, self._reader.step_finder
        while finder and reader.order.awaits_step and (found := block.find(finder.name, start, end)) >= 0:
            line_start, line_end = line_around(block, found, start)
            reader.take_step(block[line_start:line_end])
            self._note_context(block, start, line_end)
            start = line_end
        # Backwards to the last step that is certain, then forwards.
        lines, before = [], end
        while finder and (found := block.rfind(finder.name, start, before)) >= 0:
            before, line_end = line_around(block, found, start)
            line = block[before:line_end]
            if step := finder.find(line):
                lines.append(line)
                if not step[1]:
                    break
            elif not reader.tables.active and (reader.tables.take(line) or reader.tables.active):
                lines, end = [], line_end
                break
        self._note_context(block, start, end)
        for line in reversed(lines):
            reader.take_step(line)
        return end

    def _note_context(self, block: str, start: int, end: int) -> None:
        reader = self._reader
        reader.since_report = (reader.since_report + block[max(start, end - _LOOK_BACK) : end])[-_LOOK_BACK:]
        if (self._steps.reading.step or "").lower() == "fold":
            return
        for mark in ("old", "OLD") if "D" in block else ("old",):
            before = end
            while (before := block.rfind(mark, start + 1, before)) >= 0:
                if fold := FOLD_HEADING.match(block, before - 1):
                    reader.fold_heading = fold[1]
                    return


def _lines_with(block: str, finder: re.Pattern[str], position: int) -> Iterator[Span]:
    end = 0
    while found := finder.search(block, max(position, end)):
        start, end = line_around(block, found.start(), end)
        yield start, end
