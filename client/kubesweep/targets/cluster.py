"""The Experiments in a cluster."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

import orjson
from pydantic import ValidationError

from kubesweep.errors import ClusterError, InputError, InvalidExperiment
from kubesweep.sweep import Sweep
from kubesweep.targets.api_server import LOCAL_HINT, ApiServer
from kubesweep.targets.base import check_stoppable, full_trial_name, no_such_trial, stored_tail
from kubesweep_api.base import Json, field_errors_in, suggest
from kubesweep_api.experiment import NAME_PATTERN, Experiment
from kubesweep_api.names import API_VERSION, EXPERIMENT_UID_LABEL
from kubesweep_api.trial import Trial
from kubesweep_sidecar.pod import log_section

OURS = f"/apis/{API_VERSION}"
_CORE = "/api/v1"


@dataclass(frozen=True, slots=True)
class ClusterTarget:
    server: ApiServer
    name: str
    live = True

    def apply(self, experiment: Experiment) -> None:
        """Create the Experiment or edit it, as `kubectl apply --server-side` does."""
        manifest = experiment.model_dump(mode="json", include={"api_version", "kind"})
        manifest["metadata"] = experiment.metadata.model_dump(
            include={"name", "labels", "annotations"}, exclude_none=True
        )
        manifest["spec"] = experiment.spec.model_dump(mode="json", exclude_defaults=True)
        options = {"fieldManager": "kubesweep", "fieldValidation": "Strict", "force": "true"}
        try:
            self.server.patch(OURS, f"experiments/{self.name}", manifest, "application/apply-patch+yaml", **options)
        except ClusterError as error:
            if error.status == 404:
                _experiments(self.server)  # Raises a clearer error if kubesweep is not installed.
            raise

    def experiment(self) -> Experiment:
        try:
            return _parsed(orjson.loads(self.server.get(OURS, f"experiments/{quote(self.name, safe='')}")))
        except ClusterError as error:
            if error.status != 404:
                raise
        names = [item["metadata"]["name"] for item in _experiments(self.server)]
        remedy = suggest(self.name, names) if names else "it has none; name another with -n"
        problem = f"there is no experiment {self.name!r} in namespace {self.server.namespace}"
        raise InputError(f"{problem}; {remedy}\n{LOCAL_HINT}")

    def load(self) -> Sweep:
        # The Experiment first: the Trials are then at least as new as a status that says that the sweep has ended.
        experiment = self.experiment()
        items = self.server.items(OURS, "trials", labelSelector=f"{EXPERIMENT_UID_LABEL}={experiment.metadata.uid}")
        return Sweep.of(experiment, map(Trial.model_validate, items))

    def sibling(self, name: str) -> "ClusterTarget":
        return ClusterTarget(self.server, name)

    def logs(self, trial_name: str) -> str:
        experiment = self.experiment()
        trial = self._trial(experiment, trial_name)
        pods = dict.fromkeys(attempt.worker for attempt in trial.status.attempts)
        logs = {pod: self._pod_log(pod, experiment.spec.trainer["name"]) for pod in pods}
        if all(log is None for log in logs.values()):
            return stored_tail(trial, "its pod is gone or never started")
        return "".join(
            f"[kubesweep: pod {pod} is gone or has not started]\n" if log is None else log_section(log, trial.name)
            for pod, log in logs.items()
        )

    def stop(self, trial_name: str) -> None:
        trial = self._trial(self.experiment(), trial_name)
        check_stoppable(trial)
        # With the UID, this cannot stop a trial of the same name in a recreated Experiment.
        patch = {"metadata": {"uid": trial.metadata.uid}, "spec": {"stop": True}}
        self.server.patch(OURS, f"trials/{trial.name}", patch, "application/merge-patch+json")

    def _trial(self, experiment: Experiment, name: str) -> Trial:
        name = full_trial_name(self.name, name)
        if not re.fullmatch(NAME_PATTERN, name):
            raise no_such_trial(name, self.name)
        try:
            trial = Trial.model_validate_json(self.server.get(OURS, f"trials/{name}"))
        except ClusterError as error:
            raise (no_such_trial(name, self.name) if error.status == 404 else error) from None
        if (trial.metadata.labels or {}).get(EXPERIMENT_UID_LABEL) != experiment.metadata.uid:
            raise no_such_trial(name, self.name)
        return trial

    def _pod_log(self, pod: str, container: str) -> str | None:
        try:
            log = self.server.get(_CORE, f"pods/{quote(pod, safe='')}/log", container=container)
        except ClusterError as error:
            # 400 is the answer for a container that is still waiting to start.
            if error.status in (400, 404):
                return None
            raise
        return log.decode(errors="replace")


@dataclass(frozen=True, slots=True)
class Namespace:
    server: ApiServer

    @classmethod
    def open(cls, name: str | None, context: str | None) -> Self:
        return cls(ApiServer(namespace=name, context=context))

    def target(self, name: str) -> ClusterTarget:
        return ClusterTarget(self.server, name)

    def experiments(self) -> list[Experiment]:
        """Without those whose spec cannot be read."""
        readable = []
        for item in _experiments(self.server):
            with suppress(InvalidExperiment):
                readable.append(_parsed(item))
        return readable


def _experiments(server: ApiServer) -> list[Json]:
    try:
        return list(server.items(OURS, "experiments"))
    except ClusterError as error:
        if error.status == 404:
            raise InputError("kubesweep is not installed in this cluster; install its Helm chart") from None
        raise


def _parsed(data: Json) -> Experiment:
    try:
        return Experiment.model_validate(data)
    except ValidationError as error:
        status = data.get("status", {})
        state = f"{status['phase']} ({status['reason']})" if status.get("reason") else "invalid"
        message = status.get("message") or field_errors_in(error)[0]
        raise InvalidExperiment(f"{data['metadata']['name']}: {state}: {message}") from None
