"""Turns a stream of bytes into blocks of whole lines, without colours or over-long lines."""

import re
from collections.abc import Iterator

MAX_LINE_BYTES = 64 * 1024

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\r\n]*(?:\x07|\x1b\\))")
_BACKSPACES = re.compile("\b\b*")
_WINDOWS_LINE_END = re.compile("\r\r?\n")
_LINE_END = re.compile(rb"[\r\n]")


class Lines:
    r"""In a block, "\n" ends a line, and "\r" ends one that was then drawn over."""

    def __init__(self, warnings: dict[str, str]) -> None:
        self._warnings = warnings
        self._unfinished = b""
        self._skipping = False

    def split(self, chunk: bytes) -> Iterator[str]:
        # In pieces of the limit's size, so that only the first line of a piece can be too long.
        for start in range(0, len(chunk), MAX_LINE_BYTES):
            data = self._without_long_line(self._unfinished, chunk[start : start + MAX_LINE_BYTES])
            # A last "\r" is kept for the next piece, since it may be half of a Windows line end.
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            self._unfinished = data[end:]
            if end:
                yield _clean(data[:end])

    def skip_line(self) -> None:
        """Input was lost, so the next bytes do not continue the unfinished line, and may not start one."""
        self._unfinished, self._skipping = b"", True

    def rest(self) -> str:
        """The last line, if nothing ended it."""
        rest, self._unfinished = self._unfinished, b""
        return _clean(rest).rstrip("\r")

    def _without_long_line(self, unfinished: bytes, piece: bytes) -> bytes:
        if not self._skipping and (len(unfinished) + len(piece) <= MAX_LINE_BYTES or unfinished.endswith(b"\r")):
            return unfinished + piece
        end = _LINE_END.search(piece)
        if not self._skipping:
            if len(unfinished) + (end.start() if end else len(piece)) <= MAX_LINE_BYTES:
                return unfinished + piece
            self._warnings["LongLine"] = (
                f"A line of more than {MAX_LINE_BYTES // 1024} KiB was skipped; print metrics on a line of their own."
            )
        self._skipping = end is None
        return piece[end.start() :] if end else b""


def line_around(block: str, position: int, floor: int = 0) -> tuple[int, int]:
    """The span of the line at `position`, with its end. It is known not to start before `floor`."""
    start = max(block.rfind("\n", floor, position) + 1, floor)
    start = max(block.rfind("\r", start, position) + 1, start)
    end = block.find("\n", position) + 1 or len(block)
    return start, block.find("\r", position, end) + 1 or end


def _clean(data: bytes) -> str:
    text = data.decode(errors="replace").removeprefix("\ufeff")
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    if "\b" in text:
        text = _BACKSPACES.sub("\r", text)
    # More than one, because a terminal adds its own "\r" to a Windows line end.
    return _WINDOWS_LINE_END.sub("\n", text) if "\r" in text and "\n" in text else text
