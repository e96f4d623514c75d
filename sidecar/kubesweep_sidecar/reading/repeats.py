"""Tells a new report of the objective from a line that only repeats or recalls one."""

import re
from typing import NamedTuple

from kubesweep_sidecar.reading.counters import ANNOUNCES_BEST
from kubesweep_sidecar.reading.fields import Field
from kubesweep_sidecar.reading.layouts import Layout
from kubesweep_sidecar.reading.steps import Steps

_RECENT_REPORTS = 4
_MAX_WORDS = 500
# "Reverting to epoch 2", with no later count before the value.
_RETURNS = re.compile(r"(?:everting|eloading|estoring|olling back)[a-z ]{1,40}(?:epoch|step) [0-9]++[^0-9]*+\Z")
_LAST_OF = re.compile(r"\[ *+([0-9]++)/ *+\1\]")


class Sighting(NamedTuple):
    """A value of the objective, with the line that it is on."""

    value: float
    line: str
    layout: Layout
    counters: list[str]
    # None where a user's pattern captured the value.
    field: Field | None
    # The step that the value would have, and whether the line itself gives it.
    step: float | None
    has_step: bool


class Repeats:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        # The latest is last. One rank may print an epoch after another rank has printed the next.
        self._recent: list[Sighting] = []
        # The words of all reports so far.
        self._words: frozenset[str] = frozenset()
        self._clashes = 0

    def forget(self) -> None:
        self._recent, self._words, self._clashes = [], frozenset(), 0

    def is_later(self, counters: list[str]) -> bool:
        return _is_later(counters, self._recent[-1].counters if self._recent else [])

    def accept(self, new: Sighting, *, is_bar: bool) -> None:
        if self._recent and new.layout.wording != self._recent[-1].layout.wording and not is_bar:
            self._check_for_clash(new, self._recent[-1])
        self._recent = [*self._recent[1 - _RECENT_REPORTS :], new]
        if len(self._words) < _MAX_WORDS and not new.layout.wording <= self._words:
            self._words |= new.layout.wording

    def is_repeat(self, new: Sighting, since_report: str, *, recalls: bool) -> bool:
        """`since_report` is the output before the line. With `recalls`, its words name an earlier step."""
        if not self._recent:
            return False
        last, reported = self._recent[-1], self._steps.printed
        # Such as "patience 2/5, loss=0.4" among lines of "epoch 3 loss=0.4".
        is_remark = new.field is not None and not new.layout.wording <= self._words
        if not (new.counters or new.has_step) and _RETURNS.search(since_report) and self._steps.repeats_best(new.value):
            return True
        if new.step is not None and reported is not None:
            if new.step < reported or (new.step == reported and not new.has_step):
                is_remark = is_remark and (new.step < reported or self._quotes_score(new, last))
                return recalls or is_remark or _announces_best(since_report)
            return False
        # What a user's pattern captures is counted as it comes.
        if new.field is None:
            return False
        if (is_remark or new.field.may_repeat) and not self.is_later(new.counters) and self._quotes_score(new, last):
            return True
        if not new.counters:
            return _announces_best(since_report) and self._steps.repeats_best(new.value)
        if "poch" in new.line and any((old.counters, old.value) == (new.counters, new.value) for old in self._recent):
            return True
        if new.counters == last.counters:
            return new.value == last.value and not self._counts_batches(new, since_report)
        goes_back = _is_later(last.counters, new.counters)
        return goes_back and ((is_remark and not new.layout.names_batch) or self._steps.repeats_best(new.value))

    def _quotes_score(self, new: Sighting, last: Sighting) -> bool:
        """Whether the value is the last or the best score, as far as its decimals go."""
        text = new.line[slice(*new.field.number)] if new.field and new.field.number else ""
        decimals = len(text.partition(".")[2])
        scores = [last.value] if new.counters or last.layout.names_batch else [last.value, self._steps.best()]
        return any(new.value in (score, round(score, max(decimals, 2))) for score in scores)

    def _counts_batches(self, new: Sighting, since_report: str) -> bool:
        """Whether the line's counters start again in each epoch, as in "Epoch 2" and then "step 50/50"."""
        if "poch" in new.line:
            return False
        is_constant = all(old.counters == new.counters for old in self._recent)
        return "poch" in since_report or (is_constant and _LAST_OF.search(new.line) is not None)

    def _check_for_clash(self, new: Sighting, last: Sighting) -> None:
        """Two kinds of line that each give a value in every step may be two metrics with one label."""
        same_step = not self.is_later(new.counters) if new.step is None else new.step == last.step
        # An epoch's summary rightly replaces its last batch, and a bar's last drawing those before it.
        sums_up = new.step is not None and last.layout.names_batch and last.counters != new.counters
        sums_up = sums_up or last.line[-1] == "\r" or "%|" in last.line
        if same_step and not sums_up and new.field and new.value != last.value:
            self._clashes += 1
            if self._clashes > 2:
                self._steps.warnings["SeveralValues"] = (
                    f"Differently worded lines give {self._steps.reading.objective!r} different values in one step; "
                    "if they are different metrics, print them under different names or set metrics.patterns."
                )


def _announces_best(text: str) -> bool:
    return "est" in text and ANNOUNCES_BEST.search(text) is not None


def _is_later(counters: list[str], others: list[str]) -> bool:
    def first(texts: list[str]) -> int:
        return int(re.sub(r"[^0-9,].*|,", "", texts[0])[:18]) if texts else -1

    return bool(counters) and first(counters) > first(others)
