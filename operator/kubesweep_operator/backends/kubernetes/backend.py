"""The operator's back end: Trials in the API server, workers as pods."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from kubesweep_api.base import Json, Mistake
from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial
from kubesweep_operator.backends.kubernetes import pods
from kubesweep_operator.backends.kubernetes.api import Api, Refused, ignoring, path_of
from kubesweep_operator.backends.kubernetes.groups import PodGroups
from kubesweep_operator.backends.kubernetes.logs import PodLog, reports_in_its_log
from kubesweep_operator.backends.kubernetes.mailbox import Mailbox
from kubesweep_operator.backends.kubernetes.pod_state import PodState, read_pod
from kubesweep_operator.backends.kubernetes.settings import SidecarSettings
from kubesweep_operator.backends.kubernetes.store import KubernetesStore
from kubesweep_operator.backends.kubernetes.telemetry import TRIAL_START_DELAY
from kubesweep_operator.clock import utc_now
from kubesweep_operator.concurrency import together
from kubesweep_operator.interface import Blocked, Unavailable, Worker
from kubesweep_operator.reconciler import Reconciler
from kubesweep_sidecar.protocol import Assignment, Order, Progress, Report

_CLEANING_SECONDS = 600
_INVALID = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class KubernetesBackend(KubernetesStore):
    reconciler: Reconciler

    def __init__(self, api: Api, experiment: Experiment, settings: SidecarSettings) -> None:
        super().__init__(api, experiment)
        self.layout = pods.layout_of(experiment)
        self.groups = PodGroups()
        self.mailbox = Mailbox()
        self._settings = settings
        # Groups whose pods are being created, and must not yet be taken for broken.
        self._forming: set[str] = set()
        self._has_service = False
        self._watching: asyncio.Task[None] | None = None
        self._followers: dict[str, asyncio.Task[None]] = {}
        self._followed: dict[str, Report] = {}

    def observe_pod(self, pod: PodState, *, deleted: bool = False) -> None:
        if deleted:
            self.groups.observe_deletion(pod, utc_now())
        elif (known := self.groups.observe(pod)) and not known.view.trainer_started_at and pod.view.trainer_started_at:
            TRIAL_START_DELAY.observe((pod.view.trainer_started_at - pod.created_at).total_seconds())
        name = pod.view.name
        if name in self._forming:
            return
        if pod.last_report:
            self.reconciler.hear(name, pod.last_report)
        view = self.groups.view(name, utc_now())
        self.reconciler.observe_worker(view, deleted=view.gone)
        self._follow_log_if_needed(name)
        if view.gone:
            self.groups.forget(name)
            self.mailbox.discard(name)
            self._followed.pop(name, None)

    def close(self) -> None:
        for task in filter(None, [self._watching, *self._followers.values()]):
            task.cancel()
        self.groups, self.mailbox, self._followers, self._followed = PodGroups(), Mailbox(), {}, {}

    async def load_trials(self) -> Sequence[Trial]:
        if self._watching:
            self._watching.cancel()
        trials = await super().load_trials()
        self._watching = asyncio.create_task(self._trial_watch.follow(self.reconciler.observe_trial))
        return trials

    async def load_workers(self) -> Sequence[tuple[Worker, Report | None]]:
        listed = [pod async for pod in self._api.items(path_of("pods", self._namespace), self._selector)]
        for pod in filter(None, (read_pod(pod, utc_now()) for pod in listed)):
            self.groups.observe(pod)
        names = {pod.view.name for pod in self.groups}
        return [(self.groups.view(name, utc_now()), self.groups.pods_of(name)[0].last_report) for name in names]

    async def start_worker(self, experiment: Experiment, trial: Trial, assignment: Assignment) -> Worker:
        name = trial.status.attempts[-1].worker
        plan = pods.Blueprint(
            experiment=experiment,
            trial=trial,
            assignment=assignment,
            settings=self._settings,
            seconds_left=self.reconciler.seconds_left(),
        )
        if experiment.spec.trial.nodes == 1:
            return (await self._create_pod(pods.build_pods(plan)[0])).view
        if not self._has_service:
            self._has_service = bool(await self._create("services", pods.rendezvous_service(experiment)))
        self._forming.add(name)
        try:
            for pod in pods.build_pods(plan):
                await self._create_pod(pod)
        except (Blocked, Unavailable) as error:
            if not self.groups.pods_of(name):
                raise
            return self.groups.view(name, utc_now(), why_incomplete=str(error))
        finally:
            self._forming.discard(name)
        return self.groups.view(name, utc_now())

    def send(self, worker: str, order: Order) -> None:
        self.mailbox.post(worker, order)
        self._follow_log_if_needed(worker)

    async def salvage(self, worker: Worker, assignment: Assignment) -> Report | None:
        members = self.groups.pods_of(worker.name)
        if worker.trial is None or not members or not reports_in_its_log(assignment):
            return None
        culprit = self.groups.culprit(worker.name) or members[0]
        try:
            report = await self._log_of(culprit, assignment).read()
        except Refused as refusal:
            if refusal.status == HTTPStatus.TOO_MANY_REQUESTS:
                raise
            return None
        # Metrics come from rank 0 alone. Of a rotated log only the end can be read again; its follower saw more.
        followed = self._followed.pop(worker.name, report)
        furthest = max(report, followed, key=lambda seen: [step for step, _ in seen.progress.curve[-1:]])
        progress = Progress() if culprit.rank else furthest.progress
        return replace(report, progress=replace(progress, tail=report.progress.tail))

    async def end_worker(self, worker: Worker) -> None:
        await together(
            self._end_pod(pod) for pod in self.groups.pods_of(worker.name) if pod.is_busy and not pod.view.gone
        )

    async def delete_worker(self, worker: Worker) -> None:
        await together(self._delete_pod(pod.name, pod.view.uid) for pod in self.groups.pods_of(worker.name))

    async def discard_checkpoints(self, experiment: Experiment, trial: Trial, folders: Sequence[str]) -> None:
        try:
            pod = await self._create("pods", pods.cleaning_pod(experiment, trial, folders, self._settings))
        except Refused as refusal:
            if refusal.status in _INVALID:
                raise Blocked(f"the API server refuses the pod for it: {refusal}") from None
            raise
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLEANING_SECONDS):
                while pod["status"]["phase"] in ("Pending", "Running"):
                    await asyncio.sleep(1)
                    pod = await self._api.request("GET", path_of("pods", self._namespace, name))
        if pod["status"]["phase"] == "Failed":
            raise Blocked(f"the pod {name} failed; see its log")
        await self._delete_pod(name, uid)
        if pod["status"]["phase"] != "Succeeded":
            raise Blocked(f"the pod for it did not finish in {_CLEANING_SECONDS} s")

    async def _create_pod(self, body: Json) -> PodState:
        try:
            pod = read_pod(await self._create("pods", body), utc_now())
        except Refused as refusal:
            if refusal.status in _INVALID:
                raise Mistake(("template",), f"the API server refuses the pod: {refusal}") from None
            raise
        if pod is None:
            raise Blocked("waiting for admission webhooks to leave kubesweep's labels and annotations on its pods")
        self.groups.observe(pod)
        return pod

    async def _end_pod(self, pod: PodState) -> None:
        """An expired deadline ends a pod and keeps its logs, but it takes a kubelet to enforce it."""
        if not pod.has_node:
            await self._delete_pod(pod.name, pod.view.uid)
            return
        patch = {"metadata": {"uid": pod.view.uid}, "spec": {"activeDeadlineSeconds": 1}}
        with ignoring("NotFound", "Conflict"):
            async with self._turn:
                await self._api.patch(path_of("pods", self._namespace, pod.name), patch)

    async def _delete_pod(self, name: str, uid: str) -> None:
        with ignoring("NotFound", "Conflict"):
            async with self._turn:
                await self._api.request(
                    "DELETE", path_of("pods", self._namespace, name), {"preconditions": {"uid": uid}}
                )

    def _log_of(self, pod: PodState, assignment: Assignment) -> PodLog:
        path = path_of("pods", self._namespace, pod.name)
        return PodLog(self._api, path, pod.trainer, assignment, started_at=pod.view.trainer_started_at)

    def _follow_log_if_needed(self, name: str) -> None:
        order, pod = self.mailbox.orders.get(name), next(iter(self.groups.pods_of(name)), None)
        unheard = (
            pod and pod.view.trial and pod.view.trainer_started_at and not (pod.view.takes_orders or pod.last_report)
        )
        if pod and unheard and order and order.run and reports_in_its_log(order.run) and not pod.view.gone:
            if name not in self._followers and pod.view.ending is None:
                following = self._log_of(pod, order.run).follow(partial(self._hear_from_log, name))
                self._followers[name] = asyncio.create_task(following)
        elif follower := self._followers.pop(name, None):
            follower.cancel()

    def _hear_from_log(self, worker: str, report: Report) -> None:
        self._followed[worker] = report
        self.reconciler.hear(worker, report)
