"""A cluster in virtual time, whose operator is killed, whose requests fail and whose watches lag and repeat."""

import asyncio
import heapq
import itertools
import random
from datetime import UTC, datetime, timedelta

from kubesweep_api.trial import TrialStatus
from kubesweep_operator.backends.kubernetes.controller import AUDIT_SECONDS
from kubesweep_operator.backends.local.suggestions import InProcessSuggestions
from kubesweep_operator.interface import Conflict, Layout, Unavailable
from kubesweep_operator.reconciler import Reconciler
from kubesweep_operator.steps.request_suggestions import CursorLost
from tests.simulation.pods import Pod
from tests.simulation.scripts import Script

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)
KEPT_PODS = 3
TIME_LIMIT = 2000


class Killed(Exception):
    pass


class World:
    def __init__(self, experiment, *, seed, script=None, kill_after_write=None, fault_rate=0.03, disruptions=3):
        self.experiment = experiment
        self.script = script or Script()
        self.random = random.Random(seed)
        self.kill_after_write = kill_after_write
        self.fault_rate = fault_rate
        self.time = self.gpu_seconds = 0.0
        self.writes = 0
        self.trials, self.pods, self.disk = {}, {}, {}
        # By checkpoint folder, the latest attempt that has claimed it.
        self.owners = {}
        # Attempts that ran to their own end, and their pods.
        self.finished = {}
        self.disrupted = set()
        # By name: Trials as they were when a user deleted them, and what the scripts really did.
        self.deleted = {}
        self._unheard_deletions = set()
        self.trained_to_the_end, self.forks_from_nothing, self.final_saves_cut_short = set(), set(), []
        self.operator = None
        self.next_version = itertools.count(1).__next__
        self._agenda = []
        self._start_operator()
        for _ in range(disruptions):
            self.after(self.random.uniform(0, 15), self._disrupt)

    def now(self):
        return EPOCH + timedelta(seconds=self.time)

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.time + seconds, self.next_version(), action, arguments))

    def unlucky(self):
        return self.random.random() < self.fault_rate

    def edit(self, experiment):
        metadata = experiment.metadata.replace(generation=self.experiment.metadata.generation + 1)
        self.experiment = experiment.replace(metadata=metadata, status=self.experiment.status)
        if self.operator:
            self.operator.reconciler.edit(self.experiment)

    def stop_trial(self, trial):
        self.store_trial(trial.replace(spec=trial.spec.replace(stop=True)))

    def delete_trial(self, trial):
        self.deleted[trial.name] = self.trials.pop(trial.name)

        def deliver(reconciler):
            self._unheard_deletions.discard(trial.name)
            reconciler.observe_trial(trial.spec.number, stop=None)

        if self.operator:
            self._unheard_deletions.add(trial.name)
        self._announce(deliver)

    def undo_unheard_deletions(self):
        """A sweep that has ended before its watch told of a deletion is judged as if the deletion came later."""
        if self.experiment.status.trials.total > len(self.trials):
            self.trials |= {name: self.deleted.pop(name) for name in self._unheard_deletions}

    def kill_operator(self):
        self.operator.dead = True
        self.operator.reconciler.close()
        self.operator = None
        self.after(self.random.choice([0.1, 3, 15]), self._start_operator)

    async def run(self, until=None):
        """Until the condition holds, or by default until the sweep has ended."""
        until = until or (lambda: self.operator and self.operator.reconciler.is_finished)
        passes = 0
        while not until():
            operator = self.operator
            if (
                operator
                and self.time >= operator.not_before
                and (operator.reconciler.wake_event.is_set() or self.time >= operator.due)
            ):
                passes += 1
                assert passes < 100, "the reconciler spins"
                await self._reconcile(operator)
                continue
            passes = 0
            wake = operator.next_wake() if operator else TIME_LIMIT
            if self._agenda and self._agenda[0][0] <= wake:
                self.time, _, action, arguments = heapq.heappop(self._agenda)
                action(*arguments)
            else:
                self.time = wake
            assert self.time < TIME_LIMIT, f"the sweep is stuck: {self.experiment.status.message}"

    async def _reconcile(self, operator):
        try:
            due = await operator.reconciler.reconcile()
            operator.due = TIME_LIMIT if due is None else (due - EPOCH).total_seconds() + 1e-5
        except (Unavailable, Killed):
            operator.not_before = operator.due = self.time + 0.1
        # Tasks that the pass began, and their callbacks, take no virtual time.
        for _ in range(3):
            await asyncio.sleep(0)
        if operator.dead:
            self.kill_operator()

    def _start_operator(self):
        self.operator = Operator(self)

    def _disrupt(self):
        if pods := [pod for pod in self.pods.values() if pod.view.alive]:
            pod = self.random.choice(pods)
            self.disrupted.add(pod)
            self.random.choice([pod.delete, pod.vanish])()

    def _announce(self, deliver):
        """Late, perhaps twice, in any order, and only to the process that was watching."""
        if operator := self.operator:
            for _ in range(1 + self.unlucky()):
                self.after(self.random.choice([0.01, 0.01, 0.3, 2]), deliver, operator.reconciler)

    def announce_pod(self, pod, *, deleted=False):
        view, reports = pod.view, pod.last_reports

        def deliver(reconciler):
            for report in reports:
                reconciler.on_report(view.name, report)
            reconciler.observe_worker(view, deleted=deleted)
            if not (deleted or pod.exists):
                # As the controller's audit does, for a reconciler that has loaded anew since the deletion.
                self.after(AUDIT_SECONDS, lambda: reconciler.observe_worker(pod.view, deleted=True))

        self._announce(deliver)

    def store_trial(self, trial):
        trial = self.trials[trial.name] = trial.replace(
            metadata=trial.metadata.replace(resource_version=str(self.next_version()))
        )
        self._announce(lambda reconciler: reconciler.observe_trial(trial.spec.number, stop=trial.spec.stop))
        return trial

    def sync(self, lane):
        """A sidecar's request. Returns its order, if it gets through."""
        pod = lane.pod
        if not self.operator or not pod.exists:
            return None
        reconciler = self.operator.reconciler
        if lane.report:
            reconciler.on_report(pod.view.name, lane.report)
        if order := self.operator.orders.get((pod.view.name, lane.number)):
            left = reconciler.seconds_left()
            pod.deadline = None if left is None else self.time + left
        return order

    def check_may_train(self, lane):
        training = [other.running.trial for pod in self.pods.values() for other in pod.lanes if other.running]
        assert len(training) <= self.experiment.spec.parallelism, f"{training} train at once"
        assert training.count(lane.running.trial) <= 1, f"{lane.running.trial} trains twice at once"


