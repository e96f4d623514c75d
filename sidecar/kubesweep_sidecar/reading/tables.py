"""Tables printed in a log: a line of headings, then rows of numbers with any other lines between them."""

import math
import re
from dataclasses import dataclass

from kubesweep_sidecar.reading import vocabulary as known
from kubesweep_sidecar.reading.fields import NUMBER, RULES, WORD, WORD_STARTS, Field, Span
from kubesweep_sidecar.reading.labels import Name

# Lines that may stand between the headings and the first row, not counting rules and redraws.
_MAX_LINES_BEFORE_ROWS = 3
# A progress bar after the last cell, or a logger's prefix before the first.
_BAR = re.compile(r": ++[0-9]++%.*|\s+\Z", re.DOTALL)
_PREFIX = re.compile(
    r".{0,60}?\b(?:INFO|DEBUG)\b(?::[\w.]++:|[ \]:-]*?(?:[\w.]++(?:: | - ))?(?=  |\w|\|))|\[[0-9][0-9:., -]{7,}\]"
)
_RULED_CELL = re.compile(rf"[^\s{RULES}](?:[^{RULES}]*[^\s{RULES}])?")
_WIDE_CELL = re.compile(r"\S++(?: \S++)*+")
_NARROW_CELL = re.compile(r"[^\s,]++(?:,[0-9]{3}(?![0-9.]*+,)(?=[ \t]))*+")
_RULE = re.compile(rf"[{RULES}]")
_NUMERIC = re.compile(r"[-+]?\.?[0-9]|(?i:nan|inf)\Z")
_VALUE = re.compile(rf"\*?({NUMBER})[%*]?(?: ?(?:±|\+/-).*)?\Z")
_STEP = re.compile(r"([0-9][0-9,]*+(?:\.[0-9]++)?)(?:/[0-9]++)?\Z")
_PAIR = re.compile(r"=|[^\W\d]: ")
_HAS_NUMBER = re.compile(r"(?<![\w@.(:-])[0-9]++(?![\w-])")
_MAX_ROW = 300
_SPLIT = known.any_of(known.SPLITS)
_SPLIT_HEADER = re.compile(rf"(?<![\w-])({_SPLIT}(?:[ \t{RULES}]++{_SPLIT})++)[ \t{RULES}]*+\n")
_ENDS_IN_CELLS = re.compile(rf"[0-9%A-][ \t{RULES}]++[-0-9N][\w./%+-]*+[ \t{RULES}]*+\n")
_TOTALS = {"all", "total", "overall"}


@dataclass(frozen=True, slots=True)
class Row:
    fields: list[Field]
    step: Span | None
    counters: tuple[Span, ...]


