"""Follows the files that a trainer writes its metrics to."""

import glob
import os
import re
import stat
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_CHUNK_BYTES = 64 * 1024
_FINGERPRINT_BYTES = 256
# A file's times come from a clock that may lag by this much.
_CLOCK_TICK_SECONDS = 0.01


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


def matching(path: Path) -> list[Path]:
    """Only * and ** are wildcards: a folder's name may well hold ? or [."""
    if "*" not in str(path):
        return [path]
    return [Path(found) for found in glob.glob(re.sub(r"[?[]", r"[\g<0>]", str(path)), recursive=True)]  # noqa: PTH207


class GrowingFile:
    """`metrics.file`. It may appear late, and some loggers write it anew to add a row or a column.

    It may also hold rows from before this attempt. They end at `mark`, or without one, at the end of a file that has
    not changed since `started_at`.
    """

    def __init__(
        self, path: str, within: str | None, warnings: dict[str, str], *, mark: str | None, started_at: float | None
    ) -> None:
        self.path, self._within, self._warnings = Path(path), within, warnings
        # The length and the checksum of the whole lines that were read.
        self.mark = mark
        self.found = False
        self._started_at = started_at or 0
        self._current: Path | None = None
        self._offset = 0
        self._checksum = 0
        self._earlier_mark = mark
        with suppress(OSError):
            if not mark and (newest := self._newest()):
                with open_regular(newest, within) as file:
                    if self._is_older_than_attempt(status := os.fstat(file.fileno())):
                        self._earlier_mark = _mark(file, status.st_size)

    def read(self, start_over: Callable[[], None]) -> Iterator[tuple[bytes, bool]]:
        """What is new, and for each piece whether it is from before this attempt.

        If the file is no longer the one read so far, calls `start_over` and gives all of it.
        """
        try:
            if path := self._newest():
                with open_regular(path, self._within) as file:
                    yield from self._read(file, path, start_over)
        except FileNotFoundError:
            return
        except OSError as error:
            warn_unreadable(self._warnings, self.path, error)

    def close(self) -> None:
        """Waits until a trial that starts next, and is given the same path, can tell that the file is not its own."""
        with suppress(OSError):
            if self._current:
                age = time.time() - self._current.stat().st_mtime
                time.sleep(_CLOCK_TICK_SECONDS - min(max(age, 0), _CLOCK_TICK_SECONDS))

    def _read(self, file: BinaryIO, path: Path, start_over: Callable[[], None]) -> Iterator[tuple[bytes, bool]]:
        status = os.fstat(file.fileno())
        # An empty file is about to be written again.
        if not status.st_size:
            return
        earlier = self._earlier_bytes(file, status)
        rewritten = not earlier and not self.found
        if self._offset and (rewritten or path != self._current or _checksum(file, self._offset) != self._checksum):
            self._offset = 0
            start_over()
        self._current = path
        file.seek(self._offset)
        while self._offset < status.st_size:
            is_earlier = self._offset < earlier
            if not (chunk := file.read(min(_CHUNK_BYTES, earlier - self._offset) if is_earlier else _CHUNK_BYTES)):
                break
            self._offset += len(chunk)
            self._checksum = _checksum(file, self._offset)
            self.found = self.found or not is_earlier
            if (line_end := chunk.rfind(b"\n")) >= 0:
                self.mark = _mark(file, self._offset - len(chunk) + line_end + 1)
            yield chunk, is_earlier

    def _earlier_bytes(self, file: BinaryIO, status: os.stat_result) -> int:
        length = int((self._earlier_mark or "0").partition(":")[0])
        # A newer file of the same length was written again with the same result.
        kept = length < status.st_size or self.found or self._is_older_than_attempt(status)
        return length if kept and _mark(file, length) == self._earlier_mark else 0

    def _is_older_than_attempt(self, status: os.stat_result) -> bool:
        return status.st_mtime < self._started_at - _CLOCK_TICK_SECONDS

    def _newest(self) -> Path | None:
        """Of several matches, the first that this attempt has written stays the one that is read."""
        paths = matching(self.path)
        if len(paths) < 2:
            return next(iter(paths), None)
        statuses = {path: path.stat() for path in paths}
        if len(fresh := sorted(path for path in paths if not self._is_older_than_attempt(statuses[path]))) > 1:
            self._warnings["SeveralFiles"] = (
                f"metrics.file matches both {fresh[0]} and {fresh[1]}, and only one is read; narrow its wildcard."
            )
        if self.found and self._current in statuses:
            return self._current
        return max(paths, key=lambda path: (statuses[path].st_mtime, path))


def _mark(file: BinaryIO, length: int) -> str:
    return f"{length}:{_checksum(file, length):x}"


def _checksum(file: BinaryIO, length: int) -> int:
    """Of both ends of the file's first `length` bytes."""
    size = min(length, _FINGERPRINT_BYTES)
    return zlib.crc32(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, length - size))
