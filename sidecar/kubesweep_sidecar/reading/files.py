"""Follows the files that a trainer writes its metrics to."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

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


def warn_unreadable(warnings: dict[str, str], path: Path, error: Exception) -> None:
    reason = getattr(error, "strerror", None) or error
    warnings["UnreadableFile"] = f"Cannot read {path}: {reason}. Write a plain file that any user may read."


class GrowingFile:
    """`metrics.file`. It may appear late, and some loggers write it anew to add a row or a column."""

    def __init__(self, path: str, within: str | None, warnings: dict[str, str]) -> None:
        self.path, self._within, self._warnings = Path(path), within, warnings
        self._offset = 0
        self._first = self._last = b""

    @property
    def found(self) -> bool:
        return self._offset > 0

    def read(self, start_over: Callable[[], None]) -> Iterator[bytes]:
        """What is new. If the file is no longer the one read so far, calls `start_over` and gives all of it."""
        try:
            with open_regular(self.path, self._within) as file:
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
            warn_unreadable(self._warnings, self.path, error)

    def _continues(self, file: BinaryIO) -> bool:
        places = ((0, self._first), (self._offset - len(self._last), self._last))
        return all(os.pread(file.fileno(), len(known), offset) == known for offset, known in places)
