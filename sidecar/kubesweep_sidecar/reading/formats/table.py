"""CSV as loggers write it: a header, then rows in which any cell may be empty."""

import csv
import math
import re

from kubesweep_sidecar.reading.fields import NUMBER
from kubesweep_sidecar.reading.lines import MAX_LINE_BYTES
from kubesweep_sidecar.reading.steps import Steps

_CELL = re.compile(rf"(?:tensor\(|np\.float\d+\()?({NUMBER})(?:%|\)|, [a-z].*\))?")
# Past this, a quote that is still open is taken for a stray one.
_MAX_LINES_IN_A_ROW = 100


class Table:
    def __init__(self, steps: Steps) -> None:
        # A logger that adds a column writes the whole table again, and so it is read again.
        steps.start_over()
        self._steps = steps
        self._delimiter = ","
        self._header: list[str] = []
        self._unfinished_row = ""
        self._printed: float | None = None

    @property
    def labels(self) -> list[str]:
        return self._header

    def read(self, block: str) -> None:
        for line in re.findall(r"[^\r\n]+", block):
            if self._unfinished_row or (line.strip() and not line.startswith("#")):
                self._read_line(line)

    def close(self, rest: str, *, killed: bool) -> None:
        if not killed:
            self.read(rest)
            if self._unfinished_row:
                self._steps.warnings["RaggedRow"] = "A quote in metrics.file is never closed, so its end was skipped."
        if self._header and not self._has_objective_column:
            self._steps.warnings["MissingColumn"] = (
                f"metrics.file has no column {self._steps.reading.objective!r}; "
                f"name one of {', '.join(self._header):.200} in objective.metric."
            )

    @property
    def _has_objective_column(self) -> bool:
        return self._steps.reading.objective in self._header

    def _read_line(self, line: str) -> None:
        text, self._unfinished_row = f"{self._unfinished_row}{line}\n", ""
        # Until the header is found, since what stands above it may be a title.
        if not self._has_objective_column:
            self._delimiter = max(",;\t", key=text.count)
        # The reader goes on to the second, empty line only from inside a quoted cell.
        rows = csv.reader([text, ""], delimiter=self._delimiter, skipinitialspace=True)
        cells = [cell.strip() for cell in next(rows)]
        if rows.line_num > 1 and len(text) < MAX_LINE_BYTES and text.count("\n") < _MAX_LINES_IN_A_ROW:
            self._unfinished_row = text
        # A resumed script may append its header again.
        elif not self._header or self._steps.reading.objective in cells:
            self._header = cells
            self._steps.warnings.pop("MissingColumn", None)
        else:
            self._read_row(cells)

    def _read_row(self, cells: list[str]) -> None:
        if len(cells) != len(self._header):
            if self._has_objective_column:
                self._steps.warnings["RaggedRow"] = (
                    f"A row of metrics.file has {len(cells)} cells under a header of {len(self._header)} "
                    "and was skipped; write every column in every row."
                )
            return
        row = dict(zip(self._header, cells, strict=True))
        step_name = self._steps.reading.step
        if step_name and (printed := self._number(row, step_name)) is not None and math.isfinite(printed):
            self._printed = printed
        if values := {name: value for name in self._steps.names if (value := self._number(row, name)) is not None}:
            quoted = ", ".join(f"{name}={row[name]}" for name in (step_name, *values) if name and row.get(name))
            self._steps.report(self._printed, values, quoted)

    def _number(self, row: dict[str, str], name: str) -> float | None:
        cell = row.get(name, "")
        if number := _CELL.fullmatch(cell):
            return float(number[1])
        if any(character.isdigit() for character in cell):
            self._steps.warnings["UnreadableNumber"] = (
                f"A cell under {name!r} was skipped; write a plain number, with a decimal point and no unit."
            )
        return None
