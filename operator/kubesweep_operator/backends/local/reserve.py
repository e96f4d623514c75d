"""Disk space that a run sets aside, so that it can still store its results when the disk is full."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryFile

_MAX_BYTES = 2 * 2**20
_RELEASED_BYTES = 16 * 2**10


class DiskReserve:
    def __init__(self, folder: Path) -> None:
        # The file has no name, so even a killed run does not leave it behind.
        self._file = TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        # Random bytes, because a compressing file system would store zeros in no space.
        self._size = self._file.write(os.urandom(min(_MAX_BYTES, shutil.disk_usage(folder).free // 4)))

    def release_some(self) -> bool:
        """Frees a little at a time, or a trainer that is still writing would take it all. False if none is left."""
        if not self._size:
            return False
        self._size = self._file.truncate(max(self._size - _RELEASED_BYTES, 0))
        return True

    def close(self) -> None:
        self._file.close()
