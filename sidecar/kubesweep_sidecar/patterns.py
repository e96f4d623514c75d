"""The user's own regular expressions, run under a limit on their time."""

import math
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from kubesweep_sidecar.pairs import NUMBER
from kubesweep_sidecar.steps import Steps, Values

# Of processor time, for one pattern on one block of lines.
MAX_PATTERN_SECONDS = 0.25
MAX_OVERRUNS = 3

_NUMBER = re.compile(rf"\s*({NUMBER})(?![.,][0-9])")


class Patterns:
    def __init__(self, steps: Steps) -> None:
        reading = steps.reading
        self.step_name = reading.step or "step"
        self._warnings = steps.warnings
        self._objective = reading.objective
        self._names = {*steps.names, self.step_name}
        # A group's name is an identifier, so `val_loss` stands for "val/loss" too.
        self._by_group = {"value": reading.objective, "step": self.step_name}
        self._by_group |= {re.sub(r"\W", "_", name): name for name in self._names} | {n: n for n in self._names}
        self._overruns = {re.compile(pattern): 0 for pattern in reading.patterns}
        # The names that are left to the patterns alone.
        self.claimed = {
            name for pattern in self._overruns for name in self._named_groups(pattern) or [reading.objective]
        }

    def read(self, lines: list[str]) -> dict[int, Values]:
        """What was captured, by the index of the line."""
        found: dict[int, Values] = {}
        for pattern, overruns in self._overruns.items():
            if overruns == MAX_OVERRUNS:
                continue
            try:
                with _time_limit():
                    matches = [
                        (i, list(pattern.finditer(line))) for i, line in enumerate(lines) if pattern.search(line)
                    ]
            except TimeoutError:
                self._overruns[pattern] += 1
                self._warnings["SlowPattern"] = (
                    f"The pattern {pattern.pattern!r:.80} ran for over {MAX_PATTERN_SECONDS} s, so output was skipped; "
                    "remove its nested or leading repeats."
                )
                continue
            for index, matches_in_line in matches:
                if values := dict(pair for match in matches_in_line for pair in self._values(match)):
                    found.setdefault(index, {}).update(values)
        return found

    def _named_groups(self, pattern: re.Pattern[str]) -> dict[str, int]:
        return {self._by_group[group]: i for group, i in pattern.groupindex.items() if group in self._by_group}

    def _groups(self, match: re.Match[str]) -> dict[str, int]:
        """The group that holds each name's number."""
        pattern, named = match.re, self._named_groups(match.re)
        if "name" in pattern.groupindex and "value" in pattern.groupindex:
            return {match["name"]: named.pop(self._objective)} | named
        if named:
            return named
        # A second group inside the first, as in (\d+(\.\d+)?), is part of the number.
        if pattern.groups == 1 or match.start(2) < match.end(1):
            return {self._objective: 1}
        if match[1] and _NUMBER.fullmatch(match[1]):
            self._warnings["AmbiguousPattern"] = (
                f"The pattern {pattern.pattern!r:.80} captures two numbers; name them: (?P<step>..), (?P<value>..)."
            )
        return {(match[1] or "").strip(): 2}

    def _values(self, match: re.Match[str]) -> Iterator[tuple[str, float]]:
        for name, group in self._groups(match).items():
            if name not in self._names or not match[group]:
                continue
            # Read from the line, not the group: (\d+\.\d+) captures 1.5 out of 1.5e-05.
            number = _NUMBER.match(match.string, match.start(group))
            if number is None or match.string[number.end() : match.end(group)].strip(" \t%.,;)]}"):
                self._warnings["UnreadableNumber"] = f"The pattern for {name!r} captured text that is no plain number."
            elif name != self.step_name or math.isfinite(float(number[1])):
                yield name, float(number[1])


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
