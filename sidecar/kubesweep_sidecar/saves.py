"""Tells from listings of a checkpoint folder whether it holds a whole checkpoint, and of which step.

A script trains, saves and reports in turn, so the folder is whole whenever the script trains or reports. From outside,
a listing is known to be whole in three cases:

1. It was there well before a report, and did not change for half a step after it.
2. It was there at about the time of a report, and the next change began to write the same files again.
3. The files written since the last whole listing are those of an earlier save, and the same one came last.

The first two cases are seen late, and teach which files a save writes. The third uses that to answer at once.
Nothing here reads the disk or the clock.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

# A report may be read this long after it was printed: a pipe through `tee`, or a metrics file that is polled.
_REPORT_DELAY_SECONDS = 0.25
_STILL_SECONDS = 0.05
# In case 2, a listing that lasted for less than this share of the time between two saves was part of a save.
_SHORTEST_TRAINING_SHARE = 0.1
_MAX_STATES = 64
# Step numbers, scores and hashes, which differ between the names of one save and the next.
_VARYING = re.compile(r"[-+]?[0-9a-f]*[0-9][0-9a-f]*")
_DIGITS = 4


class Entry(NamedTuple):
    """A file. For a folder, whose path ends in a slash, all three are 0."""

    size: int
    changed_at_ns: int
    inode: int


# By path, relative to the checkpoint folder.
Listing = dict[str, Entry]
# The files of one save in the order of writing, each as a short hash of its path without the varying parts.
SavePattern = str


class _Report(NamedTuple):
    at: float
    step: float


@dataclass(slots=True, kw_only=True)
class _State:
    """A listing with no file open for writing, and when it was seen."""

    listing: Listing
    since: float
    until: float = math.inf
    # The latest report before it, the first change to the folder after that report, and the first report after it.
    report_before: _Report | None = None
    writing_began: float = 0
    report_after: _Report | None = None
    near_report: bool = False
    # When the first report came that it had certainly been there for.
    covered_report_at: float = math.inf


class SaveWatcher:
    def __init__(self, initial: Listing, *, step: float, now: float) -> None:
        """`initial` is the folder before the trainer started, which holds `step`."""
        self.known: set[SavePattern] = set()
        self.learned: list[SavePattern] = []
        self.open_file: str | None = None
        # The time between the last two reports. Until there are two, it includes the script's start-up.
        self.step_seconds = math.inf
        # The first is whole, and holds `_whole_step`.
        self._states = [_State(listing=initial, since=-math.inf)]
        self._whole_step = step
        self._started_at = self._changed_at = now
        self._report: _Report | None = None
        self._first_change_since_report: float | None = None

    def note_report(self, step: float, now: float) -> None:
        is_first = self._report is None
        self.step_seconds = now - (self._report.at if self._report else self._started_at)
        self._report, self._first_change_since_report = _Report(now, step), None
        for state in self._states:
            state.report_after = state.report_after or self._report
            state.near_report |= now <= state.until + self._delay
        # Files from before the first report may be the first save or only the script's settings. The next step tells.
        current = self._states[-1]
        if not is_first and current.until == math.inf and now - current.since >= self._delay:
            current.covered_report_at = min(current.covered_report_at, now)

    def observe(self, listing: Listing, open_file: str | None, now: float) -> None:
        self.open_file, current = open_file, self._states[-1]
        if open_file or current.until < math.inf or listing != current.listing:
            current.until, self._changed_at = min(current.until, now), now
            began = self._first_change_since_report = self._first_change_since_report or now
            if not open_file:
                near = self._report is not None and now - self._report.at <= self._delay
                state = _State(listing=listing, since=now, report_before=self._report, writing_began=began)
                state.near_report = near
                self._states.append(state)
                del self._states[1:-_MAX_STATES]
        while self._advance(now):
            pass

    def whole_step(self, now: float) -> float | None:
        """The step that the folder holds, if it is known to be whole now."""
        base, current = self._states[0], self._states[-1]
        if current.until < math.inf:
            return None
        if current.listing == base.listing:
            return self._whole_step
        paths = _written(base.listing, current.listing)
        files = Counter(map(_kind, paths))
        newest = max((current.listing[path].changed_at_ns for path in paths), default=0)
        last = {_kind(path) for path in paths if current.listing[path].changed_at_ns == newest}
        saves = [_kinds_in(pattern) for pattern in self.known]
        if not any(Counter(save) == files and save[-1] in last for save in saves):
            return None
        # For example, a best.pt that follows last.pt only when the score has improved.
        may_go_on = any(files < Counter(save) and save[0] in files for save in saves)
        needed = self.step_seconds / 2 if may_go_on else min(_STILL_SECONDS, self.step_seconds / 4)
        return self._step_in(current) if now - current.since >= needed else None

    def step_to_pause_at(self, now: float) -> float | None:
        """As `whole_step`, but None while a short wait may bring the checkpoint and the reports level."""
        step, report = self.whole_step(now), self._report
        if step is None or report is None:
            return step
        # The latest report's step was saved before this save, so the report of this one is yet to come.
        is_ahead = len(self._states) > 1 and self._states[-1].report_after is None and self._whole_step >= report.step
        patience = 1.25 if is_ahead else 0.5 if step < report.step else 0
        return step if now - report.at >= patience * self.step_seconds else None

    def may_be_saving(self, now: float) -> bool:
        return self.whole_step(now) is None and now - self._changed_at < 2 * self._delay

    @property
    def _delay(self) -> float:
        """With long steps the folder is listed less often, so its changes are seen late too."""
        return max(_REPORT_DELAY_SECONDS, min(self.step_seconds / 25, 2) if self._report else 0)

    def _advance(self, now: float) -> bool:
        """Finds the next listing that case 1 or 2 shows to be whole, and drops those before it."""
        for index, state in enumerate(self._states[1:], 1):
            repeats_from = self._start_of_repeated_save(index)
            if repeats_from is None and min(state.until, now) - state.covered_report_at < self.step_seconds / 2:
                continue
            base, first_report = self._states[0], state.report_after
            only_settings = state.report_before is None and first_report and first_report.at - state.since > self._delay
            if (repeats_from or not only_settings) and _written(base.listing, state.listing):
                # With and without the files that a script writes once, at its start.
                for start in (base, repeats_from or base):
                    self._learn(_written(start.listing, state.listing))
                self._whole_step = self._step_in(state)
            del self._states[:index]
            return True
        return False

    def _start_of_repeated_save(self, index: int) -> _State | None:
        """For case 2: the state just before the save that ended in `_states[index]`, if the next save repeats it."""
        state, earlier = self._states[index], self._states[: index + 1]
        if not state.near_report or state.until == math.inf:
            return None
        following = (_written(state.listing, later.listing) for later in self._states[index + 1 :])
        if (paths := next(filter(None, following), None)) is None:
            return None
        for before, after in pairwise(earlier):
            if _kind(paths[0]) in map(_kind, _written(before.listing, after.listing)):
                lasted = state.until - state.since >= _SHORTEST_TRAINING_SHARE * (state.until - before.until)
                return before if lasted else None
        return None

    def _step_in(self, state: _State) -> float:
        """A save belongs to the report before it, unless the one after it is much nearer."""
        before, after = state.report_before, state.report_after
        if after and (before is None or 4 * (after.at - state.since) < state.writing_began - before.at):
            return after.step
        return before.step if before else self._whole_step

    def _learn(self, paths: Iterable[str]) -> None:
        if (pattern := "".join(map(_kind, paths))) and pattern not in self.known:
            self.known.add(pattern)
            self.learned.append(pattern)


def _written(old: Listing, new: Listing) -> list[str]:
    """The paths that are new or changed, oldest first. Removing an old checkpoint is no part of a save."""
    changed = (path for path, entry in new.items() if old.get(path) != entry)
    return sorted(changed, key=lambda path: (new[path].changed_at_ns, path))


def _kind(path: str) -> str:
    return f"{crc32(_VARYING.sub('#', path).encode(errors='surrogateescape')):08x}"[:_DIGITS]


def _kinds_in(pattern: SavePattern) -> list[str]:
    return [pattern[start : start + _DIGITS] for start in range(0, len(pattern), _DIGITS)]
