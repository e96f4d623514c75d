"""An exported JSON file."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NoReturn

from kubesweep.errors import InputError
from kubesweep.exports.json_list import read_json
from kubesweep.inputs import open_input
from kubesweep.sweep import Sweep
from kubesweep.targets.base import stored_tail, trial_named
from kubesweep_api.experiment import Experiment
from kubesweep_api.requests import Requests
from kubesweep_api.trial import Trial


class ExportedTarget:
    live = False

    def __init__(self, file: Path) -> None:
        self.file = file
        # No part of the file can be read without the rest, so it is read once for each time that it is written.
        self._read = lru_cache(1)(lambda _version: read_json(file))

    def experiment(self) -> Experiment:
        return self.load().experiment

    def load(self, *, cached: bool = False) -> Sweep:
        with open_input(self.file) as stream:
            details = os.fstat(stream.fileno())
        return self._read((details.st_ino, details.st_mtime_ns, details.st_size))

    def sibling(self, name: str) -> "ExportedTarget":
        return ExportedTarget(self.file.parent / f"{name}.json")

    def trial(self, trial_name: str) -> Trial:
        return trial_named(self.load(), trial_name)

    def logs(self, trial_name: str) -> str:
        return stored_tail(self.trial(trial_name), "an export holds no logs")

    def follow_logs(self, trial_name: str) -> Iterator[str]:
        yield self.logs(trial_name)

    def open_checkpoint(self, trial: Trial, folder: str) -> NoReturn:
        raise InputError(f"{self.file} is an export, which holds no checkpoints; name its experiment or its run folder")

    def request(self, experiment: Experiment, requests: Requests) -> None:
        raise InputError(f"{self.file} is an export, which cannot run trials; name its experiment or its run folder")

    def stop(self, trial_name: str) -> None:
        raise InputError(f"{self.file} is an export; to stop {trial_name}, name its experiment or its run folder")
