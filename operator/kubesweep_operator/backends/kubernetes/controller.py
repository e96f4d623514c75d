"""Keeps one reconciler running for each Experiment, and passes each what the cluster says about its objects."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from kubesweep_api.base import Json, mistakes_in
from kubesweep_api.experiment import Experiment
from kubesweep_api.meta import Metadata
from kubesweep_api.names import EXPERIMENT_UID_LABEL, ExperimentReason
from kubesweep_api.status import ExperimentStatus
from kubesweep_operator.backends.kubernetes.api import Api, path_of
from kubesweep_operator.backends.kubernetes.backend import KubernetesBackend
from kubesweep_operator.backends.kubernetes.callers import Caller
from kubesweep_operator.backends.kubernetes.pod_state import read_pod
from kubesweep_operator.backends.kubernetes.settings import Settings
from kubesweep_operator.backends.kubernetes.store import write_status
from kubesweep_operator.backends.kubernetes.telemetry import RECONCILE_ERRORS, RECONCILE_SECONDS
from kubesweep_operator.clock import utc_now
from kubesweep_operator.interface import Unavailable
from kubesweep_operator.policy.summary import concluded
from kubesweep_operator.policy.verdict import Verdict
from kubesweep_operator.reconciler import Reconciler
from kubesweep_operator.steps.request_suggestions import Suggest

logger = logging.getLogger(__name__)

AUDIT_SECONDS = 20
RESTART_SECONDS = 5

# Namespace and UID: a label that names an Experiment means nothing in another namespace.
Key = tuple[str, str]


@dataclass(slots=True)
class _Sweep:
    metadata: Metadata
    task: asyncio.Task[None]
    # None while the spec has never been valid.
    backend: KubernetesBackend | None = None


class Controller:
    def __init__(self, api: Api, suggest: Suggest, settings: Settings) -> None:
        self.leading = False
        self._api = api
        self._suggest = suggest
        self._settings = settings
        self._sweeps: dict[str, dict[str, _Sweep]] = {}

    def experiments(self) -> Iterator[Experiment]:
        return (backend.reconciler.snapshot for backend in self._backends())

    def queue_depth(self) -> int:
        return sum(backend.reconciler.woken.is_set() for backend in self._backends())

    def backend_of(self, caller: Caller) -> KubernetesBackend | None:
        for sweep in self._sweeps.get(caller.namespace, {}).values():
            members = sweep.backend.groups.pods_of(caller.pod) if sweep.backend else []
            if members and members[0].view.uid == caller.uid:
                return sweep.backend
        return None

    def on_experiment(self, raw: Json, *, deleted: bool) -> None:
        metadata = Metadata.model_validate(raw["metadata"])
        key = metadata.namespace or "", metadata.uid or ""
        sweep = self._find(key)
        if deleted or "deletionTimestamp" in raw["metadata"]:
            self._drop(key)
        elif sweep is None or (metadata.generation or 0) > (sweep.metadata.generation or 0):
            self._take_on(key, metadata, raw)

    def on_pod(self, raw: Json, *, deleted: bool) -> None:
        if (backend := self._owner_of(raw)) and (pod := read_pod(raw, utc_now())):
            backend.observe_pod(pod, deleted=deleted)

    async def audit(self) -> None:
        """kopf says nothing of objects that vanish while its watch has expired, so we look for ourselves."""
        while True:
            await asyncio.sleep(AUDIT_SECONDS)
            with suppress(Unavailable):
                # Only what was known before the list began can be missing from it.
                sweeps = [(namespace, uid) for namespace, by_uid in self._sweeps.items() for uid in by_uid]
                pods = [(backend, pod) for backend in self._backends() for pod in backend.groups]
                present = await self._uids("experiments") | (
                    await self._uids("pods", EXPERIMENT_UID_LABEL) if pods else set()
                )
                for backend, pod in pods:
                    if pod.view.uid not in present:
                        backend.observe_pod(pod, deleted=True)
                for key in sweeps:
                    if key[1] not in present:
                        self._drop(key)

    def close(self) -> None:
        self.leading = False
        for key in [(namespace, uid) for namespace, by_uid in self._sweeps.items() for uid in by_uid]:
            self._drop(key)

    def _take_on(self, key: Key, metadata: Metadata, raw: Json) -> None:
        sweep = self._find(key)
        running = sweep.backend.reconciler if sweep and sweep.backend else None
        experiment = _parse(raw)
        if sweep and running:
            sweep.metadata = metadata
            if isinstance(experiment, Experiment):
                running.edit(experiment)
            else:
                running.reject_edit(metadata.generation or 0, experiment)
            return
        self._drop(key)
        if isinstance(experiment, Experiment):
            backend = KubernetesBackend(self._api, experiment, self._settings.sidecar)
            backend.reconciler = Reconciler(experiment, backend, self._suggest, kept_workers=self._settings.kept_pods)
            sweep = _Sweep(metadata, asyncio.create_task(_supervise(backend, metadata)), backend)
        else:
            status = ExperimentStatus.model_validate(raw.get("status", {}))
            sweep = _Sweep(metadata, asyncio.create_task(self._refuse(metadata, status, experiment)))
        self._sweeps.setdefault(key[0], {})[key[1]] = sweep

    async def _refuse(self, metadata: Metadata, stored: ExperimentStatus, verdict: Verdict) -> None:
        status = concluded(stored, verdict, utc_now()).replace(observed_generation=metadata.generation)
        while status != stored:
            try:
                await write_status(self._api, metadata, status)
                stored = status
            except Unavailable:
                await asyncio.sleep(RESTART_SECONDS)

    def _drop(self, key: Key) -> None:
        by_uid = self._sweeps.get(key[0], {})
        if sweep := by_uid.pop(key[1], None):
            sweep.task.cancel()
        if not by_uid:
            self._sweeps.pop(key[0], None)

    def _find(self, key: Key) -> _Sweep | None:
        return self._sweeps.get(key[0], {}).get(key[1])

    def _owner_of(self, raw: Json) -> KubernetesBackend | None:
        metadata = raw["metadata"]
        sweep = self._find((metadata["namespace"], metadata.get("labels", {}).get(EXPERIMENT_UID_LABEL, "")))
        return sweep.backend if sweep and sweep.backend and not sweep.backend.reconciler.at_rest else None

    def _backends(self) -> Iterator[KubernetesBackend]:
        return (sweep.backend for by_uid in self._sweeps.values() for sweep in by_uid.values() if sweep.backend)

    async def _uids(self, plural: str, selector: str = "") -> set[str]:
        return {
            item["metadata"]["uid"]
            for namespace in self._settings.namespaces or (None,)
            async for item in self._api.items(path_of(plural, namespace), selector, only_metadata=True)
        }


def _parse(raw: Json) -> Experiment | Verdict:
    try:
        return Experiment.model_validate(raw)
    except ValidationError as error:
        return Verdict(ExperimentReason.INVALID_SPEC, str(mistakes_in(error)[0]))


async def _supervise(backend: KubernetesBackend, metadata: Metadata) -> None:
    """Whatever goes wrong with one experiment stays with it."""

    def after_pass(seconds: float) -> None:
        RECONCILE_SECONDS.observe(seconds)
        if backend.reconciler.at_rest:
            backend.close()

    while True:
        try:
            await backend.reconciler.run(after_pass)
        except Exception:
            RECONCILE_ERRORS.inc()
            logger.exception("a pass failed", extra={"namespace": metadata.namespace, "experiment": metadata.name})
        finally:
            backend.close()
        await asyncio.sleep(RESTART_SECONDS)
