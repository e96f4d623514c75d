"""How long something takes, and the processes that are timed."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# What is timed, and its seconds.
Timings = Iterator[tuple[str, float]]

_BIN = Path(sys.executable).parent
_REPEATS, _ENOUGH_SECONDS = 3, 1


def least_seconds(
    work: Callable[[], object], clock: Callable[[], float] = time.perf_counter, *, repeats: int = _REPEATS
) -> float:
    """The best of a few runs. Work that is slow, and so varies less, is run only once."""
    runs: list[float] = []
    while len(runs) < repeats and sum(runs) < _ENOUGH_SECONDS:
        began = clock()
        work()
        runs.append(clock() - began)
    return min(runs)


def processor_seconds(folder: Path, program: str, *arguments: object, repeats: int = _REPEATS) -> float:
    """The processor time of a program in this environment and its children, from start to exit."""

    def run() -> None:
        result = subprocess.run([_BIN / program, *map(str, arguments)], cwd=folder, capture_output=True)
        if result.returncode:
            raise RuntimeError(f"{program} {arguments}: {result.stderr.decode()}")

    return least_seconds(run, lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), repeats=repeats)


@contextmanager
def server(folder: Path, *arguments: str, ready: str) -> Iterator[str]:
    """Runs a Python module, and gives the line with which it says that it is ready."""
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield next(line for line in process.stdout or () if ready in line)
        finally:
            process.kill()
