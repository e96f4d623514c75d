"""What can be done with a sweep wherever it is kept."""

import math
from collections.abc import Iterator
from time import monotonic, sleep
from typing import Protocol

from kubesweep.errors import ClusterError, InputError
from kubesweep.sweep import Sweep
from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial

POLL_SECONDS = 1.0
MAX_OUTAGE_SECONDS = 300
# However large the sweep, following it keeps this machine and the API server busy for at most a fifth of the time.
_REST_PER_LOAD = 4


class Target(Protocol):
    @property
    def live(self) -> bool:
        """Whether a later `load` may give something else."""

    def experiment(self) -> Experiment:
        """With its status, and without reading the Trials."""

    def load(self) -> Sweep: ...

    def sibling(self, name: str) -> "Target":
        """The sweep that this one's warmStart.experiments would mean by `name`."""

    def logs(self, trial_name: str) -> str:
        """What the trial has printed, over all of its attempts."""

    def stop(self, trial_name: str) -> None:
        """Ask for the trial to be stopped. It keeps its curve."""


def follow(target: Target, *, timeout: float = math.inf) -> Iterator[Sweep]:
    """The sweep as it is now and after each change, until it has ended. Raises TimeoutError after `timeout` seconds."""
    began = answered = monotonic()
    deadline, sweep = began + timeout, target.load()
    rest = _rest_after(began)
    yield sweep
    while target.live and not sweep.ended:
        if monotonic() >= deadline:
            raise TimeoutError(f"{sweep.experiment.name} has not ended after {timeout:g} s")
        sleep(min(rest, max(deadline - monotonic(), 0)))
        began = monotonic()
        try:
            latest = target.load()
        except ClusterError as error:
            if not error.passing or began - answered > MAX_OUTAGE_SECONDS:
                raise
            continue
        answered, rest = began, _rest_after(began)
        if latest != sweep:
            yield (sweep := latest)


def _rest_after(began: float) -> float:
    return max(POLL_SECONDS, _REST_PER_LOAD * (monotonic() - began))


def full_trial_name(experiment: str, name_or_number: str) -> str:
    return f"{experiment}-{name_or_number}" if name_or_number.isdecimal() else name_or_number


def trial_named(sweep: Sweep, name: str) -> Trial:
    name = full_trial_name(sweep.experiment.name, name)
    trial = next((trial for trial in sweep.trials if trial.name == name), None)
    if trial is None:
        raise no_such_trial(name, sweep.experiment.name)
    return trial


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
