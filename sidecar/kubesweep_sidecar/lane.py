"""One lane of a pod: carries out the operator's orders, enforces the limits, and reports."""

import math
import os
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from kubesweep_sidecar.attempt import Attempt, Cause
from kubesweep_sidecar.channel import Channel
from kubesweep_sidecar.link import Link
from kubesweep_sidecar.message import fit
from kubesweep_sidecar.pod import Settings, attempt_name, lane_folder
from kubesweep_sidecar.protocol import MAX_SYNC_BYTES, Order, Report

_MAX_REPORT_BYTES = MAX_SYNC_BYTES - 1024
_FLUSH_SECONDS = 0.005


@dataclass(slots=True, kw_only=True)
class State:
    """All that a lane needs to take over from one whose process was killed. Times are on the monotonic clock."""

    attempt: Attempt | None
    budget_ends_at: float
    order: Order | None = None
    report: Report | None = None
    idle_since: float | None = None
    # Attempts already started, so that none runs twice if a new operator repeats an old order.
    begun: deque[str] = field(default_factory=lambda: deque(maxlen=256))


class Lane:
    def __init__(self, settings: Settings, number: int, state: State, save: Callable[[], None]) -> None:
        self.state, self.terminating, self.launcher_gone = state, False, False
        self._settings, self._number, self._save = settings, number, save
        self._channel = Channel(lane_folder(Path(settings.shared_dir), number))
        self._link = Link(settings, number)

    @property
    def is_busy(self) -> bool:
        return self.state.attempt is not None and not self.state.attempt.exit

    @property
    def wakers(self) -> list[int]:
        """Readable after a start, an exit or an order."""
        return [self._link.doorbell, *([] if self.launcher_gone else [self._channel.events])]

    def start(self) -> None:
        if report := self.state.report:
            self._link.send(report)
        if (attempt := self.state.attempt) and not attempt.exit:
            if self._settings.reuse and attempt.handed_over:
                self._channel.run(attempt.assignment)
            if attempt.stop_cause:
                self._channel.stop(attempt.name, attempt.stop_cause)
        self._link.start()

    def turn(self, readable: list[int]) -> bool:
        """Returns whether there may be more to do at once."""
        state = self.state
        if self._link.doorbell in readable:
            os.read(self._link.doorbell, 4096)
        if received := self._link.order:
            state.order, at = received
            state.budget_ends_at = deadline(at, state.order.seconds_left)
        self.launcher_gone = self._channel.launcher_gone()
        if state.attempt and not state.attempt.exit:
            return self._follow(state.attempt, launcher_gone=self.launcher_gone)
        return self._settings.reuse and not (self.launcher_gone or self.terminating) and self._take_assignment()

    def quit(self) -> None:
        self._channel.quit()

    def flush(self, seconds: float) -> None:
        self._link.flush(seconds)

    def _follow(self, attempt: Attempt, *, launcher_gone: bool) -> bool:
        order = self.state.order
        if attempt.watch(self._channel, order if _name_to_run(order) == attempt.name else None):
            self._save()
        cause = None if attempt.stop_cause else self._reason_to_stop(attempt, launcher_gone=launcher_gone)
        let_finish = order.let_finish if order and cause == "order" else cause == "budget"
        if cause and (cause == "signal" or attempt.may_stop(let_finish=let_finish)):
            attempt.stop(cause)
            self._save()
            self._channel.stop(attempt.name, cause)
        if not attempt.handed_over and not attempt.stop_cause and self._channel.launcher_started():
            attempt.handed_over = True
            self._save()
            self._channel.run(attempt.assignment)
        segment = attempt.spool.segment
        report, more = attempt.advance(self._channel, abandoned=launcher_gone or self._never_starts(attempt))
        if report:
            self.state.report = fit(replace(report, lane=self._number), attempt.assignment.reading, _MAX_REPORT_BYTES)
        # Saved before it is sent, so that a restarted sidecar never reports less. Also save before old spool segments
        # are deleted.
        if report or attempt.spool.segment != segment:
            self._save()
        if report and self.state.report:
            self._link.send(self.state.report)
        return more or attempt.exit is not None

    def _never_starts(self, attempt: Attempt) -> bool:
        """Whether the attempt was stopped before the launcher started, as during the image pull."""
        if attempt.stop_cause and attempt.handed_over and not self._channel.launcher_started():
            self._channel.bar_late_start()
        return attempt.stop_cause is not None and not (attempt.handed_over and self._channel.launcher_started())

    def _reason_to_stop(self, attempt: Attempt, *, launcher_gone: bool) -> Cause | None:
        order = self.state.order
        if order and (order.quit or order.cancel or _name_to_run(order) != attempt.name):
            return "order"
        if time.monotonic() >= self.state.budget_ends_at:
            return "budget"
        if attempt.timed_out:
            return "timeout"
        # A launcher that is running gets the signal itself, and records it.
        return "signal" if self.terminating and (launcher_gone or not self._channel.launcher_started()) else None

    def _take_assignment(self) -> bool:
        state, order, now = self.state, self.state.order, time.monotonic()
        is_wanted = order and (order.cancel or now < state.budget_ends_at) and _name_to_run(order) not in state.begun
        # The next attempt's first report would replace an exit report that has not been sent yet.
        if order and order.run and is_wanted and self._link.flush(_FLUSH_SECONDS):
            if state.attempt:
                self._channel.forget(state.attempt.name)
            shared = Path(self._settings.shared_dir)
            state.attempt, state.idle_since = Attempt(order.run, shared, self._number, handed_over=False), None
            state.begun.append(state.attempt.name)
            return True
        # The wait for the trainer's image does not count as idle time.
        if state.idle_since is None and self._channel.launcher_started():
            state.idle_since = now
        return False


def deadline(now: float, seconds_left: float | None) -> float:
    return math.inf if seconds_left is None else now + seconds_left


def _name_to_run(order: Order | None) -> str | None:
    return attempt_name(order.run.trial, order.run.attempt) if order and order.run else None
