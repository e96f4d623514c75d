"""The user's own regular expressions, run under a limit on their time."""

import math
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, count, repeat

from kubesweep_sidecar.reading.counters import StepFinder
from kubesweep_sidecar.reading.fields import NUMBER, Span
from kubesweep_sidecar.reading.runs import Run, run_of
from kubesweep_sidecar.reading.steps import Steps, Values

# Of processor time, for one pattern on one block of lines.
MAX_PATTERN_SECONDS = 0.25
MAX_OVERRUNS = 3

_NUMBER = re.compile(NUMBER)
_HEAD = re.compile(r"(?<![\w.-])-?(?:[0-9]+\.?[0-9]*)?\Z")
_COMMA_INSIDE = re.compile(r"[-+]?[0-9]++,[0-9]")
_PLAIN_NUMBERS = re.compile(r"[-+.e0-9]*+")
# The character before a captured number, a line end in place of the number, and the two characters after it.
_WHOLE_NUMBER = re.compile(r"[^-+.0-9]?\n(?:\Z|[^.,eE0-9]|,(?![0-9]))")

# The step and the values that were captured, by the span of their line.
Captured = dict[Span, tuple[float | None, Values]]


@dataclass(frozen=True, slots=True)
class Matches:
    lines: list[str]
    # For each pattern that matched: its matches, and the index of the line of each.
    by_pattern: list[tuple[list[re.Match[str]], list[int]]]


class Patterns:
    def __init__(self, steps: Steps) -> None:
        reading = steps.reading
        self._step_name = reading.step or "step"
        self._warnings = steps.warnings
        self._objective = reading.objective
        self._names = {*steps.names, self._step_name}
        # A group's name is an identifier, so `val_loss` stands for "val/loss" too.
        by_group = {"value": reading.objective, "step": self._step_name}
        by_group |= {re.sub(r"\W", "_", name): name for name in self._names} | {n: n for n in self._names}
        self._overruns: dict[re.Pattern[str], int] = {}
        self._named: dict[str, dict[str, int]] = {}
        for pattern in map(re.compile, reading.patterns):
            named = {by_group[group]: index for group, index in pattern.groupindex.items() if group in by_group}
            if pattern.groupindex and not named:
                self._warnings["AmbiguousPattern"] = (
                    f"No group of {pattern.pattern!r:.80} is named for a metric; call the objective's (?P<value>..)."
                )
                continue
            self._overruns[pattern], self._named[pattern.pattern] = 0, named
        # The names that are left to the patterns alone.
        self.claimed = {name for named in self._named.values() for name in named or [reading.objective]}

    def match(self, block: str) -> Matches:
        lines = block.replace("\r", "\n").split("\n")
        del lines[-1]
        return Matches(lines, [found for pattern in self._overruns if (found := self._matches(pattern, lines))])

    def read(self, matches: Matches) -> Captured:
        found: dict[int, Values] = {}
        for each, indices in matches.by_pattern:
            for match, index in zip(each, indices, strict=True):
                found.setdefault(index, {}).update(self._values(match))
        captured: Captured = {}
        start = counted = 0
        for index, values in sorted(found.items()):
            start += sum(map(len, matches.lines[counted:index])) + index - counted
            captured[start, start + len(matches.lines[index]) + 1] = values.pop(self._step_name, None), values
            counted = index
        return captured

    def run(self, matches: Matches, finder: StepFinder | None, at_least: int) -> tuple[Run, int, int] | None:
        """If the matches are one plain report a line: all but two, the end of the first and the start of the last."""
        if len(matches.by_pattern) != 1:
            return None
        found, indices = matches.by_pattern[0]
        pattern, named = found[0].re, self._named[found[0].re.pattern]
        groups = named or ({self._objective: 1} if pattern.groups == 1 else {})
        if len(found) < at_least or len(set(indices)) < len(found) or "name" in pattern.groupindex:
            return None
        if groups.keys() - {self._step_name} != {self._objective}:
            return None
        lines = [match.string for match in found]
        objectives, printed = _column(found, lines, groups[self._objective]), None
        if self._step_name in groups:
            printed = _column(found, lines, groups[self._step_name])
        elif finder:
            printed = finder.find_all(lines)
        if not objectives or ((self._step_name in groups or finder) and not (printed and printed == sorted(printed))):
            return None
        run = run_of(printed and printed[1:-1], objectives[1:-1], lambda index: lines[index + 1])
        first_end = sum(map(len, matches.lines[: indices[0] + 1])) + indices[0] + 1
        last_start = sum(map(len, matches.lines[: indices[-1]])) + indices[-1]
        return (run, first_end, last_start) if run else None

    def _matches(self, pattern: re.Pattern[str], lines: list[str]) -> tuple[list[re.Match[str]], list[int]] | None:
        if self._overruns[pattern] == MAX_OVERRUNS:
            return None
        try:
            with _time_limit():
                if not (indices := list(compress(count(), map(pattern.search, lines)))):
                    return None
                matching = [lines[index] for index in indices]
                found = list(filter(None, map(pattern.search, matching)))
                if not any(map(pattern.search, matching, map(re.Match.end, found))):
                    return found, indices
                every = [(match, index) for index in indices for match in pattern.finditer(lines[index])]
                return [match for match, _ in every], [index for _, index in every]
        except TimeoutError:
            self._overruns[pattern] += 1
            self._warnings["SlowPattern"] = (
                f"The pattern {pattern.pattern!r:.80} ran for over {MAX_PATTERN_SECONDS} s, so output was skipped; "
                "remove its nested or leading repeats."
            )
            return None

    def _groups(self, match: re.Match[str]) -> dict[str, int]:
        """The group that holds each name's number."""
        pattern, named = match.re, self._named[match.re.pattern]
        if "name" in pattern.groupindex and "value" in pattern.groupindex:
            return {match["name"] if name == self._objective else name: group for name, group in named.items()}
        if named:
            return named
        # A second group inside the first, as in (\d+(\.\d+)?), is part of the number.
        if pattern.groups == 1 or match.start(2) < match.end(1):
            return {self._objective: 1}
        if match[1] and _NUMBER.fullmatch(match[1].strip()):
            self._warnings["AmbiguousPattern"] = (
                f"The pattern {pattern.pattern!r:.80} captures two numbers; name them: (?P<step>..), (?P<value>..)."
            )
        return {(match[1] or "").strip(): 2}

    def _values(self, match: re.Match[str]) -> Iterator[tuple[str, float]]:
        for name, group in self._groups(match).items():
            if name not in self._names or not match[group]:
                continue
            if (number := _whole_number(match, group)) is None:
                self._warnings["UnreadableNumber"] = f"The pattern for {name!r} captured text that is no plain number."
            elif name != self._step_name or math.isfinite(number):
                yield name, number