class Operator:
    """One operator process, and its back end."""

    layout = Layout(
        trial_dir=lambda trial, attempt: f"/scratch/{trial}",
        checkpoints="",
        reuses_workers=True,
    )

    def __init__(self, world):
        self.world = world
        self.dead = False
        self.due = self.not_before = 0
        self.orders = {}
        self.suggestions = InProcessSuggestions()
        self.reconciler = Reconciler(world.experiment, self, self._suggest, kept_workers=KEPT_PODS, clock=world.now)

    def next_wake(self):
        return self.not_before if self.world.time < self.not_before else self.due

    async def _suggest(self, algorithm, request):
        if request.cursor and self.world.unlucky():
            raise CursorLost
        self._read()
        return await self.suggestions(algorithm, request)

    def _read(self):
        if self.dead:
            raise Killed
        if self.world.unlucky():
            raise Unavailable("no answer")

    def _written(self, result=None):
        self.world.writes += 1
        self.dead = self.dead or self.world.writes == self.world.kill_after_write
        self._read()
        return result

    async def load_trials(self):
        self._read()
        return list(self.world.trials.values())

    async def load_workers(self):
        self._read()
        return [(pod.view, report) for pod in self.world.pods.values() for report in pod.last_reports or [None]]

    async def fetch_trial(self, name):
        self._read()
        return self.world.trials.get(name)

    async def create_trial(self, trial):
        self._read()
        trial = trial.replace(metadata=trial.metadata.replace(uid=str(self.world.next_version())))
        return self._written(
            self.world.trials.get(trial.name) or self.world.store_trial(trial.replace(status=TrialStatus()))
        )

    async def save_trial(self, trial):
        self._read()
        stored = self.world.trials.get(trial.name)
        if stored is None or stored.metadata.resource_version != trial.metadata.resource_version:
            raise Conflict
        return self._written(self.world.store_trial(stored.replace(status=trial.status)))

    async def save_status(self, status):
        self._read()
        self.world.experiment = self.world.experiment.replace(status=status)
        self._written()

    async def start_worker(self, experiment, trial, assignment):
        self._read()
        name = trial.status.attempts[-1].worker
        if name not in self.world.pods:
            self.world.pods[name] = Pod(self.world, trial, assignment, self.reconciler.seconds_left())
            self.world.announce_pod(self.world.pods[name])
        return self._written(self.world.pods[name].view)

    def send(self, worker, order):
        if not self.dead:
            self.orders[worker, order.lane] = order

    async def report_from_log(self, worker, assignment):
        return None

    async def end_worker(self, worker):
        self._on_pod(worker, Pod.terminate)

    async def delete_worker(self, worker):
        self._on_pod(worker, Pod.delete)

    def _on_pod(self, worker, action):
        self._read()
        if (pod := self.world.pods.get(worker.name)) and pod.view.uid == worker.uid:
            action(pod)
        self._written()

    async def discard_checkpoints(self, experiment, trial, folders):
        self._read()
        for path in [path for path in self.world.disk if path.rpartition("/")[0] in folders]:
            del self.world.disk[path]

    def record_event(self, reason, message, *, warning=False):
        pass
