"""Follows the files that a trainer writes its metrics to."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kubesweep_sidecar.steps import Steps, Values

_CHUNK_BYTES = 64 * 1024
_FINGERPRINT_BYTES = 256


@contextmanager
def open_regular(path: Path, within: str | None) -> Iterator[BinaryIO]:
    """Refuses a pipe or a device, and a file that links lead out of `within`: the sidecar's token is out there."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError("it is not a regular file")
        # Asking about the open file leaves no moment in which to swap a link.
        if within and not Path(f"/proc/self/fd/{file.fileno()}").readlink().is_relative_to(Path(within).resolve()):
            raise OSError(f"it is a link that leads out of {within}")
        yield file


def _warn_unreadable(warnings: dict[str, str], path: Path, error: Exception) -> None:
    reason = getattr(error, "strerror", None) or error
    warnings["UnreadableFile"] = f"Cannot read {path}: {reason}. Write a plain file that any user may read."


class GrowingFile:
    """`metrics.file`. It may appear late, and some loggers write it anew to add a row or a column."""

    def __init__(self, path: str, within: str | None, warnings: dict[str, str]) -> None:
        self._path, self._within, self._warnings = Path(path), within, warnings
        self._offset = 0
        self._first = self._last = b""

    def read(self, start_over: Callable[[], None]) -> Iterator[bytes]:
        """What is new. If the file is no longer the one read so far, calls `start_over` and gives all of it."""
        try:
            with open_regular(self._path, self._within) as file:
                size = os.fstat(file.fileno()).st_size
                # An empty file is about to be written again.
                if size and not self._continues(file):
                    self._offset, self._first, self._last = 0, b"", b""
                    start_over()
                file.seek(self._offset)
                while self._offset < size and (chunk := file.read(_CHUNK_BYTES)):
                    self._offset += len(chunk)
                    self._first += chunk[: _FINGERPRINT_BYTES - len(self._first)]
                    self._last = (self._last + chunk)[-_FINGERPRINT_BYTES:]
                    yield chunk
        except FileNotFoundError:
            return
        except OSError as error:
            _warn_unreadable(self._warnings, self._path, error)

    def _continues(self, file: BinaryIO) -> bool:
        places = ((0, self._first), (self._offset - len(self._last), self._last))
        return all(os.pread(file.fileno(), len(known), offset) == known for offset, known in places)


class EventFolder:
    """`metrics.tensorboard`: every event file below a folder."""

    def __init__(self, path: str, within: str | None, steps: Steps) -> None:
        self._root, self._within, self._steps = Path(path), within, steps
        self._offsets: dict[Path, int] = {}
        self._run_of: dict[str, Path] = {}
        self._printed: float | None = None

    def poll(self) -> None:
        events = [event for path in sorted(self._root.rglob("*tfevents*")) for event in self._read(path)]
        reading = self._steps.reading
        counter = reading.step if reading.step not in (None, "step", "global_step") else None
        # Values written at one step belong together, whichever came first: Lightning logs `epoch` last.
        merged: list[tuple[int, Values]] = []
        for _, step, values in sorted(events, key=lambda event: event[0]):
            if merged and merged[-1][0] == step:
                merged[-1][1].update(values)
            else:
                merged.append((step, values))
        for step, values in merged:
            self._printed = values.pop(counter, self._printed) if counter else step
            if values:
                self._steps.report(self._printed, values)

    def _read(self, path: Path) -> Iterator[tuple[float, int, Values]]:
        # Loaded only when asked for: it triples the sidecar's memory.
        from kubesweep_sidecar.formats.tensorboard import read_events

        run = path.parent.relative_to(self._root)
        try:
            with open_regular(path, self._within) as file:
                file.seek(self._offsets.get(path, 0))
                for end, time, step, values in read_events(file, os.fstat(file.fileno()).st_size, self._tags(run)):
                    self._offsets[path] = end
                    if values := {name: value for name, value in values.items() if self._belongs(name, run)}:
                        yield time, step, values
        except (FileNotFoundError, IsADirectoryError):
            return
        except (OSError, ValueError) as error:
            _warn_unreadable(self._steps.warnings, path, error)

    def _tags(self, run: Path) -> dict[str, str]:
        """A name is a tag, or a folder and a tag: Keras writes "epoch_loss" in both train/ and validation/."""
        names = (*self._steps.names, self._steps.reading.step or "")
        prefixes = ["", *("/".join(run.parts[index:]) + "/" for index in range(len(run.parts)))]
        return {name.removeprefix(p): name for p in prefixes for name in names if name and name.startswith(p)}

    def _belongs(self, name: str, run: Path) -> bool:
        first = self._run_of.setdefault(name, run)
        if first != run and name != self._steps.reading.step:
            self._steps.warnings["AmbiguousName"] = (
                f"The tag {name!r} is in both {first}/ and {run}/, and only the first is read; "
                f"name the folder too, as in {run.name}/{name}."
            )
        return first == run
