"""The sidecar's loop: carries out the operator's orders, enforces the limits, and reports."""

import math
import os
import pickle
import select
import signal
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from kubesweep_sidecar.attempt import Attempt, Cause
from kubesweep_sidecar.channel import Channel
from kubesweep_sidecar.link import Link
from kubesweep_sidecar.message import fit
from kubesweep_sidecar.pod import SETTINGS_VARIABLE, Settings, attempt_name
from kubesweep_sidecar.protocol import MAX_SYNC_BYTES, Order, Report
from kubesweep_sidecar.wire import decode, encode

# Output is read at this pace, in batches. A start, an exit and an order wake the loop at once.
_TICK_SECONDS = 0.02
_LAST_POST_SECONDS = 2.0
_MAX_REPORT_BYTES = MAX_SYNC_BYTES - 1024


@dataclass(slots=True, kw_only=True)
class State:
    """All that a worker needs to take over from one that was killed. Times are on the monotonic clock."""

    attempt: Attempt | None
    budget_ends_at: float
    order: Order | None = None
    report: Report | None = None
    idle_since: float | None = None
    # Against an operator that has just taken over, and repeats an order from before.
    begun: deque[str] = field(default_factory=lambda: deque(maxlen=256))


class Worker:
    def __init__(self, settings: Settings, state: State, save: Callable[[bytes], None]) -> None:
        self._settings, self._state, self._save = settings, state, save
        self._channel = Channel(Path(settings.shared_dir))
        self._link = Link(settings)
        self._terminating = False

    def run(self) -> None:
        # The trainer gets SIGTERM at the same moment, and what it does then must still be reported.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminating", True))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        self._resume()
        self._link.start()
        while self._turn():
            pass
        self._leave()

    def _resume(self) -> None:
        if report := self._state.report:
            self._link.send(report)
        if (attempt := self._state.attempt) and not attempt.exit:
            if self._settings.reuse and attempt.handed_over:
                self._channel.run(attempt.assignment)
            if attempt.stop_cause:
                self._channel.stop(attempt.name, attempt.stop_cause)

    def _turn(self) -> bool:
        """False once the pod has nothing more to do."""
        state = self._state
        if received := self._link.order:
            state.order, at = received
            state.budget_ends_at = _deadline(at, state.order.seconds_left)
        launcher_gone = self._channel.launcher_gone()
        if state.attempt and not state.attempt.exit:
            self._follow(state.attempt, launcher_gone=launcher_gone)
            return True
        if launcher_gone or not self._settings.reuse or self._terminating or (state.order and state.order.quit):
            return False
        return self._await_assignment()

    def _follow(self, attempt: Attempt, *, launcher_gone: bool) -> None:
        order = self._state.order
        if attempt.watch(self._channel, order if _name_to_run(order) == attempt.name else None):
            self._save_state()
        cause = None if attempt.stop_cause else self._reason_to_stop(attempt, launcher_gone=launcher_gone)
        let_finish = order.let_finish if order and cause == "order" else cause == "budget"
        if cause and (cause == "signal" or attempt.may_stop(let_finish=let_finish)):
            attempt.stop(cause)
            self._save_state()
            self._channel.stop(attempt.name, cause)
        if not attempt.handed_over and not attempt.stop_cause and self._channel.launcher_started():
            attempt.handed_over = True
            self._save_state()
            self._channel.run(attempt.assignment)
        segment = attempt.spool.segment
        report, more = attempt.advance(self._channel, abandoned=launcher_gone or self._never_starts(attempt))
        if report:
            self._state.report = fit(report, attempt.assignment.reading, _MAX_REPORT_BYTES)
        # Saved before it is sent, so that a successor never reports less. Older segments are about to go.
        if report or attempt.spool.segment != segment:
            self._save_state()
        if report and self._state.report:
            self._link.send(self._state.report)
        if not more and not attempt.exit:
            self._wait()

    def _never_starts(self, attempt: Attempt) -> bool:
        """One that is stopped while the trainer's image is still on its way ends without the launcher."""
        if attempt.stop_cause and attempt.handed_over and not self._channel.launcher_started():
            self._channel.bar_late_start()
        return attempt.stop_cause is not None and not (attempt.handed_over and self._channel.launcher_started())

    def _reason_to_stop(self, attempt: Attempt, *, launcher_gone: bool) -> Cause | None:
        order = self._state.order
        if order and (order.quit or _name_to_run(order) != attempt.name):
            return "order"
        if time.monotonic() >= self._state.budget_ends_at:
            return "budget"
        if attempt.timed_out:
            return "timeout"
        # A launcher that is running gets the signal itself, and records it.
        return "signal" if self._terminating and (launcher_gone or not self._channel.launcher_started()) else None

    def _await_assignment(self) -> bool:
        state, now = self._state, time.monotonic()
        order = state.order
        fresh = _name_to_run(order) not in state.begun and now < state.budget_ends_at
        # The next attempt's first report would replace an exit that is not out yet.
        if order and order.run and fresh and self._link.flush(_TICK_SECONDS):
            if state.attempt:
                self._channel.forget(state.attempt.name)
            state.attempt, state.idle_since = Attempt(order.run, self._channel.shared, handed_over=False), None
            state.begun.append(state.attempt.name)
            return True
        # The wait for the trainer's image is not idleness.
        if state.idle_since is None and self._channel.launcher_started():
            state.idle_since = now
        if state.idle_since is not None and now - state.idle_since >= self._settings.idle_seconds:
            return False
        self._wait()
        return True

    def _wait(self) -> None:
        ready, _, _ = select.select([self._channel.events, self._link.doorbell], [], [], _TICK_SECONDS)
        if self._link.doorbell in ready:
            os.read(self._link.doorbell, 4096)

    def _save_state(self) -> None:
        self._save(pickle.dumps(self._state))

    def _leave(self) -> None:
        report, attempt = self._state.report, self._state.attempt
        if report and attempt:
            message = encode(fit(report, attempt.assignment.reading, self._settings.message_limit))
            Path(self._settings.message_path).write_bytes(message)
        self._channel.quit()
        self._link.flush(_LAST_POST_SECONDS)


def _deadline(now: float, seconds_left: float | None) -> float:
    return math.inf if seconds_left is None else now + seconds_left


def _name_to_run(order: Order | None) -> str | None:
    return attempt_name(order.run.trial, order.run.attempt) if order and order.run else None


def work(saved: bytes | None, save: Callable[[bytes], None]) -> None:
    settings = decode(Settings, os.environ[SETTINGS_VARIABLE])
    if saved is None:
        given = settings.assignment
        attempt = Attempt(given, Path(settings.shared_dir), handed_over=True) if given else None
        saved = pickle.dumps(State(attempt=attempt, budget_ends_at=_deadline(time.monotonic(), settings.seconds_left)))
        save(saved)
    # Only ever from the supervisor's memory, never from the folder that the trainer can write to.
    Worker(settings, pickle.loads(saved), save).run()
