"""The headings that an indented line stands under, as in indented JSON or below "Validation:"."""

import re
from functools import cache

from kubesweep_sidecar.reading import vocabulary as known
from kubesweep_sidecar.reading.fields import Splitter

_MAX_DEPTH = 16
_MAX_HEADING = 200
_KEY = re.compile(r"([^\W\d][\w/-]*):\s*\Z")
_FILLER = known.COUNTERS | known.IGNORED | {"results", "metrics", "phase", "summary", "scores", "model", "trial"}
_SECTION = re.compile(
    rf"(?m)^[-=*#\[<> ]*+({known.any_of(known.SPLITS)})(?: (?i:results|metrics|set|phase|scores))*+[-=*#\]<>:. ]*+$"
    rf"|\b{known.any_of(known.COUNTERS)}\W{{0,4}}[0-9]"
)
# How far above a value its section's heading is looked for, in characters.
_SECTION_LENGTH = 400


class Sections:
    """Headings such as "--- test ---" above lines that are not indented.

    Nothing marks where such a section ends, so they count only in a log whose first value stands in one.
    """

    def __init__(self) -> None:
        self.current: tuple[str, ...] = ()
        self.is_possible = True

    def of_line_after(self, before: str) -> tuple[str, ...]:
        # An epoch or a step between the heading and the line shows that it heads more than these values.
        found = _SECTION.findall(before, max(len(before) - _SECTION_LENGTH, 0))
        if found and found[-1]:
            self.current = (found[-1],)
        self.is_possible = bool(self.current)
        return self.current


@cache
def _last_line_indented_less(depth: int) -> re.Pattern[str]:
    return re.compile(rf"(?s:.*)(?<![^\r\n])([ \t]{{0,{depth - 1}}}+)(\S[^\r\n]*+)")


class Headings:
    def __init__(self, splitter: Splitter) -> None:
        self._splitter = splitter
        # The latest line at each depth, outermost first, with its indentation.
        self._outline: list[tuple[int, str]] = []
        self._words: dict[str, tuple[str, ...]] = {}

    def pass_over(self, block: str, start: int, end: int) -> None:
        """Take note of these lines, which follow those of the last call."""
        lines: list[tuple[int, str]] = []
        depth = _MAX_HEADING
        while depth and (found := _last_line_indented_less(depth).match(block, start, end)):
            depth, end = len(found[1]), found.start(1)
            lines.insert(0, (depth, found[2][:_MAX_HEADING]))
        self._outline = [*(entry for entry in self._outline if entry[0] < depth), *lines][:_MAX_DEPTH]

    def of_last_line(self) -> tuple[str, ...]:
        self._words = {
            line: self._words[line] if line in self._words else self._words_of(line) for _, line in self._outline[:-1]
        }
        return tuple(word for words in self._words.values() for word in words)

    def _words_of(self, line: str) -> tuple[str, ...]:
        if "{" in line:
            return tuple(word for key in self._splitter.split(line).keys for word in key)
        # Hugging Face's closing summary, which repeats the last evaluation.
        if line.startswith("*****") and " metrics " in line:
            return (*(word for word in line.split() if word in known.SPLITS), "metrics")
        words = [word for word in re.findall(r"[^\W\d]+", line) if word.lower() not in _FILLER]
        if key := _KEY.match(line):
            return (key[1],) if words else ()
        if len(words) == 1 or line.rstrip().endswith(":"):
            return tuple(word for word in words if word.lower() in known.TAGS or word.lower() == "best")
        return ()
