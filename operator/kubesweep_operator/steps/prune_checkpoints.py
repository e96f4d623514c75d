"""Deletes the checkpoints that `checkpoints.keep` does not cover."""

import asyncio
from collections.abc import Callable
from itertools import islice

from kubesweep_operator.interface import Backend, Blocked, Unavailable
from kubesweep_operator.policy import transitions
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.timers import Backoff
from kubesweep_operator.state.trials import Save

# In a cluster each round costs a pod, so rounds wait for a few folders while the sweep runs.
SMALLEST_ROUND = 10
LARGEST_ROUND = 500


class CheckpointPruner:
    def __init__(self, sweep: SweepState, backend: Backend, wake: Callable[[], None]) -> None:
        self.warning: str | None = None
        self._sweep = sweep
        self._backend = backend
        self._wake = wake
        self._round: tuple[list[int], asyncio.Task[None]] | None = None
        self._outage = Backoff(longest=10)
        self._had_last_call = False

    @property
    def busy(self) -> bool:
        return self._round is not None or self._outage.problem is not None

    def work(self, *, last_call: bool) -> None:
        if self._round is not None and self._round[1].done():
            self._finish(*self._round)
        # What refused a round while trials ran, such as a quota that they filled, may allow one now.
        if last_call and not self._had_last_call and self._round is None:
            self.warning, self._had_last_call = None, True
        if self._round is not None or not self._outage.ready(self._sweep.timers):
            return
        if self.warning is not None or not (numbers := self._unwanted(last_call)):
            self._outage.clear()
        else:
            sweep = self._sweep
            owners = [sweep.trials.by_number[number] for number in numbers]
            folders = [sweep.layout.locate(str(trial.status.checkpoint)).rpartition("/")[0] for trial in owners]
            task = asyncio.create_task(self._backend.discard_checkpoints(sweep.experiment, owners[0], folders))
            task.add_done_callback(lambda _: self._wake())
            self._round = numbers, task

    def close(self) -> None:
        if self._round is not None:
            self._round[1].cancel()

    def _unwanted(self, last_call: bool) -> list[int]:
        spec, trials = self._sweep.spec, self._sweep.trials
        # Any member of a population may yet be forked from, and a trial that a budget cut short may be revived.
        if spec.checkpoints is None or spec.checkpoints.keep == "all" or (spec.scheduler.forks and not last_call):
            return []
        keep = max(spec.checkpoints.keep, spec.confirm.top if spec.confirm else 0)
        best = islice((trial.spec.number for trial in trials.leaders() if trial.status.phase.ended), keep)
        unwanted = sorted(trials.holding_checkpoints.difference(best, () if last_call else trials.cut_short))
        return unwanted[:LARGEST_ROUND] if last_call or len(unwanted) >= SMALLEST_ROUND else []

    def _finish(self, numbers: list[int], task: asyncio.Task[None]) -> None:
        self._round = None
        try:
            task.result()
        except Unavailable as error:
            self._outage.fail(str(error), self._sweep.timers)
            return
        except Blocked as refusal:
            self.warning = f"checkpoints beyond checkpoints.keep could not be deleted: {refusal}"
            return
        self._outage.clear()
        trials = self._sweep.trials
        for number in trials.holding_checkpoints.intersection(numbers):
            trials.put(transitions.with_status(trials.by_number[number], checkpoint=None), Save.NOW)
