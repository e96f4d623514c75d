"""Stands in for a pod: its kubelet, its sidecar and a training script whose every result can be recomputed."""

from dataclasses import replace

from kubesweep_api.names import TrialReason
from kubesweep_operator.interface import Ending, Worker
from kubesweep_sidecar.protocol import Exit, Progress, Report

STEP_SECONDS = 1


def train_one_step(weights, parameters):
    return weights / 2 + (parameters["x"] - 0.3) ** 2


def crashes(parameters):
    return parameters["x"] > 0.9


UNTRAINED = (0, 8.0)


def _is_same(one, other):
    return one and (one.trial, one.attempt) == (other.trial, other.attempt)


class Pod:
    def __init__(self, world, trial, assignment, seconds_left):
        attempt = trial.status.attempts[-1]
        self.world = world
        self.reused = bool(assignment.environment)
        self.view = Worker(
            name=attempt.worker,
            uid=f"pod-{world.next_version()}",
            version=world.next_version(),
            revision=attempt.revision,
            trial=None if self.reused else trial.spec.number,
        )
        self.first = None if self.reused else (assignment, trial.spec.parameters, assignment.last_step)
        self.running = self.report = self.last_report = None
        self.ran = set()
        self.deadline = None if seconds_left is None else world.time + seconds_left
        self.ending = False
        self.free_since = None
        world.after(world.random.uniform(0.1, 0.5), self._schedule)

    @property
    def exists(self):
        return self.world.pods.get(self.view.name) is self

    def change(self, **changes):
        if self.exists:
            self.view = replace(self.view, version=self.world.next_version(), **changes)
            self.world.announce_pod(self)

    def _schedule(self):
        if not self.ending:
            self.change(held_since=self.world.now())
            self.world.after(0.5, self._start)

    def _start(self):
        if not self.ending:
            self.change(trainer_started_at=self.world.now())
            self.free_since = self.world.time
            if self.first:
                self._run(*self.first)
            self._sync()

    def _sync(self):
        """The sidecar's long poll."""
        if not self.exists or self.ending:
            return
        order = self.world.sync(self)
        if self.running and self.deadline is not None and self.world.time >= self.deadline:
            self._exit(143, "budget")
        elif self.running and order and not _is_same(order.run, self.running):
            self._exit(143, "order")
        elif self.running and order and order.pause:
            self._exit(137, "pause", checkpoint_step=self.world.disk[self.running.folders.checkpoint][0])
        elif not self.running and self.reused and order and order.run:
            if (order.run.trial, order.run.attempt) not in self.ran:
                self._run(order.run, self.world.trials[order.run.trial].spec.parameters, order.run.last_step)
        elif not self.running and ((order and order.quit) or self.world.time - self.free_since > 30):
            self._end(0)
        self.world.after(0.2, self._sync)

    def _run(self, assignment, parameters, steps):
        self.running = assignment
        self.ran.add((assignment.trial, assignment.attempt))
        self.world.check_may_train(self)
        folders, disk = assignment.folders, self.world.disk
        self.world.owners[folders.checkpoint] = assignment.attempt
        if folders.fresh:
            disk[folders.checkpoint] = next((disk[path] for path in folders.copy_from if path in disk), UNTRAINED)
        state = disk.get(folders.checkpoint, UNTRAINED)
        self.report = Report(
            trial=assignment.trial,
            attempt=assignment.attempt,
            sequence=self.world.next_version(),
            started_at=self.world.now().timestamp(),
            restored=state != UNTRAINED,
        )
        self.world.after(STEP_SECONDS, self._step, assignment, parameters, steps or 3, state)

    def _step(self, assignment, parameters, steps, state):
        if self.running is not assignment:
            return
        checkpoint = assignment.folders.checkpoint
        if checkpoint and self.world.owners[checkpoint] > assignment.attempt:
            self._exit(137, "signal")
            return
        if crashes(parameters):
            self._exit(1, None)
            return
        if state[0] < steps:
            state = state[0] + 1, train_one_step(state[1], parameters)
            if assignment.folders.checkpoint:
                self.world.disk[assignment.folders.checkpoint] = state
            now, curve = self.world.now().timestamp(), (*self.report.progress.curve, state)
            first = {"first_report_at": self.report.first_report_at or now, "first_step": curve[0][0]}
            self._tell(progress=Progress(curve=curve), last_report_at=now, **first)
        if state[0] >= steps:
            if assignment.folders.snapshot and self.exists:
                self.world.disk[assignment.folders.snapshot] = state
            self._exit(0, None)
        else:
            self.world.after(STEP_SECONDS, self._step, assignment, parameters, steps, state)

    def _tell(self, **changes):
        self.report = replace(self.report, sequence=self.world.next_version(), **changes)
        self.world.sync(self)

    def _exit(self, code, cause, **record):
        self.running, self.free_since = None, self.world.time
        self._tell(exit=Exit(code=code, at=self.world.now().timestamp(), cause=cause, checkpoint_saved=True, **record))
        if cause is None and self.exists:
            self.world.finished[self.report.trial, self.report.attempt] = self
        if not self.reused:
            self._end(code)

    def _end(self, code):
        if not self.ending:
            self.ending = True
            self.world.gpu_seconds += (self.world.now() - (self.view.held_since or self.world.now())).total_seconds()
            self.world.after(
                self.world.random.uniform(0.1, 1), self._be_noticed, Ending(at=self.world.now(), exit_code=code)
            )

    def _be_noticed(self, ending):
        self.last_report = self.report
        if self.view.leaves_at:
            ending = replace(ending, reason=TrialReason.INTERRUPTED, message="its pod was deleted")
        self.change(ending=ending, alive=False)
        if self.view.leaves_at:
            self.vanish()

    def terminate(self):
        """The script exits 0 on SIGTERM, as many do."""
        if self.running:
            self._exit(0, "signal")
        self._end(0)

    def delete(self):
        if not self.view.alive:
            self.vanish()
        elif not self.view.leaves_at:
            self.change(leaves_at=self.world.now())
            self.terminate()

    def vanish(self):
        """If the pod was force-deleted, its script trains on for a while, unheard, and saves as it goes."""
        if self.exists:
            del self.world.pods[self.view.name]
            self.world.announce_pod(self, deleted=True)
            self.world.after(2, self.terminate)
