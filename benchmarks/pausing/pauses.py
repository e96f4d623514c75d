"""Pauses one script many times with the worker of `kubesweep run`, and checks each checkpoint by resuming from it."""

import shutil
import statistics
import time
from dataclasses import dataclass, field, replace
from itertools import pairwise

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.worker import LocalWorker
from kubesweep_sidecar.protocol import Assignment, Exit, Folders, Order, Reading

# A trial is paused when it has trained this many steps since its start or its last resume.
STEPS_BETWEEN_PAUSES = (1, 2, 1, 1)
EVERY_STEP = tuple(range(1, 41))


@dataclass
class Run:
    rung: float | None = None
    values: dict[float, float] = field(default_factory=dict)
    # On the clock of `Exit.at`.
    reported_at: dict[float, float] = field(default_factory=dict)
    exit: Exit | None = None
    tail: str = ""


@dataclass(frozen=True)
class Pause:
    gave_up: bool
    # Why the run that resumed from it was wrong, if it was.
    fault: str | None
    # From the rung's report to the end of the process, also where the checkpoint keeps some of that training.
    overrun_seconds: float
    # Steps up to the rung that the next run trained again.
    repeated_steps: float


class Bench:
    def __init__(self, case, folder, reaper, server):
        self._case, self._folder, self._reaper, self._server = case, folder, reaper, server
        self._save_patterns = {}
        self._straight = {}
        self._runs = []

    @property
    def step_seconds(self):
        """The median time from one report to the next, which includes a save."""
        return statistics.median(b - a for run in self._runs for a, b in pairwise(run.reported_at.values()))

    async def train_straight(self):
        """Gives the values that resumed runs must repeat."""
        run = await self._run(replace(self._case, megabytes=0, wait_seconds=0))
        assert run.exit.code == 0, run.tail
        # Otherwise a step that is trained twice could go unseen.
        assert len(set(run.values.values())) >= 30, run.values
        self._straight = run.values

    async def sweep(self):
        self._save_patterns.clear()
        return [pause for _ in range(self._case.trials_per_sweep) for pause in await self._trial()]

    async def _trial(self):
        shutil.rmtree(self._folder / "checkpoint", ignore_errors=True)
        pauses, paused = [], None
        for steps in (*STEPS_BETWEEN_PAUSES, None):
            start = paused.exit.checkpoint_step if paused else 0
            rung = steps and max(start, paused.rung if paused else 0) + steps
            run = await self._run(self._case, start=start, rung=rung, stop_at_first_report=steps is None)
            self._runs.append(run)
            if paused:
                pauses.append(self._judge(paused, run))
                if pauses[-1].fault:
                    break
            if rung:
                assert run.exit.cause == "pause", run.tail
                if run.exit.checkpoint_step is None:
                    return [*pauses, Pause(True, None, run.exit.at - run.reported_at[rung], rung)]
            paused = run
        return pauses

    def _judge(self, paused, resumed):
        held, first = paused.exit.checkpoint_step, min(resumed.values, default=None)
        fault = None
        if first is None or resumed.exit.cause is None:
            fault = f"the resumed run exited with {resumed.exit.code}: {resumed.tail[-300:]}"
        elif wrong := {step: value for step, value in resumed.values.items() if value != self._straight[step]}:
            fault = f"the resumed run reported {wrong}, unlike the straight run"
        elif first != held + 1:
            fault = f"the checkpoint was said to hold step {held}, but the resumed run began with step {first}"
        overrun = paused.exit.at - paused.reported_at[paused.rung]
        return Pause(False, fault, overrun, max(paused.rung - ((first or 1) - 1), 0))

    async def _run(self, case, *, start=0, rung=None, stop_at_first_report=False):
        scratch, checkpoint = self._folder / "scratch", self._folder / "checkpoint"
        shutil.rmtree(scratch, ignore_errors=True)
        reading = Reading(
            objective=case.objective,
            step=case.step,
            first_step=case.first_step,
            file=case.file and str(scratch / case.file),
            rungs=EVERY_STEP,  # So that each report is sent at once, and can be timed.
            counted_steps=start,
        )
        folders = Folders(trial=str(scratch), checkpoint=str(checkpoint), watch=True)
        assignment = Assignment(
            trial="bench", attempt=1, reading=reading, folders=folders, resume_arguments=case.resume_arguments
        )
        run = Run(rung)

        def on_report(report):
            """Does what the operator does: it shares what was learned about saves, and pauses at the rung."""
            self._save_patterns |= dict.fromkeys(report.save_patterns)
            run.values, run.exit, run.tail = dict(report.progress.curve), report.exit, report.progress.tail
            for step in run.values:
                run.reported_at.setdefault(step, time.time())
            pause = rung is not None and rung in run.values
            wanted = None if stop_at_first_report and run.values else assignment
            worker.follow(Order(id="", run=wanted, pause=pause, save_patterns=tuple(self._save_patterns)))

        worker = LocalWorker(assignment, self._folder / "log", self._reaper, on_report)
        await worker.run([Command(case.argv(checkpoint, scratch), {})], self._server)
        return run
