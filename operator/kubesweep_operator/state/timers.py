"""Deadlines for a loop that looks at everything afresh on each pass."""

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

    def has_lasted(self, condition: Hashable, seconds: float) -> bool:
        started = self._started.setdefault(condition, self._previous.get(condition, self.now))
        return self.reached(started, seconds)

    def restart(self, condition: Hashable) -> None:
        self._started.pop(condition, None)
        self._previous.pop(condition, None)

    def reached(self, moment: datetime, plus_seconds: float = 0) -> bool:
        """Whether that time has come. If not, the loop will wake then."""
        deadline = moment + timedelta(seconds=plus_seconds)
        if deadline > self.now and (self.next_wake is None or deadline < self.next_wake):
            self.next_wake = deadline
        return deadline <= self.now


class Backoff:
    """Spaces out the tries of something that keeps failing, and remembers why it last did."""

    def __init__(self, *, longest: float) -> None:
        self.problem: str | None = None
        self._longest = longest
        self._delay = 0.0
        self._failed_at: datetime | None = None

    def ready(self, timers: Timers) -> bool:
        return self._failed_at is None or timers.reached(self._failed_at, self._delay)

    def fail(self, problem: str, timers: Timers) -> None:
        if self.ready(timers):
            self._delay = min(max(2 * self._delay, 0.25), self._longest)
        self.problem, self._failed_at = problem, timers.now
        self.ready(timers)

    def clear(self) -> None:
        self.problem, self._delay, self._failed_at = None, 0.0, None
