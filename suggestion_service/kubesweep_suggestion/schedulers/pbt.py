"""Population based training (Jaderberg et al., 2017): at each pause, the worst members become copies of the best."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

import numpy as np

from kubesweep_api.names import TrialPhase
from kubesweep_api.suggestion import MAX_RUNGS, SearchSpec
from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Context
from kubesweep_suggestion.answer_builder import AnswerBuilder
from kubesweep_suggestion.history import Run
from kubesweep_suggestion.schedulers.base import Forecast, Rung, Scheduler

_POPULATION = 8
_PAUSES = 10
_REPLACED = 0.25


def _pauses(spec: SearchSpec) -> range:
    full = spec.scheduler.max_steps or 1
    interval = spec.scheduler.interval or math.ceil(full / _PAUSES)
    return range(max(interval, spec.scheduler.lowest_rung), full, interval)


class PopulationBasedTraining(Scheduler):
    """A member is a line of trials with the same `member` note. `since` is the step at which a fork took over.

    Members wait for each other at every pause, which costs nothing, because a paused trial holds no pod.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._size = self.settings.population or _POPULATION
        self._quota = max(int(self._size * _REPLACED), 1)
        self._pauses = _pauses(context.spec)
        self._members: dict[int, Run] = {}
        """The latest trial of each."""
        self._paused: dict[int, Run] = {}

    @staticmethod
    def ladder_for(spec: SearchSpec) -> list[int]:
        pauses = _pauses(spec)
        return [*pauses[:: len(pauses) // MAX_RUNGS + 1][: MAX_RUNGS - 1], spec.scheduler.max_steps or 1]

    def notice(self, run: Run) -> None:
        member = run.notes.get("member")
        if isinstance(member, int):
            if run.number >= self._members.get(member, run).number:
                self._members[member] = run
            self._paused.pop(run.number, None)
            if run.phase is TrialPhase.PAUSED:
                self._paused[run.number] = run

    def decide(self, answer: AnswerBuilder) -> None:
        members = [self._members[member] for member in sorted(self._members)]
        current = {run.number for run in members}
        for number in sorted(self._paused.keys() - current):
            answer.stop(self._paused[number], "replaced by a copy of a better member")
        if not self._start_members(answer, members):
            return
        waiting = [run for run in members if run.phase is TrialPhase.PAUSED]
        step = min((run.allotted for run in waiting), default=0)
        if waiting and not answer.is_training_to(step):
            ranked = sorted((run for run in waiting if run.allotted == step), key=lambda run: (run.loss, run.number))
            self._evolve(answer, step, ranked, members)

    def _start_members(self, answer: AnswerBuilder, members: list[Run]) -> bool:
        """Start the first generation, and start again each member that fails in it. True once none is to come."""
        first = self.ladder[0]
        if any(run.allotted > first for run in members):
            # Members that the budget had no room for get what is left once the others have ended.
            if all(run.phase.ended for run in members):
                for member in sorted(set(range(self._size)) - self._members.keys()):
                    answer.start(first, {"member": member})
            return True
        vacant = [m for m in range(self._size) if m not in self._members or self._members[m].dropped_out]
        for member in vacant:
            answer.start(first, {"member": member})
        return not vacant or answer.closed

    def _evolve(self, answer: AnswerBuilder, step: int, ranked: list[Run], members: list[Run]) -> None:
        """Forks come first, so that an answer carried out in part leaves their parents paused."""
        following = bisect_left(self._pauses, step + 1)
        goal = self._pauses[following] if following < len(self._pauses) else self.ladder[-1]
        forked = sum(run.notes.get("since") == step for run in members)
        begun = any(run.allotted > step and run.notes.get("since") != step for run in members)
        leaders = [run for run in ranked[: self._quota] if run.loss < math.inf]
        dropped = [run for run in members if run.dropped_out and run.allotted <= step]
        worst = ranked[len(leaders) :][::-1][: max(self._quota - forked - len(dropped), 0)]
        losers = (dropped + worst)[: answer.new_trials] if leaders and not begun else []
        for loser in losers[: answer.slots]:
            rng = answer.rng(step, loser.number)
            parent = leaders[rng.integers(len(leaders))]
            configuration = next(filter(answer.is_new, islice(self._perturbed(parent, rng), 100)), None)
            notes = {"member": loser.notes["member"], "since": step}
            if answer.fork(parent, configuration or parent.parameters, goal, notes) and not loser.dropped_out:
                answer.stop(loser, f"replaced at step {step} by a copy of trial {parent.number}")
        for run in ranked:
            answer.resume(run, goal)

    def _perturbed(self, parent: Run, rng: np.random.Generator) -> Iterator[Parameters]:
        """Each number moves up or down by up to a fifth of its range, and a category sometimes changes."""
        space = self.context.space
        row = np.full(len(space), np.nan) if parent.row is None else parent.row
        while True:
            moves = rng.choice([-1, 1], len(space)) * rng.uniform(0.05, np.maximum(0.2, space.cells))
            afresh = np.isnan(row) | (space.unordered & (rng.random(len(space)) < 0.25))
            yield space.decode(np.where(afresh, space.sample(rng, 1)[0], (row + moves * ~space.unordered).clip(0, 1)))

    def forecast(self, trials: int | None) -> Forecast:
        size = min(self._size, trials or self._size)
        bracket = tuple(Rung(step, size) for step in self.ladder)
        # Members that fail are replaced too, so only the budget bounds the trials.
        return Forecast(brackets=(bracket,), trials=trials, steps=size * self.ladder[-1])


SCHEDULER = PopulationBasedTraining