def _column(matches: list[re.Match[str]], lines: list[str], group: int) -> list[float] | None:
    """The group's numbers, or None if `_whole_number` has to check one of them."""
    spans = list(map(re.Match.span, matches, repeat(group)))
    texts = [line[start:end] for line, (start, end) in zip(lines, spans, strict=True)]
    around = {(line[start - 1 : start], line[end : end + 2]) for line, (start, end) in zip(lines, spans, strict=True)}
    if not _PLAIN_NUMBERS.fullmatch("".join(texts)) or not all(_WHOLE_NUMBER.match("\n".join(each)) for each in around):
        return None
    try:
        numbers = list(map(float, texts))
    except ValueError:
        return None
    return numbers if math.isfinite(sum(numbers)) else None


def _whole_number(match: re.Match[str], group: int) -> float | None:
    r"""From the line rather than the group: (\d+\.\d+) captures 1.5 out of -1.5e-05."""
    line, end = match.string, match.end(group)
    start = end - len(match[group].lstrip())
    if line[start - 1 : start] in "-.0123456789" and (head := _HEAD.search(line, max(0, start - 24), start)):
        start = head.start()
    number = _NUMBER.match(line, start)
    if number is None or line[number.end() : end].strip(" \t%.,;)]}"):
        return None
    # A comma that the pattern itself does not account for, as in 1,234.
    return None if match.end() == number.end() and _COMMA_INSIDE.match(line, start) else float(number[0])


@contextmanager
def _time_limit() -> Iterator[None]:
    """`re` can be interrupted only by a signal, and only the main thread gets those."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_PATTERN_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
