"""Reads the trainer's output from the segments that the launcher writes (see launcher/output.c)."""

import os
import struct
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from kubesweep_sidecar.reading.files import open_regular

# In place of a stream's number.
LOST_OUTPUT = 0

_HEADER = struct.Struct("<I")
_READ_BYTES = 256 * 1024


class Spool:
    def __init__(self, shared: Path, name: str) -> None:
        self._shared, self._name = shared, name
        self.segment = 0
        self._offset = 0

    def read(self) -> list[tuple[int, bytes]]:
        """The next pieces of output, each with its stream. Empty once all that was written has been read."""
        if pieces := self._read_segment():
            return pieces
        later = self._later_segments()
        if not later:
            return []
        # Only now is it certain that this segment will not grow.
        if pieces := self._read_segment():
            return pieces
        whole = min(later) == self.segment + 1 and self._path().exists()
        self.segment, self._offset = min(later), 0
        return self.read() if whole else [(LOST_OUTPUT, b"")]

    def _path(self) -> Path:
        return self._shared / f"{self._name}.{self.segment}.spool"

    def _later_segments(self) -> list[int]:
        names = os.listdir(self._shared)  # noqa: PTH208 - at each tick, and a tenth of the cost of making Paths.
        numbers = (name.removeprefix(f"{self._name}.").removesuffix(".spool") for name in names if ".spool" in name)
        return [int(number) for number in numbers if number.isdecimal() and int(number) > self.segment]

    def _read_segment(self) -> list[tuple[int, bytes]]:
        try:
            with open_regular(self._path(), str(self._shared)) as file:
                data = os.pread(file.fileno(), _READ_BYTES, self._offset)
        except OSError:
            return []
        frames, position = [], 0
        while position + _HEADER.size <= len(data):
            (header,) = _HEADER.unpack_from(data, position)
            end = position + _HEADER.size + (header >> 8)
            if end > len(data):
                break
            frames.append((header & 3, data[position + _HEADER.size : end]))
            position = end
        self._offset += position
        return [(stream, b"".join(map(itemgetter(1), run))) for stream, run in groupby(frames, itemgetter(0))]
