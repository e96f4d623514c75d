"""The sidecar's loop, which gives each lane its turn until the pod has nothing more to do."""

import os
import pickle
import select
import signal
import time
from collections.abc import Callable
from pathlib import Path

from kubesweep_sidecar.attempt import Attempt
from kubesweep_sidecar.lane import Lane, State, deadline
from kubesweep_sidecar.message import fit
from kubesweep_sidecar.pod import SETTINGS_VARIABLE, Settings
from kubesweep_sidecar.wire import decode, encode

# Output is read at this pace, in batches. A start, an exit and an order wake the loop at once.
_TICK_SECONDS = 0.02
_LAST_POST_SECONDS = 2.0


class Worker:
    def __init__(self, settings: Settings, states: list[State], save: Callable[[bytes], None]) -> None:
        self._settings = settings
        self._lanes = [
            Lane(settings, number, state, lambda: save(pickle.dumps(states))) for number, state in enumerate(states)
        ]

    def run(self) -> None:
        # The trainers get SIGTERM at the same moment, and what they do then must still be reported.
        signal.signal(signal.SIGTERM, self._note_termination)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        for lane in self._lanes:
            lane.start()
        readable: list[int] = []
        while True:
            have_more = [lane.turn(readable) for lane in self._lanes]
            if self._is_done():
                return self._leave()
            wakers = [waker for lane in self._lanes for waker in lane.wakers]
            readable = select.select(wakers, [], [], 0 if any(have_more) else _TICK_SECONDS)[0]

    def _note_termination(self, *_: object) -> None:
        for lane in self._lanes:
            lane.terminating = True

    def _is_done(self) -> bool:
        lanes, idle_before = self._lanes, time.monotonic() - self._settings.idle_seconds
        if any(lane.is_busy for lane in lanes):
            return False
        return (
            not self._settings.reuse
            or any(lane.launcher_gone or lane.terminating for lane in lanes)
            or any(lane.state.order and lane.state.order.quit for lane in lanes)
            or all(lane.state.idle_since is not None and lane.state.idle_since <= idle_before for lane in lanes)
        )

    def _leave(self) -> None:
        """The termination message has each lane's last report on a line, in case the operator missed them."""
        states = [lane.state for lane in self._lanes]
        last = [(state.report, state.attempt.assignment.reading) for state in states if state.report and state.attempt]
        if last:
            limit = (self._settings.message_limit + 1) // len(last) - 1
            Path(self._settings.message_path).write_bytes(b"\n".join(encode(fit(*each, limit)) for each in last))
        for lane in self._lanes:
            lane.quit()
        give_up_at = time.monotonic() + _LAST_POST_SECONDS
        for lane in self._lanes:
            lane.flush(give_up_at - time.monotonic())


def work(saved: bytes | None, save: Callable[[bytes], None]) -> None:
    settings = decode(Settings, os.environ[SETTINGS_VARIABLE])
    if saved is None:
        given, ends_at = settings.assignment, deadline(time.monotonic(), settings.seconds_left)
        attempt = Attempt(given, Path(settings.shared_dir), 0, handed_over=True) if given else None
        saved = pickle.dumps([State(attempt=attempt, budget_ends_at=ends_at) for _ in range(settings.lanes)])
        save(saved)
    # Only ever from the supervisor's memory, never from the folder that the trainer can write to.
    Worker(settings, pickle.loads(saved), save).run()
