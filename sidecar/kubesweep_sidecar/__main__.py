"""The sidecar's first process. Under `restartPolicy: Never` nothing else would restart a worker that died.

It keeps the worker's latest state, and hands that to the next one. It imports almost nothing, to stay small.
"""

import marshal
import os
import signal
import sys
import time
from contextlib import suppress
from functools import partial
from io import BufferedWriter

# Failures in a row with nothing saved between them. After that the operator falls back on the pod's log.
MAX_FAILURES = 10
_RESTART_SECONDS = 0.05


class Supervisor:
    def __init__(self) -> None:
        self._saved: bytes | None = None
        self._worker: int | None = None
        self._terminating = False

    def run(self) -> int:
        signal.signal(signal.SIGTERM, self._pass_on)
        failures = 0
        while failures < MAX_FAILURES:
            time.sleep(_RESTART_SECONDS * failures)
            before = self._saved
            if (code := self._run_worker()) == 0:
                return 0
            print(f"kubesweep: the sidecar's worker ended with {code}; starting another", file=sys.stderr)
            failures = failures + 1 if self._saved is before else 0
        return 1

    def _pass_on(self, *_: object) -> None:
        self._terminating = True
        if self._worker:
            os.kill(self._worker, signal.SIGTERM)

    def _run_worker(self) -> int:
        read_end, write_end = os.pipe()
        # Held back until the worker has a handler of its own.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        self._worker = worker = os.fork()
        if worker == 0:
            os.close(read_end)
            # http.client and tensorboardX load these if they can, and work without. They would take 4 and 190 MB.
            sys.modules.update(ssl=None, torch=None)  # type: ignore[call-overload]
            from kubesweep_sidecar.worker import work

            work(self._saved, partial(_save, os.fdopen(write_end, "wb")))
            os._exit(0)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        if self._terminating:
            self._pass_on()
        os.close(write_end)
        # A state that the worker's death cut short ends in EOFError too, and the one before it stays.
        with os.fdopen(read_end, "rb") as states, suppress(EOFError):
            while True:
                self._saved = marshal.load(states)
        self._worker = None
        return os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])


def _save(pipe: BufferedWriter, state: bytes) -> None:
    marshal.dump(state, pipe)
    pipe.flush()


if __name__ == "__main__":
    sys.exit(Supervisor().run())
