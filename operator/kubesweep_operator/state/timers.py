"""Deadlines for a loop that checks every condition again on each pass."""

from collections.abc import Hashable
from datetime import datetime, timedelta


class Timers:
    """A timer starts when a pass first asks about it, and is dropped by the first pass that does not."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.next_wake: datetime | None = None
        self._started: dict[Hashable, datetime] = {}
        self._previous: dict[Hashable, datetime] = {}

    def begin_pass(self, now: datetime) -> None:
        self.now, self.next_wake = now, None
        self._previous, self._started = self._started, {}

    def wake_at(self, moment: datetime) -> None:
        if moment > self.now and (self.next_wake is None or moment < self.next_wake):
            self.next_wake = moment

    def wake_in(self, seconds: float) -> None:
        self.wake_at(self.now + timedelta(seconds=seconds))

    def is_due_or_wake(self, moment: datetime, plus_seconds: float = 0) -> bool:
        """Whether that time has come. If not, the next pass runs then at the latest."""
        deadline = moment + timedelta(seconds=plus_seconds)
        self.wake_at(deadline)
        return deadline <= self.now

    def has_lasted_or_wake(self, condition: Hashable, seconds: float) -> bool:
        """Whether every pass of the last `seconds` has asked about `condition`. If not, a pass runs when one has."""
        started = self._started.setdefault(condition, self._previous.get(condition, self.now))
        return self.is_due_or_wake(started, seconds)

    def restart(self, condition: Hashable) -> None:
        self._started.pop(condition, None)
        self._previous.pop(condition, None)


class Backoff:
    """Doubles the delay between the tries of something that keeps failing, and keeps the last error."""

    def __init__(self, timers: Timers, *, longest: float) -> None:
        self.problem: str | None = None
        self._timers = timers
        self._longest = longest
        self._delay = 0.0
        self._failed_at: datetime | None = None

    def is_ready_or_wake(self) -> bool:
        return self._failed_at is None or self._timers.is_due_or_wake(self._failed_at, self._delay)

    def fail(self, problem: str) -> None:
        if self.is_ready_or_wake():
            self._delay = min(max(2 * self._delay, 0.25), self._longest)
        self.problem, self._failed_at = problem, self._timers.now
        self._timers.wake_in(self._delay)

    def clear(self) -> None:
        self.problem, self._delay, self._failed_at = None, 0.0, None
