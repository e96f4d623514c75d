"""An exported JSON file."""

from dataclasses import dataclass
from pathlib import Path

from kubesweep.errors import InputError
from kubesweep.exports.json_list import read_json
from kubesweep.sweep import Sweep
from kubesweep.targets.base import stored_tail, trial_named


@dataclass(frozen=True, slots=True)
class ExportedTarget:
    file: Path
    live = False

    def load(self) -> Sweep:
        return read_json(self.file)

    def sibling(self, name: str) -> "ExportedTarget":
        return ExportedTarget(self.file.parent / f"{name}.json")

    def logs(self, trial_name: str) -> str:
        return stored_tail(trial_named(self.load(), trial_name), "an export holds no logs")

    def stop(self, trial_name: str) -> None:
        raise InputError(f"{self.file} is only a record; to stop {trial_name}, name its experiment or its run folder")