class Tables:
    def __init__(self, heads: frozenset[str], step: str | None) -> None:
        self._heads, self._step = heads, step
        # The headings of the table in progress, and a line that may be the next table's.
        self._header = self._proposed = ""
        self._patience = 0.0

    @property
    def active(self) -> bool:
        """While this holds, any line may be a row."""
        return bool(self._header or self._proposed)

    @property
    def labels(self) -> list[str]:
        return [cell[0] for cell in _cells(self._header, _WIDE_CELL)]

    def take(self, line: str) -> Row | None:
        text = _BAR.sub("", line, count=1)
        if prefix := _PREFIX.match(text):
            text = " " * prefix.end() + text[prefix.end() :]
        if not any(map(str.isalnum, text)):
            return None
        if not _PAIR.search(text):
            if self._proposed and (row := self._row(self._proposed, text)):
                self._header, self._proposed = self._proposed, ""
                return row
            if self._header and (row := self._row(self._header, text)):
                return row
            if self._is_header(text):
                # Three spaced-out headings are no sentence, and a progress bar may run long before the first row.
                is_certain = len(_cells(text, _WIDE_CELL)) > 2 and not self._header
                self._proposed, self._patience = text, math.inf if is_certain else _MAX_LINES_BEFORE_ROWS
                return None
        self._patience -= line[-1] != "\r"
        if self._patience < 0:
            self._proposed = ""
        return None

    def _is_header(self, text: str) -> bool:
        words = re.split(rf"[\s,{RULES}]+", text.strip(f" \t{RULES}"))
        if len(words) < 2 or _HAS_NUMBER.search(text) or text.endswith((".", ":")):
            return False
        is_spaced_out = len(_cells(text, _WIDE_CELL)) > 1
        if any(name in words or (" " in name and name in text) for name in (*self._heads, self._step or "\n")):
            return is_spaced_out or known.PROSE.isdisjoint(map(str.lower, words))
        # The rows of another table must not be read as this one's.
        return is_spaced_out and bool(self._header)

    def _row(self, header: str, text: str) -> Row | None:
        cells = _cells(text, _WIDE_CELL if "\t" in text.strip() else _NARROW_CELL)
        numeric = [_NUMERIC.match(cell[0]) is not None for cell in cells]
        if len(cells) < 2 or 2 * sum(numeric) < len(cells):
            return None
        if not (columns := _align(header, cells)):
            return None
        # Text in the first cells names the row, as does any cell to the left of the first heading.
        named = max(numeric.index(True), len(cells) - len(columns))
        tags = tuple(word for cell in cells[:named] for word in cell[0].split() if word.lower() not in _TOTALS)
        tags += tuple(cell[0] for cell in cells[named:] if cell[0].lower() in known.TAGS)
        fields, step, counters = [], None, []
        for heading, cell in columns:
            if counted := _STEP.match(text, *cell.span()):
                step = counted.span(1) if heading == self._step else step
                counters += [counted.span(1)] if heading.lower() in known.COUNTERS else []
            name = Name(heading)
            head = heading if heading in self._heads else name.head
            if head in self._heads and _NUMERIC.match(cell[0].lstrip("*")):
                value = _VALUE.match(text, *cell.span())
                words = tuple(heading.removesuffix(head).split())
                number, unreadable = (value.span(1), None) if value else (None, cell.span())
                fields.append(Field(head=head, words=words, tags=tags, number=number, unreadable=unreadable))
        return Row(fields, step, tuple(counters))


class SplitColumns:
    """A table with a column for each split and a row for each metric, as in "loss | 0.9 | 0.6"."""

    def __init__(self, heads: frozenset[str]) -> None:
        names = "|".join(map(re.escape, sorted(heads)))
        cell = rf"[ \t{RULES}]++(?:{NUMBER}%?|N/A|-)"
        self._row = re.compile(rf"((?:{WORD} )*?){WORD_STARTS}({names})((?:{cell}){{2,4}})[ \t{RULES}]*+\n")
        self._columns: list[str] = []

    def take(self, line: str, before: str) -> list[Field]:
        """`before` is the output that precedes the line."""
        if not (_ENDS_IN_CELLS.search(line, max(len(line) - 40, 0)) and (row := self._row.search(line[:_MAX_ROW]))):
            return []
        for header in _SPLIT_HEADER.findall(before):
            self._columns = re.findall(r"\w+", header)
        cells = list(re.finditer(rf"[^\s{RULES}%]+", row[3]))
        if len(cells) != len(self._columns) and not _RULE.search(row[3]):
            return []
        # With no headings to tell them apart, the cells make the name ambiguous.
        tags = [(column,) for column in self._columns] if len(cells) == len(self._columns) else [()] * len(cells)
        start, words = row.start(3), tuple(row[1].split())
        return [
            Field(head=row[2], words=words, tags=tag, number=(start + cell.start(), start + cell.end()))
            for tag, cell in zip(tags, cells, strict=True)
            if cell[0] not in ("N/A", "-")
        ]


def _cells(text: str, unruled: re.Pattern[str]) -> list[re.Match[str]]:
    return list((_RULED_CELL if _RULE.search(text) else unruled).finditer(text))


def _align(header: str, cells: list[re.Match[str]]) -> list[tuple[str, re.Match[str]]]:
    """Each cell with its heading: in order if there are as many of both, and otherwise by their place on the line."""
    wide = _cells(header, _WIDE_CELL)
    for headings in (wide, _cells(header, _NARROW_CELL)):
        if len(headings) == len(cells) and (headings is wide or cells[0].end() > wide[0].start()):
            return [(heading[0], cell) for heading, cell in zip(headings, cells, strict=True)]
    columns = {}
    for cell in cells:
        above = [heading for heading in wide if heading.start() < cell.end() and cell.start() < heading.end()]
        if len(above) == 1 and above[0].start() not in columns:
            columns[above[0].start()] = above[0][0], cell
        elif columns or above:
            return []
    return list(columns.values()) if len(columns) > 1 else []
