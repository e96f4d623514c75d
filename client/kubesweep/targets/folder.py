"""The folder of a local run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kubesweep.errors import InputError
from kubesweep.sweep import Sweep
from kubesweep.targets.base import check_stoppable, stored_tail, trial_named
from kubesweep_operator.local.folder import FolderError, log_path, read_folder, request_stop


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

    def load(self) -> Sweep:
        with folder_errors():
            experiment, trials = read_folder(self.folder)
        return Sweep.of(experiment, trials)

    def sibling(self, name: str) -> "FolderTarget":
        return FolderTarget(self.folder.resolve().parent / name)

    def logs(self, trial_name: str) -> str:
        trial = trial_named(self.load(), trial_name)
        path = log_path(self.folder, trial.name)
        return path.read_bytes().decode(errors="replace") if path.exists() else stored_tail(trial, f"{path} is gone")

    def stop(self, trial_name: str) -> None:
        trial = trial_named(self.load(), trial_name)
        check_stoppable(trial)
        with folder_errors():
            request_stop(self.folder, trial.name)
