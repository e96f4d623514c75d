"""A stand-in for the operator and its workers, in virtual time. Tests and benchmarks drive a Search with it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.suggestion import Answer, Costs, Question, Resume, SearchSpec, Start, Stop, TrialRecord
from kubesweep_api.values import Parameters, seconds
from kubesweep_suggestion.search import Search

# Given a trial's number, its parameters, a step and its checkpoint, which it may change: the value that it reports.
Script = Callable[[int, Parameters, int, dict[str, float]], float]


class Crash(Exception):
    """Raised by a script, with the reason for which its trial fails."""


@dataclass
class _Trial:
    record: TrialRecord
    rungs: tuple[float, ...]
    step_seconds: float
    step: int = 0
    curve: dict[float, float | None] = field(default_factory=dict)
    checkpoint: dict[str, float] = field(default_factory=dict)
    reports: int = 0
    """By its present process."""


class Cluster:
    """Each trial holds one GPU. A trial that is promoted in the answer to its own report keeps its process.

    As in the operator, the time of a step is known only once a process has reported twice.
    """

    def __init__(
        self,
        spec: SearchSpec,
        script: Script,
        *,
        start_seconds: float = 0,
        step_seconds: Callable[[int, Parameters], float] = lambda *_: 1,
    ) -> None:
        self.spec, self._script, self._start_seconds, self._step_seconds = spec, script, start_seconds, step_seconds
        self.search = Search(spec)
        self.steps = self.starts = 0
        self.now = self.gpu_seconds = 0.0
        self._trials: dict[int, _Trial] = {}
        self._changed: set[int] = set()
        self._pauses: dict[tuple[int, float | None], dict[str, float]] = {}
        self._next_reports: dict[int, float] = {}
        self._at_rung: int | None = None
        self._timed_steps, self._timed_seconds = 0, 0.0

    @property
    def records(self) -> list[TrialRecord]:
        return [trial.record for trial in self._trials.values()]

    def run(self, is_enough: Callable[[TrialRecord], bool] = lambda _: False) -> "Cluster":
        """Until the search is over, a budget is spent, or a report is good enough."""
        self._consult()
        while self._next_reports and self.steps < (self.spec.budget.steps or math.inf):
            number = min(self._next_reports, key=self._next_reports.__getitem__)
            wait, running = self._next_reports[number] - self.now, len(self._next_reports)
            left = min(self._seconds_left(), self._gpu_seconds_left() / running)
            self.now += min(wait, left)
            self.gpu_seconds += min(wait, left) * running
            if wait > left + 1e-9:
                break
            del self._next_reports[number]
            if self._train(trial := self._trials[number]):
                if is_enough(trial.record):
                    break
                self._consult()
        return self

    def ask(self, question: Question) -> Answer:
        for number in self._changed:
            self._update(self._trials[number])
        self.search.observe(self._trials[number].record for number in self._changed)
        self._changed.clear()
        return self.search.decide(question)

    def _seconds_left(self) -> float:
        return max(seconds(self.spec.budget.duration) - self.now, 0) if self.spec.budget.duration else math.inf

    def _gpu_seconds_left(self) -> float:
        return max((self.spec.budget.gpu_hours or math.inf) * 3600 - self.gpu_seconds, 0)

    def _consult(self) -> None:
        while decisions := self.ask(self._question()).decisions:
            for decision in decisions:
                self._carry_out(decision)
            self._at_rung = None
            if len(self._next_reports) >= self.spec.parallelism:
                break
        self._at_rung = None

    def _question(self) -> Question:
        made, budget = len(self._trials), self.spec.budget
        processes = {
            number: max(at - self._trials[number].step_seconds - self.now, 0)
            for number, at in self._next_reports.items()
        }
        return Question(
            slots=self.spec.parallelism - len(self._next_reports),
            new_trials=(budget.trials or 10**6) - made,
            next_number=made + 1,
            steps_left=budget.steps and max(budget.steps - self.steps, 0),
            slot_seconds_left=budget.gpu_hours and self._gpu_seconds_left(),
            seconds_left=budget.duration and self._seconds_left(),
            costs=self._costs(),
            processes=processes | ({self._at_rung: 0} if self._at_rung else {}),
        )

    def _costs(self) -> Costs | None:
        if not self._timed_steps:
            return None
        start, step = self._start_seconds, self._timed_seconds / self._timed_steps
        return Costs(start_seconds=start, resume_seconds=start, step_seconds=step)

    def _carry_out(self, decision: Start | Resume | Stop) -> None:
        if isinstance(decision, Stop):
            self._next_reports.pop(decision.trial, None)
            self._update(self._trials[decision.trial], phase=TrialPhase.STOPPED)
            return
        trial = self._create(decision) if isinstance(decision, Start) else self._trials[decision.trial]
        if not self.spec.checkpoints:
            trial.step, trial.checkpoint = 0, {}
        needs_start = trial.record.number != self._at_rung
        if needs_start:
            self.starts, trial.reports = self.starts + 1, 0
        self._update(trial, phase=TrialPhase.RUNNING, steps=decision.steps)
        self._next_reports[trial.record.number] = self.now + needs_start * self._start_seconds + trial.step_seconds

    def _create(self, start: Start) -> _Trial:
        number = len(self._trials) + 1
        record = TrialRecord(
            number=number, phase="Pending", parameters=start.parameters, notes=start.notes, parent=start.parent
        )
        trial = self._trials[number] = _Trial(record, start.rungs, self._step_seconds(number, start.parameters))
        if start.parent is not None:
            trial.step, trial.checkpoint = int(start.parent_step), dict(self._pauses[start.parent, start.parent_step])
            trial.curve[trial.step] = self._trials[start.parent].curve[trial.step]
        return trial

    def _train(self, trial: _Trial) -> bool:
        """One step. True if the operator would now ask the search again."""
        number, full = trial.record.number, self.spec.scheduler.max_steps or 1
        trial.step += 1
        self.steps += 1
        try:
            value = self._script(number, trial.record.parameters, trial.step, trial.checkpoint)
        except Crash as crash:
            self._update(trial, phase=TrialPhase.FAILED, reason=crash.args[0])
            return True
        self._report(trial, value)
        if trial.step < (trial.record.steps or full):
            self._next_reports[number] = self.now + trial.step_seconds
            return trial.step in trial.rungs
        if not math.isfinite(value):
            self._update(trial, phase=TrialPhase.FAILED, reason=TrialReason.DIVERGED)
        elif trial.step >= full:
            self._update(trial, phase=TrialPhase.SUCCEEDED)
        else:
            self._pauses[number, trial.step] = dict(trial.checkpoint)
            self._at_rung = number if self.spec.checkpoints and not self.spec.scheduler.forks else None
            self._update(trial, phase=TrialPhase.PAUSED)
        return True

    def _report(self, trial: _Trial, value: float) -> None:
        trial.curve[trial.step] = value if math.isfinite(value) else None
        trial.reports += 1
        self._changed.add(trial.record.number)
        if trial.reports > 1:
            self._timed_steps += 1
            self._timed_seconds += trial.step_seconds
            if trial.record.step_seconds is None:
                self._update(trial, step_seconds=trial.step_seconds)

    def _update(self, trial: _Trial, **changes: object) -> None:
        record = trial.record.replace(curve=tuple(trial.curve.items()), **changes)
        resume_from = trial.step if record.phase.active else 0
        trial.record = record if self.spec.checkpoints else record.replace(resume_from=resume_from)
        self._changed.add(record.number)
