"""The Experiments in a cluster."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self
from urllib.parse import quote

from pydantic import ValidationError

from kubesweep.errors import ClusterError, InputError, InvalidExperiment
from kubesweep.sweep import Sweep
from kubesweep.targets.api_server import LOCAL_HINT, MERGE_PATCH, ApiServer
from kubesweep.targets.base import check_stoppable, full_trial_name, no_such_trial
from kubesweep.targets.cluster_logs import ClusterLog, follow_log
from kubesweep.targets.source_folder import SourceFolder
from kubesweep_api.base import Json, field_errors_in, suggest
from kubesweep_api.experiment import NAME_PATTERN, Experiment
from kubesweep_api.names import API_VERSION, EXPERIMENT_UID_LABEL, TrialPhase
from kubesweep_api.requests import Requests
from kubesweep_api.trial import Trial

OURS = f"/apis/{API_VERSION}"
# The API server's cache answers in one piece, whatever the page size.
_MOST_FROM_CACHE = 10_000


@dataclass(frozen=True, slots=True)
class ClusterTarget:
    server: ApiServer
    name: str
    live = True

    def experiment(self) -> Experiment:
        if stored := self.server.find(OURS, f"experiments/{quote(self.name, safe='')}"):
            return _parsed(stored)
        names = [item["metadata"]["name"] for item in _experiments(self.server)]
        remedy = suggest(self.name, names) if names else "it has none; name another with -n"
        problem = f"there is no experiment {self.name!r} in namespace {self.server.namespace}"
        raise InputError(f"{problem}; {remedy}\n{LOCAL_HINT}")

    def load(self, *, cached: bool = False) -> Sweep:
        # The Experiment first: the Trials are then at least as new as a status that says that the sweep has ended.
        experiment = self.experiment()
        counts = experiment.status.trials
        # Where the API server or its etcd is older, any other list decodes every Trial of the namespace.
        if cached and counts.total <= _MOST_FROM_CACHE:
            trials = self._trials(experiment, version="0")
            failed = sum(trial.status.phase is TrialPhase.FAILED for trial in trials)
            if len(trials) >= counts.total and failed >= counts.failed:
                return Sweep.of(experiment, trials)
        return Sweep.of(experiment, self._trials(experiment))

    def sibling(self, name: str) -> "ClusterTarget":
        return ClusterTarget(self.server, name)

    def trial(self, trial_name: str) -> Trial:
        return self._trial(self.experiment(), trial_name)

    def logs(self, trial_name: str) -> str:
        return ClusterLog(self.server, *self._with_trial(trial_name)).whole()

    def follow_logs(self, trial_name: str) -> Iterator[str]:
        return follow_log(self.server, partial(self._with_trial, trial_name))

    def open_checkpoint(self, trial: Trial, folder: str) -> AbstractContextManager[SourceFolder]:
        from kubesweep.targets.claim import open_on_claim

        return open_on_claim(self.server, self.experiment(), trial, folder, keep_pod=False)

    def request(self, experiment: Experiment, requests: Requests) -> None:
        patch = {"metadata": {"uid": experiment.metadata.uid}, "spec": {"requests": requests.to_json()}}
        # Under a manager of their own, the next `submit` leaves these fields as they are.
        options: Json = {"fieldManager": "kubesweep-requests", "fieldValidation": "Strict", "only_metadata": True}
        self.server.patch(OURS, f"experiments/{self.name}", patch, MERGE_PATCH, **options)

    def stop(self, trial_name: str) -> None:
        trial = self.trial(trial_name)
        check_stoppable(trial)
        # With the UID, this cannot stop a trial of the same name in a recreated Experiment.
        patch = {"metadata": {"uid": trial.metadata.uid}, "spec": {"stop": True}}
        self.server.patch(OURS, f"trials/{trial.name}", patch, MERGE_PATCH)

    def _trials(self, experiment: Experiment, version: str | None = None) -> list[Trial]:
        selector = f"{EXPERIMENT_UID_LABEL}={experiment.metadata.uid}"
        items = self.server.items(OURS, "trials", labelSelector=selector, resourceVersion=version)
        return list(map(Trial.model_validate, items))

    def _with_trial(self, trial_name: str) -> tuple[Experiment, Trial]:
        experiment = self.experiment()
        return experiment, self._trial(experiment, trial_name)

    def _trial(self, experiment: Experiment, name: str) -> Trial:
        name = full_trial_name(self.name, name)
        stored = self.server.find(OURS, f"trials/{name}") if re.fullmatch(NAME_PATTERN, name) else None
        if not stored or stored["metadata"].get("labels", {}).get(EXPERIMENT_UID_LABEL) != experiment.metadata.uid:
            raise no_such_trial(name, self.name)
        return Trial.model_validate(stored)


@dataclass(frozen=True, slots=True)
class Namespace:
    server: ApiServer

    @classmethod
    def open(cls, name: str | None, context: str | None) -> Self:
        return cls(ApiServer(namespace=name, context=context))

    def target(self, name: str) -> ClusterTarget:
        return ClusterTarget(self.server, name)

    def stored_experiments(self, *, everywhere: bool = False) -> list[Json]:
        """As the API server has them, of this namespace or of all."""
        items = _experiments(self.server, everywhere=everywhere)
        if not (items or everywhere):
            self.server.check_namespace()
        return items

    def experiments(self) -> list[Experiment]:
        """Without those whose spec cannot be read."""
        readable = []
        for item in _experiments(self.server):
            with suppress(InvalidExperiment):
                readable.append(_parsed(item))
        return readable


def _experiments(server: ApiServer, *, everywhere: bool = False) -> list[Json]:
    try:
        return list(server.items(OURS, "experiments", everywhere=everywhere))
    except ClusterError as error:
        if error.status == 404:
            raise InputError("kubesweep is not installed in this cluster; install its Helm chart") from None
        if error.status == 403 and everywhere:
            raise ClusterError(f"{error}; name a namespace of yours with -n instead", error.status) from None
        raise


def _parsed(data: Json) -> Experiment:
    try:
        return Experiment.model_validate(data)
    except ValidationError as error:
        status = data.get("status", {})
        state = f"{status['phase']} ({status['reason']})" if status.get("reason") else "invalid"
        message = status.get("message") or field_errors_in(error)[0]
        raise InvalidExperiment(f"{data['metadata']['name']}: {state}: {message}") from None
