"""Tables printed in a log: a line of headings, then rows of numbers with any other lines between them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from kubesweep_sidecar.reading import vocabulary as known
from kubesweep_sidecar.reading.counters import STEP, ZEROED
from kubesweep_sidecar.reading.fields import NUMBER, RULES, WORD, WORD_STARTS, Field, Span
from kubesweep_sidecar.reading.labels import Name
from kubesweep_sidecar.reading.rows import Rows

# Lines that may stand between the headings and the first row, not counting rules and redraws.
_MAX_LINES_BEFORE_ROWS = 3
# A progress bar after the last cell, or a logger's prefix before the first.
_BAR = re.compile(r": ++[0-9]++%.*|\s+\Z", re.DOTALL)
_PREFIX = re.compile(
    r".{0,60}?\b(?:INFO|DEBUG)\b(?::[\w.]++:|[ \]:-]*?(?:[\w.]++(?:: | - ))?(?=  |\w|\|))|\[[0-9][0-9:., -]{7,}\]"
)
_TIME_STAMP = re.compile(r"(?:[0-9]{4}-[0-9-]{5}[ T])?[0-9]{2}:[0-9]{2}:[0-9][0-9.,]*+Z?(?= )")
_RULED_CELL = re.compile(rf"[^\s{RULES}](?:[^{RULES}]*[^\s{RULES}])?")
_WIDE_CELL = re.compile(r"\S++(?: \S++)*+")
_NARROW_CELL = re.compile(r"[^\s,;]++(?:,[0-9]{3}(?![0-9.]*+,)(?=[ \t]))*+")
_RULE = re.compile(rf"[{RULES}]")
_NUMERIC = re.compile(r"[-+]?\.?[0-9]|(?i:nan|inf)\Z")
_VALUE = re.compile(rf"\*?({NUMBER})[%*]?(?: ?(?:±|\+/-).*)?\Z")
_STEP = re.compile(rf"(?=[0-9][^eE]{{0,30}}\Z)({STEP})(?:/[0-9][0-9,.]*+[kKM]?)?\Z")
_PAIR = re.compile(r"=|[^\W\d]: ")
_HAS_NUMBER = re.compile(r"(?<![\w@.(:-])[0-9]++(?![\w-])")
_LAST_LINE_WITH_TEXT = re.compile(r"(?s:.*)(?<![^\r\n])((?=[^\r\n]*?[^\W_])[^\r\n]++)")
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
    fold: Span | None


class Tables:
    def __init__(self, heads: frozenset[str], step: str | None, warnings: dict[str, str]) -> None:
        self._heads, self._step = heads, step
        self._names = heads | {step} if step else heads
        self._rows = Rows(step, warnings)
        # Whether a time stamp stood before the headings. If not, one in a row is a cell.
        self._is_stamped = False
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

    @property
    def expects_row(self) -> bool:
        """While this holds, every line counts."""
        return bool(self._proposed) and self._patience < math.inf

    def lines_to_read(self, block: str, start: int, end: int) -> Iterator[Span]:
        """The lines that may be rows or headings. Lines that differ only in their digits are tested once."""
        shapes = block[start:end].encode().translate(ZEROED).replace(b"\r", b"\n").decode().split("\n")[:-1]
        if wanted := set(filter(self._may_matter, set(shapes))):
            for shape in shapes:
                if shape in wanted:
                    yield start, start + len(shape) + 1
                start += len(shape) + 1

    def pass_over(self, text: str) -> None:
        """Lines that are neither rows nor headings. Only the last one bears on the next row."""
        if last := _LAST_LINE_WITH_TEXT.match(text):
            self.take(last[1] + "\n")

    def take(self, line: str) -> Row | None:
        text = _without_frame(line)
        if not any(map(str.isalnum, text)):
            return None
        if not _PAIR.search(text):
            stamp = _TIME_STAMP.match(text)
            unstamped = _blank(text, stamp)
            text = unstamped if self._is_stamped else text
            if self._proposed and (columns := _columns(self._proposed, text)):
                self._rows.start(is_same_table=self._proposed == self._header)
                self._header, self._proposed = self._proposed, ""
            else:
                columns = _columns(self._header, text)
            if columns:
                is_own = self._rows.accepts(
                    {heading: cell[0] for heading, cell in columns}, is_spaced_out="  " in text.strip()
                )
                return self._row(text, columns) if is_own else Row([], None, (), None)
            if self._is_other_header(unstamped):
                self._rows.enter_other_table()
                self._proposed = ""
                return None
            if self._is_own_header(unstamped):
                # Three widely spaced words are headings rather than a sentence, and a progress bar may run long before
                # the first row.
                is_certain = len(_cells(unstamped, _WIDE_CELL)) > 2 and not self._header
                self._proposed, self._patience = unstamped, math.inf if is_certain else _MAX_LINES_BEFORE_ROWS
                self._is_stamped = stamp is not None
                return None
        self._rows.interrupt(by_headings=self._may_be_headings(text))
        self._patience -= line[-1] != "\r"
        if self._patience < 0:
            self._proposed = ""
        return None

    def _may_matter(self, shape: str) -> bool:
        text = _without_frame(shape)
        if _PAIR.search(text):
            return False
        texts = {text, _blank(text, _TIME_STAMP.match(text))}
        return any(_row_cells(each) or self._has_name(each) for each in texts)

    def _has_name(self, shape: str) -> bool:
        names = (name.encode().translate(ZEROED).decode() for name in self._names)
        return not _HAS_NUMBER.search(shape) and (
            len(_cells(shape, _WIDE_CELL)) > 1 or any(name in shape for name in names)
        )

    def _may_be_headings(self, text: str) -> bool:
        """Whether the line could head another table as wide as this one. It could also be a short message."""
        return not _PAIR.search(text) and 0 < len(_heading_words(text)) == self._rows.width

    def _is_own_header(self, text: str) -> bool:
        """Whether the line heads a table with a column for a metric or the step."""
        words = _heading_words(text)
        if not any(name in words or (words and " " in name and name in text) for name in self._names):
            return False
        return len(_cells(text, _WIDE_CELL)) > 1 or known.PROSE.isdisjoint(map(str.lower, words))

    def _is_other_header(self, text: str) -> bool:
        if not (self._header and (words := _heading_words(text))) or self._is_own_header(text):
            return False
        return len(_cells(text, _WIDE_CELL)) > 1 or words[0] == self._header.split()[0]

    def _row(self, text: str, columns: list[tuple[str, re.Match[str]]]) -> Row:
        cells = _row_cells(text)
        numeric = [_NUMERIC.match(cell[0]) is not None for cell in cells]
        # Text in the first cells names the row, as does any cell to the left of the first heading.
        named = max(numeric.index(True), len(cells) - len(columns))
        tags = tuple(word for cell in cells[:named] for word in cell[0].split() if word.lower() not in _TOTALS)
        tags += tuple(cell[0] for cell in cells[named:] if cell[0].lower() in known.TAGS)
        fields, step, counters, fold = [], None, [], None
        for heading, cell in columns:
            if counted := _STEP.match(text, *cell.span()):
                step = counted.span(1) if heading == self._step else step
                counters += [counted.span(1)] if heading.lower() in known.COUNTERS else []
                fold = counted.span(1) if heading.lower() in ("fold", "seed") and heading != self._step else fold
            name = Name(heading)
            head = heading if heading in self._heads else name.head
            if head in self._heads and _NUMERIC.match(cell[0].lstrip("*")):
                value = _VALUE.match(text, *cell.span())
                words = tuple(heading.removesuffix(head).split())
                number, unreadable = (value.span(1), None) if value else (None, cell.span())
                fields.append(Field(head=head, words=words, tags=tags, number=number, unreadable=unreadable))
        return Row(fields, step, tuple(counters), fold)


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


def _without_frame(line: str) -> str:
    text = _BAR.sub("", line, count=1)
    return _blank(text, _PREFIX.match(text))


def _blank(text: str, prefix: re.Match[str] | None) -> str:
    return " " * prefix.end() + text[prefix.end() :] if prefix else text


def _heading_words(text: str) -> list[str]:
    """Empty unless the text could be headings."""
    words = re.split(rf"[\s,;{RULES}]+", text.strip(f" \t{RULES}"))
    return [] if len(words) < 2 or _HAS_NUMBER.search(text) or text.endswith((".", ":")) else words


def _row_cells(text: str) -> list[re.Match[str]]:
    """Empty unless at least half of the cells are numbers."""
    cells = _cells(text, _WIDE_CELL if "\t" in text.strip() else _NARROW_CELL)
    numeric = sum(_NUMERIC.match(cell[0]) is not None for cell in cells)
    return cells if 1 < len(cells) <= 2 * numeric else []


def _cells(text: str, unruled: re.Pattern[str]) -> list[re.Match[str]]:
    return list((_RULED_CELL if _RULE.search(text) else unruled).finditer(text))


def _columns(header: str, text: str) -> list[tuple[str, re.Match[str]]]:
    """Each cell with its heading: by the bars before it, by its order, or else by its place on the line."""
    if not (header and (cells := _row_cells(text))):
        return []
    wide = _cells(header, _WIDE_CELL)
    if len(_RULE.findall(header)) == len(_RULE.findall(text)) > 0 and len(cells) < len(wide):
        by_bars = {len(_RULE.findall(header, 0, heading.start())): heading[0] for heading in wide}
        placed = ((len(_RULE.findall(text, 0, cell.start())), cell) for cell in cells)
        return [(by_bars[bars], cell) for bars, cell in placed if bars in by_bars]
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
