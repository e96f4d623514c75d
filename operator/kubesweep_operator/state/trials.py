"""An experiment's Trials in memory, with totals that are kept up to date at a cost that does not grow with them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from enum import IntEnum

from sortedcontainers import SortedList, SortedSet

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.ranking import Rank, rank
from kubesweep_api.trial import Attempt, Trial


class Save(IntEnum):
    """When a change must reach the store."""

    ALREADY = 0
    WITH_THE_NEXT = 1
    SOON = 2
    NOW = 3


class Trials:
    def __init__(self, spec: ExperimentSpec) -> None:
        self.spec = spec
        self.by_number: dict[int, Trial] = {}
        self.next_number = 1
        self.unsaved: dict[int, Save] = {}

        # Trial numbers, by what the reconciler may have to do for them.
        self.open: dict[int, Attempt] = {}
        # The open ones that train on past a rung. Their slots count as free.
        self.at_rung: set[int] = set()
        self.queued: SortedSet[int] = SortedSet()
        self.failed: SortedSet[int] = SortedSet()
        self.unfinished: set[int] = set()
        self.asked_to_stop: set[int] = set()
        self.cut_short: set[int] = set()
        self.reruns: set[int] = set()
        self.holding_checkpoints: set[int] = set()

        self.phases: Counter[TrialPhase] = Counter()
        self.gpu_seconds = self.lost_gpu_seconds = self.saved_gpu_seconds = self.steps = self.repeated_steps = 0.0
        self.save_patterns: dict[str, None] = {}
        self.first_start: datetime | None = None
        # By kind: the first trial that drew the warning, and its text.
        self.warnings: dict[str, tuple[str, str]] = {}
        self._ranks: SortedList[Rank] = SortedList()
        self._rank_of: dict[int, Rank] = {}

        # For the suggestion service: what it has yet to hear, and a count of the changes that can alter its mind.
        self.untold: set[int] = set()
        self.turning_points = 0
        self.deletions = 0

    @property
    def configurations(self) -> int:
        return len(self.by_number) - len(self.reruns)

    def leaders(self) -> Iterator[Trial]:
        return (self.by_number[place[-1]] for place in self._ranks)

    def put(self, trial: Trial, save: Save) -> None:
        number = trial.spec.number
        before = self.by_number.get(number)
        if before is not None:
            self._add_up(before, -1)
        self.by_number[number] = trial
        self._add_up(trial, +1)
        self._index(number, trial)
        self.next_number = max(self.next_number, number + 1)
        if save is Save.ALREADY:
            self.unsaved.pop(number, None)
        else:
            self.unsaved[number] = max(save, self.unsaved.get(number, save))
        if trial.spec.confirms is None:
            self.untold.add(number)
            self.turning_points += before is not None and _milestone(before) != _milestone(trial)

    def mark_saved(self, trial: Trial) -> None:
        """`trial` is the one that the trials holds, with the store's new metadata."""
        self.by_number[trial.spec.number] = trial
        del self.unsaved[trial.spec.number]

    def remove(self, number: int) -> None:
        if (trial := self.by_number.pop(number, None)) is not None:
            self._add_up(trial, -1)
            self._index(number, None)
            self.unsaved.pop(number, None)
            self.deletions += 1
            self.turning_points += 1

    def _add_up(self, trial: Trial, sign: int) -> None:
        status, usage = trial.status, trial.status.usage
        self.phases[status.phase] += sign
        self.gpu_seconds += sign * usage.gpu_seconds
        self.lost_gpu_seconds += sign * usage.lost_gpu_seconds
        self.steps += sign * usage.steps
        self.repeated_steps += sign * usage.repeated_steps
        scheduler = self.spec.scheduler
        if status.reason is TrialReason.OUTPERFORMED and usage.steps and not scheduler.forks:
            steps_left = max((scheduler.max_steps or 0) - (status.step or 0), 0)
            self.saved_gpu_seconds += sign * steps_left * (usage.gpu_seconds - usage.lost_gpu_seconds) / usage.steps

    def _index(self, number: int, trial: Trial | None) -> None:
        indices = (self.queued, self.failed, self.unfinished, self.asked_to_stop, self.cut_short, self.reruns)
        for index in (*indices, self.at_rung, self.holding_checkpoints):
            index.discard(number)
        if (place := self._rank_of.pop(number, None)) is not None:
            self._ranks.remove(place)
        attempt = trial.open_attempt if trial else None
        if attempt is None:
            self.open.pop(number, None)
        else:
            self.open[number] = attempt
        if trial is None:
            return
        status = trial.status
        for index, belongs in (
            (self.queued, status.phase.active and attempt is None),
            (self.at_rung, trial.is_running_past_rung),
            (self.failed, status.phase is TrialPhase.FAILED),
            (self.unfinished, not status.phase.ended),
            (self.asked_to_stop, trial.spec.stop and not status.phase.ended),
            (self.cut_short, status.reason is TrialReason.SWEEP_ENDED),
            (self.reruns, trial.spec.confirms is not None),
            (self.holding_checkpoints, status.phase.ended and attempt is None and status.checkpoint is not None),
        ):
            if belongs:
                index.add(number)
        if (place := rank(trial, self.spec.objective)) is not None:
            self._rank_of[number] = place
            self._ranks.add(place)
        if status.start_time and (self.first_start is None or status.start_time < self.first_start):
            self.first_start = status.start_time
        self.save_patterns |= dict.fromkeys(status.save_patterns)
        for kind, message in status.warnings.items():
            self.warnings.setdefault(kind, (trial.name, message))


def _milestone(trial: Trial) -> tuple[object, int | None, int]:
    """Changes whenever the scheduler may decide otherwise."""
    status, allotted = trial.status, trial.allotted_steps
    phase = TrialPhase.PAUSED if trial.is_running_past_rung else status.phase
    reached = min(status.step or 0, allotted or math.inf)
    return phase.active or phase, allotted, bisect_right(sorted(trial.spec.rungs), reached)
