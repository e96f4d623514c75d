"""Tells the rows of a printed table from other lines with as many numbers, such as a confusion matrix."""

import math
import re
from dataclasses import dataclass

from kubesweep_sidecar.reading import vocabulary as known

_WHOLE = re.compile(r"([0-9]{1,18})(?:/[0-9]++)?\Z")
_DECIMAL = re.compile(r"[-+]?[0-9]*+(?:\.[0-9]|e-)[-+e0-9%]*+\Z")

Cells = dict[str, str]


@dataclass(frozen=True, slots=True)
class _Row:
    # For each column with a plain number, whether it is whole.
    is_whole: dict[str, bool]
    # The number in the column that counts the rows.
    count: int | None
    # Whether that column is headed as a counter, and whether as one that never starts again.
    is_counted: bool
    only_rises: bool
    # Whether it holds a word such as "total" instead.
    is_summary: bool


class Rows:
    def __init__(self, step: str | None, warnings: dict[str, str]) -> None:
        self.width = 0
        self._step, self._warnings = step, warnings
        self._last: _Row | None = None
        self._stride: int | None = None
        # What has come since the last row: the table's own headings, any other line, or possibly other headings.
        self._after_own_headings = self._interrupted = self._after_headings = False
        self._in_other_table = False
        # Whether the last row was taken only because it continued the count.
        self._is_doubtful = False
        # The line before, if it was another table's row.
        self._stray: _Row | None = None

    def start(self, *, is_same_table: bool) -> None:
        self._after_own_headings, self._in_other_table = True, False
        if not is_same_table:
            self._last = self._stride = None

    def enter_other_table(self) -> None:
        self._in_other_table, self._stray = True, None

    def interrupt(self, *, by_headings: bool) -> None:
        self._interrupted, self._after_headings, self._stray = True, by_headings, None

    def accepts(self, cells: Cells, *, is_spaced_out: bool) -> bool:
        row, last = self._describe(cells), self._last
        # Words with single spaces between them are a message if the row below is in columns.
        self._after_headings &= not is_spaced_out
        rise = _rise(last, row)
        if last and not self._after_own_headings and self._is_stray(row, last, rise):
            is_certain = self._in_other_table or self._after_headings or self._stray
            if (
                (rise and rise > 0 and row.is_counted)
                or self._is_next(rise)
                or not is_certain
                or (rise is None and not self._in_other_table)
            ):
                self._warn()
            self._stray = row
            return False
        if self._is_doubtful and rise != self._stride:
            self._warn()
        self._is_doubtful = self._after_headings and not self._after_own_headings and self._stride is not None
        self.width, self._last, self._stray = len(cells), row, None
        self._stride = rise if rise and rise > 0 else self._stride
        self._after_own_headings = self._interrupted = self._after_headings = self._in_other_table = False
        return True

    def _warn(self) -> None:
        self._warnings["StrayRow"] = (
            "A line of numbers does not clearly continue the table before it, so rows may be missing or belong to "
            "another table; print the table's headings again after other numbers, or set metrics.patterns."
        )

    def _is_stray(self, row: _Row, last: _Row, rise: int | None) -> bool:
        changes = sum(last.is_whole.get(heading, whole) != whole for heading, whole in row.is_whole.items())
        is_next = self._is_next(rise)
        if last.only_rises and row.is_summary:
            return True
        if self._stray or self._in_other_table:
            return not (is_next and row.is_counted) or changes > 0 or _rise(self._stray, row) == rise
        if self._after_headings:
            # It was only a message if the count goes on, even by less, as at the last step.
            return changes > 1 or not (
                0 < (rise or 0) <= (self._stride or math.inf) + 1 if row.is_counted else is_next and self._stride
            )
        if last.only_rises and (changes or self._interrupted) and (rise is None or rise < 0):
            return rise is not None or changes > 0
        return changes > 1 and not is_next and rise != 0

    def _is_next(self, rise: int | None) -> bool:
        # A table that starts at step 1 may go on with 100, 200.
        return rise is not None and rise > 0 and (self._stride is None or self._stride <= rise <= self._stride + 1)

    def _describe(self, cells: Cells) -> _Row:
        wholes = {heading: int(found[1]) for heading, cell in cells.items() if (found := _WHOLE.match(cell))}
        is_whole = dict.fromkeys(wholes, True) | {h: False for h, cell in cells.items() if _DECIMAL.match(cell)}
        counters = [heading for heading in cells if heading == self._step or heading.lower() in known.COUNTERS]
        counter = self._step if self._step in counters else (counters or list(cells))[0]
        only_rises = counter == self._step or counter.lower() in ("epoch", "ep")
        return _Row(
            is_whole,
            wholes.get(counter),
            is_counted=bool(counters),
            only_rises=only_rises,
            is_summary=cells[counter].isalpha(),
        )


def _rise(before: _Row | None, row: _Row) -> int | None:
    return None if before is None or before.count is None or row.count is None else row.count - before.count
