"""Tells from listings of a checkpoint folder whether it holds a whole checkpoint, and of which step.

A script trains, saves and reports in turn, so the folder is whole whenever the script trains or reports. From outside,
a listing is known to be whole in three cases:

1. It was there well before a report, and did not change for half a step after it.
2. It was there at about the time of a report, and the next change began the same save again.
3. The files written since the last whole listing are those of an earlier save, and the same one came last.

The first two cases are known only afterwards, and show which files a save writes. The third uses that to answer at
once. Nothing here reads the disk or the clock.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from kubesweep_sidecar.listings import Listing, SavePattern, WriteOrder, kind_of, kinds_in, written_between

# A report may be read this long after it was printed: a pipe through `tee`, or a metrics file that is polled.
_REPORT_DELAY_SECONDS = 0.25
_STILL_SECONDS = 0.05
_MAX_STATES = 64


class _Report(NamedTuple):
    at: float
    step: float


@dataclass(slots=True, kw_only=True)
class _State:
    """A listing with no file open for writing, and when it was seen."""

    listing: Listing
    # The paths that were written since the state before, in order.
    written: list[str]
    # The longest time without a listing since the state before. Writes that were repeated in it are seen only once.
    longest_gap: float = 0
    # Its first and last sighting, and the first sighting of anything else.
    since: float
    seen_at: float
    until: float = math.inf
    # The latest report before it, the first change to the folder after that report, and the first report after it.
    report_before: _Report | None = None
    writing_began: float = 0
    report_after: _Report | None = None
    near_report: bool = False
    # The time of the first report at which this listing was certainly current.
    covered_report_at: float = math.inf

    @property
    def seconds(self) -> float:
        """How long it certainly lasted. On a busy machine, `until` may be much later than its end."""
        return self.seen_at - self.since


class SaveWatcher:
    def __init__(self, initial: Listing, *, step: float, now: float) -> None:
        """`initial` is the folder before the trainer started, which holds `step`."""
        self.known: set[SavePattern] = set()
        self.learned: list[SavePattern] = []
        self.open_file: str | None = None
        # The longer of the last two times between reports, because a report that is read late shortens the next one.
        # Until there are two reports, it is the time to the first, which includes the script's start-up.
        self.step_seconds = math.inf
        self._last_interval = 0.0
        # The first is whole, and holds `_whole_step`.
        self._states = [_State(listing=initial, written=[], since=-math.inf, seen_at=now)]
        self._whole_step = step
        self._started_at = self._changed_at = self._listed_at = now
        self._listing = initial
        self._report: _Report | None = None
        self._first_change_since_report: float | None = None
        # Since the last state that was seen twice: what was written, and the longest time without a listing.
        self._written: list[str] = []
        self._longest_gap = 0.0

    def note_report(self, step: float, now: float) -> None:
        is_first = self._report is None
        interval = now - (self._report.at if self._report else self._started_at)
        self.step_seconds, self._last_interval = max(interval, self._last_interval), 0 if is_first else interval
        self._report, self._first_change_since_report = _Report(now, step), None
        for state in self._states:
            state.report_after = state.report_after or self._report
            state.near_report |= now <= state.until + self._delay
        # Files from before the first report may be the first save or only the script's settings. The next step tells.
        current = self._states[-1]
        if not is_first and current.until == math.inf and now - current.since >= self._delay:
            current.covered_report_at = min(current.covered_report_at, now)

    def observe(self, listing: Listing, open_file: str | None, *, began: float, now: float) -> None:
        """The listing was made between `began` and `now`."""
        self.open_file, current = open_file, self._states[-1]
        if open_file or current.until < math.inf or listing != current.listing:
            current.until, self._changed_at = min(current.until, now), now
            self._first_change_since_report = self._first_change_since_report or now
            self._longest_gap = max(self._longest_gap, now - self._listed_at)
            self._written += written_between(self._listing, listing)
            # Seen only once, it may show a file in mid-write that was closed before the open files were read.
            if current.seconds == 0 and len(self._states) > 1:
                self._states.pop()
            if not open_file:
                self._add_state(listing, now)
        else:
            current.seen_at, self._written, self._longest_gap = began, [], 0
        self._listing, self._listed_at = listing, began
        while self._advance(now):
            pass

    def whole_step(self, now: float) -> float | None:
        """The step that the folder holds, if it is known to be whole now."""
        base, current = self._states[0], self._states[-1]
        if current.until < math.inf:
            return None
        if current is base or (len(self._states) == 2 and current.listing == base.listing):
            return self._whole_step
        needed = self._seconds_until_whole(len(self._states) - 1)
        return self._step_in(current) if now - current.since >= needed else None

    def step_to_pause_at(self, now: float) -> float | None:
        """As `whole_step`, but None while a short wait may bring the checkpoint and the reports to the same step."""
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

    def _add_state(self, listing: Listing, now: float) -> None:
        report, kinds = self._report, set(map(kind_of, listing))
        state = _State(
            listing=listing,
            # Without temporary files, which a listing shows only by chance.
            written=[path for path in self._written if kind_of(path) in kinds],
            longest_gap=self._longest_gap,
            since=now,
            seen_at=now,
            report_before=report,
            writing_began=self._first_change_since_report or now,
            near_report=report is not None and now - report.at <= self._delay,
        )
        self._states.append(state)
        # The oldest states stay, because they show which file a save begins with.
        del self._states[_MAX_STATES // 2 : -_MAX_STATES // 2]

    def _advance(self, now: float) -> bool:
        """Finds the next listing that case 1 or 2 shows to be whole, and drops those before it."""
        base = self._states[0]
        order = WriteOrder([state.written for state in self._states[1:]], base.listing)
        for index, state in enumerate(self._states[1:], 1):
            start: _State | None
            if self._ends_a_save(index, order):
                start = self._states[order.before_first_save]
            elif state.seen_at - state.covered_report_at >= max(self.step_seconds / 2, _STILL_SECONDS):
                start = None if self._is_settings(state) else base
            else:
                continue
            if start and written_between(base.listing, state.listing):
                # With and without the files that a script writes once, at its start.
                for earlier in (base, start):
                    self._learn(written_between(earlier.listing, state.listing))
                self._whole_step = self._step_in(state)
            del self._states[:index]
            return True
        return False

    def _is_settings(self, state: _State) -> bool:
        first_report = state.report_after
        return state.report_before is None and first_report is not None and first_report.at - state.since > self._delay

    def _ends_a_save(self, index: int, order: WriteOrder) -> bool:
        """Case 2, for `_states[index]`."""
        state = self._states[index]
        if not (self._report and state.near_report and order.save_begins_after(index)):
            return False
        if state.seconds >= self._delay and state.covered_report_at < math.inf:
            return True
        # Part-2 after part-1 looks like epoch-2 after epoch-1, except that it comes sooner.
        period = state.until - self._states[index - 1].until
        if order.only_a_number_changes_after(index) and period < 0.75 * self.step_seconds:
            return False
        if state.seconds >= max(self._delay, self.step_seconds / 4):
            return True
        # It was short enough to be a gap within a save, so the order of the writes must tell.
        if any(other.longest_gap > self.step_seconds / 2 for other in self._states[1 : index + 2]):
            return False
        return state.seconds >= (0.1 if order.is_whole_rounds(index) else 0.5) * self.step_seconds

    def _seconds_until_whole(self, index: int) -> float:
        """Case 3: how long `_states[index]` must last to count as whole. Infinite if it matches no known save."""
        listing = self._states[index].listing
        paths = written_between(self._states[0].listing, listing)
        files = Counter(map(kind_of, paths))
        newest = max((listing[path].changed_at_ns for path in paths), default=0)
        # Of files that differ only in a number, a save ends with the one whose first write came last.
        in_order = dict.fromkeys(path for state in self._states[1 : index + 1] for path in state.written)
        last_of_kind = {kind_of(path): path for path in in_order if path in listing}
        last = {kind for kind, path in last_of_kind.items() if listing[path].changed_at_ns == newest}
        # That order is not known if a whole step may have passed between two listings.
        if any(state.longest_gap > max(self._delay, self._last_interval / 2) for state in self._states[1:]):
            last = {kind for kind in last if files[kind] == 1}
        saves = [kinds_in(pattern) for pattern in self.known]
        if not any(Counter(save) == files and save[-1] in last for save in saves):
            return math.inf
        # For example, a best.pt that follows last.pt only when the score has improved.
        may_go_on = any(files < Counter(save) and save[0] in files for save in saves)
        return self.step_seconds / 2 if may_go_on else min(_STILL_SECONDS, self.step_seconds / 4)

    def _step_in(self, state: _State) -> float:
        """A save belongs to the report before it, unless the one after it is much nearer."""
        before, after = state.report_before, state.report_after
        began = max(state.writing_began, min(self._states[0].until, state.since))
        if after and (before is None or 4 * (after.at - state.since) < began - before.at):
            return after.step
        return before.step if before else self._whole_step

    def _learn(self, paths: Iterable[str]) -> None:
        # Folders have no time of their own, so none may come last.
        in_order = sorted(paths, key=lambda path: not path.endswith("/"))
        if (pattern := "".join(map(kind_of, in_order))) and pattern not in self.known:
            self.known.add(pattern)
            self.learned.append(pattern)
