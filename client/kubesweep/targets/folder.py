"""The folder of a local run."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from time import sleep

from kubesweep.errors import InputError
from kubesweep.sweep import Sweep
from kubesweep.targets.base import check_stoppable, full_trial_name, no_such_trial, stored_tail
from kubesweep.targets.source_folder import SourceFolder
from kubesweep_api.experiment import Experiment
from kubesweep_api.names import ExperimentPhase
from kubesweep_api.requests import Requests
from kubesweep_api.trial import Trial
from kubesweep_operator.backends.local.folder import (
    FolderError,
    is_in_use,
    is_run_folder,
    log_path,
    read_experiment,
    read_folder,
    read_trial,
    relocated_checkpoint,
    request_stop,
)
from kubesweep_operator.backends.local.requests import leave_requests
from kubesweep_sidecar.folder_stream import stream_of

RUNS = Path("sweeps")
_FOLLOW_SECONDS = 0.2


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

    @property
    def is_in_use(self) -> bool:
        return is_in_use(self.folder)

    def experiment(self) -> Experiment:
        with folder_errors():
            return read_experiment(self.folder)

    def load(self, *, cached: bool = False) -> Sweep:
        with folder_errors():
            experiment, trials = read_folder(self.folder)
        return Sweep.of(experiment, trials)

    def sibling(self, name: str) -> "FolderTarget":
        return FolderTarget(self.folder.resolve().parent / name)

    def logs(self, trial_name: str) -> str:
        trial = self.trial(trial_name)
        path = log_path(self.folder, trial.name)
        return path.read_bytes().decode(errors="replace") if path.exists() else stored_tail(trial, f"{path} is gone")

    def follow_logs(self, trial_name: str) -> Iterator[str]:
        """Also ends when no run is using the folder."""
        name, position = self.trial(trial_name).name, 0
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            # Asked before reading, so that the last lines are not missed.
            is_run = self.experiment().status.phase in (ExperimentPhase.PENDING, ExperimentPhase.RUNNING)
            is_over = not is_run or self.trial(name).status.phase.ended
            with suppress(FileNotFoundError), log_path(self.folder, name).open("rb") as file:
                file.seek(position)
                if text := decoder.decode(file.read(), final=is_over):
                    yield text
                position = file.tell()
            if is_over:
                break
            sleep(_FOLLOW_SECONDS)
        if not position:
            yield self.logs(name)

    def open_checkpoint(self, trial: Trial, folder: str) -> nullcontext[SourceFolder]:
        return nullcontext(SourceFolder(stream_of(Path(relocated_checkpoint(self.folder, folder)))))

    def request(self, experiment: Experiment, requests: Requests) -> None:
        try:
            leave_requests(self.folder, requests)
        except OSError as error:
            raise InputError(f"{self.folder} cannot be written ({error.strerror}); nothing was changed") from None

    def stop(self, trial_name: str) -> None:
        trial = self.trial(trial_name)
        check_stoppable(trial)
        with folder_errors():
            request_stop(self.folder, trial.name)

    def trial(self, trial_name: str) -> Trial:
        experiment = self.experiment().name
        with folder_errors():
            trial = read_trial(self.folder, name := full_trial_name(experiment, trial_name))
        if trial is None:
            raise no_such_trial(name, experiment)
        return trial


def local_runs() -> list[FolderTarget]:
    """Those that `kubesweep run` made in the current folder."""
    return [FolderTarget(folder) for folder in sorted(RUNS.glob("*")) if is_run_folder(folder)]
