"""An experiment's Trials, status and Events in the API server."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from http import HTTPStatus

from kubesweep_api.base import Json
from kubesweep_api.experiment import Experiment
from kubesweep_api.meta import Metadata
from kubesweep_api.names import API_VERSION, EXPERIMENT_UID_LABEL
from kubesweep_api.status import ExperimentStatus
from kubesweep_api.trial import Trial
from kubesweep_operator.backends.kubernetes.api import Api, Refused, path_of
from kubesweep_operator.backends.kubernetes.pods import owned_by
from kubesweep_operator.backends.kubernetes.trial_watch import TrialWatch
from kubesweep_operator.clock import utc_now
from kubesweep_operator.interface import Blocked, Conflict, Crowded, EarlierSweep, Unavailable

# One experiment's share of the connections, so that a huge one cannot crowd out the rest.
CONCURRENT_REQUESTS = 16


async def write_status(api: Api, experiment: Metadata, status: ExperimentStatus) -> None:
    """Replaces the status whatever has happened to the spec, but never that of a later Experiment of the same name."""
    patch: list[Json] = [
        {"op": "test", "path": "/metadata/uid", "value": experiment.uid},
        {"op": "add", "path": "/status", "value": status.to_json()},
    ]
    await api.patch(path_of("experiments", experiment.namespace, f"{experiment.name}/status"), patch)


async def _parsed(items: AsyncIterator[Json]) -> list[Trial]:
    return sorted([Trial.model_validate(item) async for item in items], key=lambda trial: trial.spec.number)


class KubernetesStore:
    def __init__(self, api: Api, experiment: Experiment) -> None:
        self._api = api
        self._experiment = experiment
        self._namespace = experiment.metadata.namespace
        self._selector = f"{EXPERIMENT_UID_LABEL}={experiment.metadata.uid}"
        self._trial_watch = TrialWatch(api, path_of("trials", self._namespace), self._selector)
        self._turn = asyncio.Semaphore(CONCURRENT_REQUESTS)
        self._announcements: set[asyncio.Task[None]] = set()

    async def load_trials(self) -> Sequence[Trial]:
        return await _parsed(self._trial_watch.items())

    async def earlier_sweep(self, experiment: str) -> EarlierSweep | None:
        # A name is one path segment in this namespace, or it is no name.
        is_name = experiment.replace("-", "").isalnum()
        earlier = await self._api.get(path_of("experiments", self._namespace, experiment)) if is_name else None
        if earlier is None or earlier["metadata"]["uid"] == self._experiment.metadata.uid:
            return None
        selector = f"{EXPERIMENT_UID_LABEL}={earlier['metadata']['uid']}"
        trials = await _parsed(self._api.items(path_of("trials", self._namespace), selector))
        return EarlierSweep(earlier["spec"]["objective"]["metric"], trials)

    async def fetch_trial(self, name: str) -> Trial | None:
        async with self._turn:
            stored = await self._api.get(path_of("trials", self._namespace, name))
        return Trial.model_validate(stored) if stored and self._is_ours(stored) else None

    async def create_trial(self, trial: Trial) -> Trial:
        body = trial.model_dump(mode="json", exclude_none=True, exclude={"status"})
        body["metadata"] |= owned_by(self._experiment)
        stored = await self._create("trials", body)
        return Trial.model_validate(stored)

    async def save_trial(self, trial: Trial) -> Trial:
        body = trial.model_dump(mode="json", exclude_none=True, exclude={"spec"})
        try:
            async with self._turn:
                stored = await self._api.request(
                    "PUT", path_of("trials", self._namespace, f"{trial.name}/status"), body
                )
        except Refused as refusal:
            if refusal.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                raise Conflict from refusal
            raise
        return trial.replace(metadata=trial.metadata.replace(resource_version=stored["metadata"]["resourceVersion"]))

    async def save_status(self, status: ExperimentStatus) -> None:
        await write_status(self._api, self._experiment.metadata, status)

    def announce(self, reason: str, message: str, *, warning: bool = False) -> None:
        task = asyncio.create_task(self._post_event(reason, message, "Warning" if warning else "Normal"))
        self._announcements.add(task)
        task.add_done_callback(self._announcements.discard)

    async def _create(self, plural: str, body: Json) -> Json:
        """Returns the object of that name, whether this request made it or an earlier one did."""
        name = body["metadata"]["name"]
        try:
            async with self._turn:
                return await self._api.request("POST", path_of(plural, self._namespace), body, fieldValidation="Strict")
        except Refused as refusal:
            if refusal.status == HTTPStatus.FORBIDDEN:
                what = "quota" if "quota" in refusal.message else f"the API server to admit its {plural}"
                kind = Crowded if "count/pods" in refusal.message else Blocked
                raise kind(f"waiting for {what}: {refusal.message.partition('forbidden: ')[2] or refusal}") from None
            if "failed calling webhook" in refusal.message:
                raise Blocked(f"waiting for an admission webhook: {refusal}") from None
            # Contention on a quota is a 409 too, with another reason.
            if refusal.reason != "AlreadyExists":
                raise
        existing = await self._api.get(path_of(plural, self._namespace, name))
        if existing is None or not self._is_ours(existing):
            raise Blocked(f"waiting for {plural}/{name}, which is another's, to be deleted")
        return existing

    def _is_ours(self, stored: Json) -> bool:
        return bool(stored["metadata"].get("labels", {}).get(EXPERIMENT_UID_LABEL) == self._experiment.metadata.uid)

    async def _post_event(self, reason: str, message: str, kind: str) -> None:
        now, metadata = utc_now().strftime("%Y-%m-%dT%H:%M:%SZ"), self._experiment.metadata
        subject = {"name": metadata.name, "namespace": metadata.namespace, "uid": metadata.uid}
        event = {
            "metadata": {"generateName": f"{metadata.name}."},
            "involvedObject": subject | {"apiVersion": API_VERSION, "kind": "Experiment"},
            "source": {"component": "kubesweep"},
            "type": kind,
            "reason": reason,
            "message": message[:1000],
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        with suppress(Unavailable):  # Everything that an Event says is in some status too.
            await self._api.request("POST", path_of("events", self._namespace), event)
