"""The `trials.csv` of a local run, which gains a row whenever a trial ends."""

from contextlib import suppress
from pathlib import Path

from kubesweep.errors import InputError
from kubesweep.exports.destinations import write_lines
from kubesweep.exports.table import TrialTable, csv_line
from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial


class GrowingCsv:
    """Each run writes the file anew from the stored trials, so nothing that a killed run left in it survives."""

    def __init__(self, path: Path, experiment: Experiment) -> None:
        self._path = path
        self._table = TrialTable(experiment)
        self._rows: dict[str, str] = {}
        self._is_current = False

    def update(self) -> None:
        """Call this only while the run holds the folder's lock: before that, the file may be another run's.

        A failed write is tried again at the next call. It must not end the sweep, whose results are in the database.
        """
        if not self._is_current:
            with suppress(InputError):
                write_lines(self._path, [csv_line(self._table.columns), *self._rows.values()])
                self._is_current = True

    def record(self, trial: Trial) -> None:
        if not trial.status.phase.ended:
            # Raising the budget can restart a stopped trial, and its row is then out of date.
            if self._rows.pop(trial.name, None):
                self._is_current = False
        elif trial.status.completion_time and trial.name not in self._rows:
            self._rows[trial.name] = csv_line(self._table.row(trial))
            if self._is_current:
                self._append(self._rows[trial.name])

    def _append(self, row: str) -> None:
        try:
            with self._path.open("a", encoding="utf-8", newline="") as stream:
                stream.write(row)
        except OSError:
            self._is_current = False
