"""The sidecar's end of the shared folder, where it meets the launcher (see launcher/launcher.h).

The trainer can write there too, so nothing in it is followed if it is a link.
"""

import os
import select
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kubesweep_sidecar.pod import attempt_name, launcher_words
from kubesweep_sidecar.protocol import Assignment, Exit
from kubesweep_sidecar.reading.files import open_regular
from kubesweep_sidecar.wire import decode

_COMMAND_BYTES = 256
_MAX_RECORD_BYTES = 1024
_MAX_ANSWER_BYTES = 4 * 1024 * 1024
_ANSWER_SECONDS = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Start:
    at: float
    restored: bool = False


class Channel:
    def __init__(self, shared: Path) -> None:
        self.shared = shared
        # The launcher is another user.
        os.umask(0)
        shared.mkdir(exist_ok=True)
        self._commands = self._open_fifo("commands", os.O_RDWR)
        # With the launcher as its only writer, this hangs up when the launcher dies, however it dies.
        self.events = self._open_fifo("events", os.O_RDONLY)
        self._started = False

    def launcher_started(self) -> bool:
        self._started = self._started or (self.shared / "started").exists()
        return self._started

    def launcher_gone(self) -> bool:
        """Also clears `events`."""
        started = self.launcher_started()
        try:
            while os.read(self.events, 4096):
                pass
        except BlockingIOError:
            return False
        return started

    def run(self, assignment: Assignment) -> None:
        name = attempt_name(assignment.trial, assignment.attempt)
        # Under another name first, since a restarted sidecar writes this again while the launcher may be reading it.
        self._create("words", "".join(f"{word}\0" for word in launcher_words(assignment)).encode())
        (self.shared / "words").rename(self.shared / f"{name}.words")
        self._send(f"run {name}")

    def forget(self, name: str) -> None:
        (self.shared / f"{name}.words").unlink(missing_ok=True)

    def stop(self, name: str, cause: str) -> None:
        self._send(f"stop {name} {cause}")

    def ask(self, name: str, request: str) -> list[str]:
        """Sends one of the requests of launcher/inspection.c, and waits for its answer. Raises OSError."""
        self._send(f"ask {name} {request}")
        deadline = time.monotonic() + _ANSWER_SECONDS
        while True:
            select.select([self.events], [], [], 0.1)
            over = self.launcher_gone() or self.record(name)[1] is not None
            if (words := self.read_answer(f"{name}.answer", request)) is not None:
                return words
            if over or time.monotonic() > deadline:
                raise OSError("the launcher did not answer")

    def read_answer(self, file_name: str, request: str) -> list[str] | None:
        """None if the file is not the answer to `request`. Raises OSError if the launcher could not carry it out."""
        try:
            with open_regular(self.shared / file_name, str(self.shared)) as file:
                words = os.fsdecode(file.read(_MAX_ANSWER_BYTES)).split("\0")[:-1]
        except FileNotFoundError:
            return None
        if words[:1] != [request]:
            return None
        if words[-1] != "done":
            raise OSError(words[-1])
        return words[1:-1]

    def cold_start_reason(self, name: str) -> str:
        with suppress(OSError), open_regular(self.shared / f"{name}.cold", str(self.shared)) as file:
            return file.read(_MAX_RECORD_BYTES).decode(errors="replace")
        return ""

    def bar_late_start(self) -> None:
        """A launcher that has not started by the time this returns will run nothing."""
        self._create("quit", b"")

    def quit(self) -> None:
        self.bar_late_start()
        self._send("quit")

    def record(self, name: str) -> tuple[Start | None, Exit | None]:
        try:
            with open_regular(self.shared / f"{name}.record", str(self.shared)) as file:
                lines = file.read(_MAX_RECORD_BYTES).split(b"\n")[:-1]
            return decode(Start, lines[0]) if lines else None, decode(Exit, lines[1]) if lines[1:] else None
        except (OSError, ValueError):
            return None, None

    def _open_fifo(self, name: str, access: int) -> int:
        with suppress(FileExistsError):
            os.mkfifo(self.shared / name, 0o666)
        return os.open(self.shared / name, access | os.O_NONBLOCK | os.O_NOFOLLOW)

    def _create(self, name: str, content: bytes) -> None:
        (self.shared / name).unlink(missing_ok=True)
        with (self.shared / name).open("xb") as file:
            file.write(content)

    def _send(self, command: str) -> None:
        # A full FIFO has no launcher behind it.
        with suppress(BlockingIOError):
            os.write(self._commands, command.encode().ljust(_COMMAND_BYTES, b"\0"))
