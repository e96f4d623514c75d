"""A run folder: one local sweep's database, logs and checkpoints."""

import fcntl
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from kubesweep_api.experiment import Experiment
from kubesweep_api.names import ExperimentPhase
from kubesweep_api.status import ExperimentStatus
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.summary import tick

FORMAT_VERSION = 1
_DATABASE = "sweep.db"
# The same JSON that the API server would hold.
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE experiment (only INTEGER PRIMARY KEY CHECK (only = 1), manifest TEXT NOT NULL, status TEXT NOT NULL);
    CREATE TABLE trials (name TEXT PRIMARY KEY, number INTEGER NOT NULL, object TEXT NOT NULL);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class FolderError(Exception):
    """The folder cannot be used. The message says why, and what to do."""


def is_run_folder(path: Path) -> bool:
    return (path / _DATABASE).is_file()


def log_path(folder: Path, trial_name: str) -> Path:
    return folder / "logs" / f"{trial_name}.log"


def request_stop(folder: Path, trial_name: str) -> None:
    """Only `kubesweep run` writes to the database. It finds this request now, or when it next runs."""
    (folder / "stop").mkdir(exist_ok=True)
    (folder / "stop" / trial_name).touch()


def stop_requests(folder: Path) -> list[Path]:
    return list(folder.glob("stop/*"))


def read_folder(folder: Path) -> tuple[Experiment, list[Trial]]:
    with _reading(folder) as store:
        return _as_it_stands(store), store.trials()


def read_experiment(folder: Path) -> Experiment:
    with _reading(folder) as store:
        return _as_it_stands(store)


def read_trial(folder: Path, name: str) -> Trial | None:
    with _reading(folder) as store:
        return store.trial(name)


def _as_it_stands(store: "Store") -> Experiment:
    folder = store.folder
    if (experiment := store.experiment()) is None:
        raise FolderError(f"{folder} holds no sweep yet; start one with `kubesweep run FILE --dir {folder}`")
    if experiment.status.phase.ended or _is_in_use(folder):
        return experiment
    message = "no run is using this folder; `kubesweep run` resumes it"
    status = without_downtime(experiment.status, store.trials())
    return experiment.replace(status=status.replace(phase=ExperimentPhase.SUSPENDED, message=message))


def without_downtime(status: ExperimentStatus, trials: list[Trial]) -> ExperimentStatus:
    """A run that was killed left the clock going. It stopped with the last sign of life."""
    attempts = [attempt for trial in trials for attempt in trial.status.attempts]
    moments = [attempt.finished_at or attempt.heard_at or attempt.created_at for attempt in attempts]
    first_start = min((trial.status.start_time for trial in trials if trial.status.start_time), default=None)
    last_seen = max(filter(None, [*moments, status.clock.running_since]), default=None)
    return status if last_seen is None else tick(status, first_start, running=False, now=last_seen)


@contextmanager
def open_store(folder: Path) -> Iterator["Store"]:
    """For the one process that runs the sweep."""
    with _explained(folder):
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    with lock:
        # A reader holds the lock for an instant, to see whether anyone else does.
        if not any(_take(lock, fcntl.LOCK_EX, after=delay) for delay in (0, 0.02, 0.1)):
            raise FolderError(f"another `kubesweep run` is using {folder}; stop it, or choose another --dir")
        with _explained(folder), closing(sqlite3.connect(folder / _DATABASE, isolation_level=None)) as connection:
            # A killed process loses no commit this way, readers never block it, and no commit waits for the disk.
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if connection.execute("PRAGMA user_version").fetchone()[0] == 0:
                connection.executescript(_SCHEMA)
            yield Store(folder, connection)


class Store:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self._connection = connection
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise FolderError(f"{folder} has format {version} and this kubesweep reads {FORMAT_VERSION}; upgrade it")

    def experiment(self) -> Experiment | None:
        row = self._connection.execute("SELECT manifest, status FROM experiment").fetchone()
        if row is None:
            return None
        return Experiment.model_validate_json(row[0]).replace(status=ExperimentStatus.model_validate_json(row[1]))

    def save_experiment(self, experiment: Experiment) -> None:
        manifest = experiment.model_dump_json(exclude={"status"}, exclude_none=True)
        status = experiment.status.model_dump_json(exclude_none=True)
        self._connection.execute("REPLACE INTO experiment VALUES (1, ?, ?)", (manifest, status))

    def save_status(self, status: ExperimentStatus) -> None:
        self._connection.execute("UPDATE experiment SET status = ?", (status.model_dump_json(exclude_none=True),))

    def trials(self) -> list[Trial]:
        rows = self._connection.execute("SELECT object FROM trials ORDER BY number")
        return [Trial.model_validate_json(text) for (text,) in rows]

    def trial(self, name: str) -> Trial | None:
        row = self._connection.execute("SELECT object FROM trials WHERE name = ?", (name,)).fetchone()
        return None if row is None else Trial.model_validate_json(row[0])

    def save_trial(self, trial: Trial) -> None:
        row = trial.name, trial.spec.number, trial.model_dump_json(exclude_none=True)
        self._connection.execute("REPLACE INTO trials VALUES (?, ?, ?)", row)

    def delete_trials(self) -> None:
        for leftovers in ("checkpoints", "trials", "logs"):
            shutil.rmtree(self.folder / leftovers, ignore_errors=True)
        (self.folder / "logs").mkdir(exist_ok=True)
        self._connection.execute("DELETE FROM trials")


def _is_in_use(folder: Path) -> bool:
    with suppress(FileNotFoundError), (folder / "lock").open() as lock:
        return not _take(lock, fcntl.LOCK_SH)
    return False


def _take(lock: IO[str], mode: int, *, after: float = 0) -> bool:
    time.sleep(after)
    with suppress(BlockingIOError):
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def _reading(folder: Path) -> Iterator[Store]:
    # With no write-ahead log about, nobody is writing, and a folder on read-only storage can be read too.
    idle = not (folder / f"{_DATABASE}-wal").exists()
    uri = f"{(folder / _DATABASE).resolve().as_uri()}?{'immutable=1' if idle else 'mode=ro'}"
    with _explained(folder), closing(sqlite3.connect(uri, uri=True)) as connection:
        yield Store(folder, connection)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValidationError, OSError) as error:
        raise FolderError(f"{folder} cannot be used as a run folder: {error}") from error
