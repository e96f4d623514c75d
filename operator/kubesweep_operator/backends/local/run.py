"""Runs a sweep on this machine."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol
from uuid import uuid4

import scipy.linalg  # noqa: F401  (threadpoolctl limits only the libraries that are loaded)
from threadpoolctl import threadpool_limits

from kubesweep_api.base import Mistake
from kubesweep_api.edits import check_edit
from kubesweep_api.experiment import Experiment
from kubesweep_api.names import ExperimentPhase
from kubesweep_api.status import ExperimentStatus
from kubesweep_api.template import gpus_of
from kubesweep_api.trial import Trial
from kubesweep_operator.backends.local.backend import LocalBackend
from kubesweep_operator.backends.local.command import differences_from_a_pod
from kubesweep_operator.backends.local.folder import FolderError, Store, open_store, without_downtime
from kubesweep_operator.backends.local.gpus import GpuPool, find_gpus
from kubesweep_operator.backends.local.reaper import Reaper
from kubesweep_operator.backends.local.suggestions import InProcessSuggestions
from kubesweep_operator.clock import utc_now
from kubesweep_operator.reconciler import Reconciler
from kubesweep_suggestion.search import Search

_STOP_REQUEST_SECONDS = 0.2


class Observer(Protocol):
    def notice(self, text: str) -> None: ...

    def trial_changed(self, trial: Trial) -> None: ...

    def status_changed(self, status: ExperimentStatus) -> None: ...


async def run_locally(
    experiment: Experiment, folder: Path, *, observer: Observer, interrupt: asyncio.Event
) -> ExperimentStatus:
    """Runs the sweep, or what is left of it, until it ends or `interrupt` is set.

    Raises `FolderError`, or `Mistake` with a path from the manifest's root, before anything has run.
    """
    _check_runnable(experiment)
    # One thread, as in the service: the search then gives the same answers, and leaves the cores to the trials.
    with open_store(folder) as store, closing(Reaper()) as reaper, threadpool_limits(1):
        experiment = _take_over(store, experiment, observer)
        wanted = gpus_of(experiment.spec.template["spec"]) * experiment.spec.trial.nodes
        gpus = GpuPool(find_gpus() if wanted else [])
        for notice in (*_gpu_notices(wanted, gpus.size), *differences_from_a_pod(experiment.spec)):
            observer.notice(notice)
        try:
            async with asyncio.TaskGroup() as tasks:
                backend = LocalBackend(store, gpus=gpus, reaper=reaper, tasks=tasks, on_trial=observer.trial_changed)
                backend.reconciler = Reconciler(experiment, backend, InProcessSuggestions())
                _launch(backend, observer, interrupt, tasks)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        store.save_status(backend.reconciler.status)
        return backend.reconciler.status


def _launch(backend: LocalBackend, observer: Observer, interrupt: asyncio.Event, tasks: asyncio.TaskGroup) -> None:
    """Starts the reconciler and what feeds it. They end together, when the sweep is over or has been put aside."""
    reconciler = backend.reconciler

    def after_pass(_: float) -> None:
        observer.status_changed(reconciler.status)
        suspended = reconciler.status.phase is ExperimentPhase.SUSPENDED
        if reconciler.at_rest or (suspended and reconciler.drained):
            for task in running:
                task.cancel()

    async def pass_on_interrupt() -> None:
        await interrupt.wait()
        reconciler.interrupt()

    async def pass_on_stop_requests() -> None:
        while True:
            backend.take_stop_requests()
            await asyncio.sleep(_STOP_REQUEST_SECONDS)

    jobs = pass_on_stop_requests(), pass_on_interrupt(), reconciler.run(after_pass)
    running = [tasks.create_task(job) for job in jobs]


def _check_runnable(experiment: Experiment) -> None:
    spec = experiment.spec
    if not spec.trainer.get("command"):
        path = ("spec", "template", "spec", "containers", spec.trainer_index, "command")
        raise Mistake(path, "no image runs on this machine, so there is no entrypoint; write the command here")
    try:
        Search(spec.search())
    except Mistake as mistake:
        raise Mistake(("spec", *mistake.path), mistake.message) from None


def _take_over(store: Store, experiment: Experiment, observer: Observer) -> Experiment:
    """Does for the manifest what the API server does on `kubectl apply`."""
    stored, trials = store.experiment(), store.trials()
    if stored is not None and stored.name != experiment.name:
        raise FolderError(f"{store.folder} holds the sweep {stored.name!r}, not {experiment.name!r}; use another --dir")
    # The script is not part of the manifest, so running again may well mean that it has been mended.
    if stored is not None and stored.status.phase is ExperimentPhase.FAILED and stored.status.best is None:
        observer.notice("The last run here failed without a result; starting again.")
        store.delete_trials()
        stored, trials = None, []
    if stored is None:
        metadata = experiment.metadata.replace(uid=str(uuid4()), generation=1, creation_timestamp=utc_now())
        experiment = experiment.replace(metadata=metadata, status=ExperimentStatus())
    else:
        check_edit(stored.spec, experiment.spec, trials)
        generation = (stored.metadata.generation or 0) + (stored.spec != experiment.spec)
        written = experiment.metadata
        metadata = stored.metadata.replace(
            generation=generation, labels=written.labels, annotations=written.annotations
        )
        experiment = experiment.replace(metadata=metadata, status=without_downtime(stored.status, trials))
    store.save_experiment(experiment)
    for trial in trials:
        observer.trial_changed(trial)
    return experiment


def _gpu_notices(wanted: float, present: int) -> Iterator[str]:
    if wanted and not present:
        yield "The template asks for GPUs and this machine has none; trials run without."
    elif wanted > present:
        yield f"Each trial asks for {wanted:g} GPUs and this machine has {present}; trials take turns with all of them."
