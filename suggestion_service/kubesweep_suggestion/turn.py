"""One answer in the making. It keeps a scheduler within the slots and the budget, and changes no history."""

import math

import numpy as np

from kubesweep_api.suggestion import Decision, Question, Resume, Start, Stop
from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Ask, Context
from kubesweep_suggestion.evidence import Pending
from kubesweep_suggestion.history import Run
from kubesweep_suggestion.proposer import Proposer, unmatched


class Turn:
    def __init__(self, context: Context, proposer: Proposer, question: Question) -> None:
        self._context, self._proposer, self._question = context, proposer, question
        self.slots = question.slots
        self.steps_left = math.inf if question.steps_left is None else question.steps_left
        self.allowance = math.inf
        """The steps that starts, to their first rung, and resumes may still be promised. A scheduler may lower it."""
        self.decisions: list[Decision] = []
        self.exhausted = False
        self.resumed: dict[int, int] = {}
        """The step to which each trial is told to go on, by number."""
        self._settled: set[int] = set()
        self._starts = 0
        self._points = proposer.points
        self._keys: set[bytes] = set()
        self._launched: list[Pending] = []

    @property
    def new_trials(self) -> int:
        return self._question.new_trials - self._starts

    @property
    def next_number(self) -> int:
        return self._question.next_number + self._starts

    @property
    def closed(self) -> bool:
        """Whether the history already holds every trial that there will be."""
        return not self._starts and (self.exhausted or not self.new_trials)

    def is_new(self, configuration: Parameters) -> bool:
        key = self._context.space.key(configuration)
        unseen = key not in self._context.history.tried and key not in self._keys
        return unseen and self._context.space.permits(configuration)

    def is_training_to(self, step: int) -> bool:
        """Whether a trial is on its way to this step or an earlier one."""
        active = self._context.history.active.values()
        return any(run.allotted <= step for run in active) or any(goal <= step for goal in self.resumed.values())

    def rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self._context.spec.algorithm.seed, *keys])

    def pending(self) -> list[Pending]:
        """The trials under way, those of this answer last."""
        runs = self._context.history.running()
        return [(run.number, run.row) for run in runs if run.row is not None] + self._launched

    def start(self, steps: int | None, notes: Parameters | None = None) -> bool:
        """Start a new configuration, if there is a slot, a budget and a configuration for it."""
        first_rung = self._context.history.ladder[0]
        if not self.slots or not self.new_trials or self.exhausted or self.allowance < first_rung:
            return False
        ask = Ask(number=self.next_number, rng=self.rng(self.next_number), pending=self.pending(), is_new=self.is_new)
        configuration = self._proposer.next(ask, self._points)
        if configuration is None:
            self.exhausted = True
            return False
        self.allowance -= first_rung
        self._launch(Start(parameters=configuration, steps=steps, rungs=self._rungs(), notes=notes or {}))
        return True

    def fill(self, steps: int | None) -> None:
        while self.start(steps):
            pass

    def fork(self, parent: Run, configuration: Parameters, steps: int, notes: Parameters) -> None:
        """The caller has checked that there is a slot and a budget."""
        start = Start(parameters=configuration, steps=steps, rungs=self._rungs(), notes=notes)
        self._launch(start.model_copy(update={"parent": parent.number, "parent_step": parent.step}))

    def resume(self, run: Run, steps: int) -> bool:
        """Send a paused trial on, if there is a slot and an allowance for it."""
        if not self.slots or not self._is_undecided(run) or self.allowance < steps - run.trained_to:
            return False
        self.slots -= 1
        self.allowance -= steps - run.trained_to
        self.resumed[run.number] = steps
        if run.row is not None:
            self._launched.append((run.number, run.row))
        self.decisions.append(Resume(trial=run.number, steps=steps))
        return True

    def keep(self, run: Run) -> None:
        """Let a running trial go on, whatever else this turn would decide."""
        self._settled.add(run.number)

    def stop(self, run: Run, message: str) -> None:
        if self._is_undecided(run):
            self._settled.add(run.number)
            self.decisions.append(Stop(trial=run.number, message=message))

    def _is_undecided(self, run: Run) -> bool:
        return run.number not in self.resumed and run.number not in self._settled

    def _rungs(self) -> tuple[int, ...]:
        return () if self._context.spec.scheduler.name == "none" else self._context.history.ladder

    def _launch(self, start: Start) -> None:
        space = self._context.space
        self.slots -= 1
        if (row := space.encode(start.parameters)) is not None:
            self._launched.append((self.next_number, row))
        self._starts += 1
        self._points = unmatched(self._points, start.parameters)
        self._keys.add(space.key(start.parameters))
        self.decisions.append(start)
