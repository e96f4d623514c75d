"""What can be done with a sweep wherever it is kept."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from kubesweep.errors import InputError
from kubesweep.sweep import Sweep
from kubesweep.targets.source_folder import SourceFolder
from kubesweep_api.experiment import Experiment
from kubesweep_api.requests import Requests
from kubesweep_api.status import Best
from kubesweep_api.trial import Trial


class Target(Protocol):
    @property
    def live(self) -> bool:
        """Whether a later `load` may give something else."""

    def experiment(self) -> Experiment:
        """With its status, and without reading the Trials."""

    def load(self, *, cached: bool = False) -> Sweep:
        """With `cached`, a cluster's Trials may be a moment old, which is quicker but not for results that are kept."""

    def sibling(self, name: str) -> "Target":
        """The sweep that this one's warmStart.experiments would mean by `name`."""

    def trial(self, trial_name: str) -> Trial:
        """By its name or number."""

    def logs(self, trial_name: str) -> str:
        """What the trial has printed, over all of its attempts."""

    def follow_logs(self, trial_name: str) -> Iterator[str]:
        """The same in pieces, and then what it prints, until it has ended."""

    def open_checkpoint(self, trial: Trial, folder: str) -> AbstractContextManager[SourceFolder]:
        """`folder` is a path as the trial's status records it."""

    def stop(self, trial_name: str) -> None:
        """Ask for the trial to be stopped. It keeps its curve."""

    def request(self, experiment: Experiment, requests: Requests) -> None:
        """Add to the spec.requests of `experiment`, as it was read. `retry` and `add` check them first."""


def full_trial_name(experiment: str, name_or_number: str | int) -> str:
    return f"{experiment}-{name_or_number}" if str(name_or_number).isdecimal() else str(name_or_number)


def trial_named(sweep: Sweep, name: str) -> Trial:
    name = full_trial_name(sweep.experiment.name, name)
    trial = next((trial for trial in sweep.trials if trial.name == name), None)
    if trial is None:
        raise no_such_trial(name, sweep.experiment.name)
    return trial


def best_of(experiment: Experiment) -> Best:
    if experiment.status.best is None:
        lacking = "that meets objective.require" if experiment.spec.objective.require else "with a result"
        raise InputError(f"{experiment.name} has no trial {lacking}; `kubesweep status` says why")
    return experiment.status.best


def no_such_trial(name: str, experiment: str) -> InputError:
    return InputError(f"{experiment} has no trial {name!r}; `kubesweep export` with --format csv lists them")


def check_stoppable(trial: Trial) -> None:
    if trial.status.phase.ended:
        raise InputError(f"{trial.name} has already ended as {trial.status.phase}; there is nothing to stop")


def stored_tail(trial: Trial, why: str) -> str:
    """The lines that the Trial itself keeps, for when its whole output is not available."""
    if not trial.status.attempts and trial.status.phase.active:
        raise InputError(f"{trial.name} has not started yet; try again once it runs")
    if not trial.status.log_tail:
        raise InputError(f"no output of {trial.name}: {why}, and only a trial that failed keeps its last lines")
    return f"[kubesweep: {why}; these are the last lines of {trial.name}]\n{trial.status.log_tail}\n"
