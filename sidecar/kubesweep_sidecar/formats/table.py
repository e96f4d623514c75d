"""CSV as loggers write it: a header, then rows in which any cell may be empty."""

import csv
import math
import re

from kubesweep_sidecar.pairs import NUMBER
from kubesweep_sidecar.steps import Steps

_CELL = re.compile(rf"(?:tensor\(|np\.float\d+\()?({NUMBER})(?:%|\)|, [a-z].*\))?")


class Table:
    def __init__(self, steps: Steps) -> None:
        # A logger that adds a column writes the whole table again, and so it is read again.
        steps.start_over()
        self._steps = steps
        self._delimiter = ","
        self._header: list[str] = []
        self._printed: float | None = None

    def read(self, block: str) -> None:
        for line in block.splitlines():
            if line.strip() and not line.startswith("#"):
                self._read_row(line)

    def close(self, rest: str, *, killed: bool) -> None:
        if not killed:
            self.read(rest)

    def _read_row(self, line: str) -> None:
        if not self._header:
            line = line.removeprefix("\ufeff")
            self._delimiter = max(",;\t", key=line.count)
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))]
        # A resumed script may append its header again.
        if not self._header or self._steps.reading.objective in cells:
            self._header = cells
            return
        if len(cells) != len(self._header):
            self._steps.warnings["RaggedRow"] = (
                f"A row of metrics.file has {len(cells)} cells under a header of {len(self._header)} and was skipped; "
                "write every column in every row."
            )
            return
        row = dict(zip(self._header, cells, strict=True))
        step_name = self._steps.reading.step
        if step_name and (printed := self._number(row, step_name)) is not None and math.isfinite(printed):
            self._printed = printed
        if values := {name: value for name in self._steps.names if (value := self._number(row, name)) is not None}:
            self._steps.report(self._printed, values)

    def _number(self, row: dict[str, str], name: str) -> float | None:
        cell = row.get(name, "")
        if number := _CELL.fullmatch(cell):
            return float(number[1])
        if any(character.isdigit() for character in cell):
            self._steps.warnings["UnreadableNumber"] = (
                f"A cell under {name!r} was skipped; write a plain number, with a decimal point and no unit."
            )
        return None
