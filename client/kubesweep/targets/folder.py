"""The folder of a local run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kubesweep.errors import InputError
from kubesweep.sweep import Sweep
from kubesweep.targets.base import check_stoppable, full_trial_name, no_such_trial, stored_tail
from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial
from kubesweep_operator.backends.local.folder import (
    FolderError,
    is_run_folder,
    log_path,
    read_experiment,
    read_folder,
    read_trial,
    request_stop,
)

RUNS = Path("sweeps")


@contextmanager
def folder_errors() -> Iterator[None]:
    try:
        yield
    except FolderError as error:
        raise InputError(str(error)) from None


@dataclass(frozen=True, slots=True)
class FolderTarget:
    folder: Path
    live = True

    def experiment(self) -> Experiment:
        with folder_errors():
            return read_experiment(self.folder)

    def load(self) -> Sweep:
        with folder_errors():
            experiment, trials = read_folder(self.folder)
        return Sweep.of(experiment, trials)

    def sibling(self, name: str) -> "FolderTarget":
        return FolderTarget(self.folder.resolve().parent / name)

    def logs(self, trial_name: str) -> str:
        trial = self._trial(trial_name)
        path = log_path(self.folder, trial.name)
        return path.read_bytes().decode(errors="replace") if path.exists() else stored_tail(trial, f"{path} is gone")

    def stop(self, trial_name: str) -> None:
        trial = self._trial(trial_name)
        check_stoppable(trial)
        with folder_errors():
            request_stop(self.folder, trial.name)

    def _trial(self, name_or_number: str) -> Trial:
        experiment = self.experiment().name
        with folder_errors():
            trial = read_trial(self.folder, name := full_trial_name(experiment, name_or_number))
        if trial is None:
            raise no_such_trial(name, experiment)
        return trial


def local_runs() -> list[FolderTarget]:
    """Those that `kubesweep run` made in the current folder."""
    return [FolderTarget(folder) for folder in sorted(RUNS.glob("*")) if is_run_folder(folder)]
