"""What an import can leave in a process that makes a fork of it differ from a fresh start."""

from __future__ import annotations

import ctypes
import os
import random
import stat
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

# pyarrow's allocator works without its thread.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)
# NVML opens NVIDIA's devices, and survives a fork. CUDA itself is asked directly.
_HARMLESS_DEVICES = ("/dev/null", "/dev/urandom", "/dev/random", "/dev/nvidia")
_CUDA_ERROR_NOT_INITIALIZED = 3
_THREAD_EXIT_SECONDS = 0.2


class Hazards:
    """Make one before an import, and call `found` after it."""

    def __init__(self) -> None:
        self._files = _shared_files()
        self._generators = _generator_states()

    def found(self, *, is_at_the_top: bool) -> str:
        """What the import did, or nothing if a fork is safe."""
        if _has_started_cuda():
            return "starts CUDA, which does not work after a fork"
        if threading.active_count() > 1 or _has_native_threads():
            return "starts a thread, which a fork would lose"
        for path in _shared_files() - self._files:
            return f"keeps {path} open, which trials would share"
        # A script that seeds a generator before this import would draw other numbers after it.
        states = _generator_states()
        # Above the script's own work, only a seed counts. rich, for one, draws a number when it is imported.
        if is_at_the_top and _only_drew_from_random(self._generators["random"]):
            states["random"] = self._generators["random"]
        for name, state in self._generators.items():
            if states[name] != state:
                return f"uses the random number generator of {name}"
        return ""


def reseed() -> None:
    """Gives a fork the unpredictable seeds of a fresh start. `random` does so by itself."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if hasattr(sys.modules.get("torch"), "default_generator"):
        sys.modules["torch"].default_generator.seed()


def _only_drew_from_random(earlier_state: Any) -> bool:
    earlier, current = random.Random(), random.Random()
    earlier.setstate(earlier_state)
    current.setstate(random.getstate())
    return _draw(current, 4) in _draw(earlier, 4096)


def _draw(generator: random.Random, words: int) -> bytes:
    return generator.getrandbits(32 * words).to_bytes(4 * words, "little")


def _generator_states() -> dict[str, object]:
    states: dict[str, object] = {"random": random.getstate()}
    if "numpy.random" in sys.modules:
        _, key, *position = sys.modules["numpy.random"].get_state()
        states["numpy"] = key.tobytes(), position
    if hasattr(sys.modules.get("torch"), "default_generator"):
        states["torch"] = sys.modules["torch"].default_generator.get_state().tolist()
    return states


def _has_started_cuda() -> bool:
    """`torch.cuda.is_available()` starts the driver without `torch.cuda.is_initialized()` showing it."""
    with suppress(OSError, AttributeError):
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
        return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _CUDA_ERROR_NOT_INITIALIZED)
    return False


def _has_native_threads() -> bool:
    if not _native_threads():
        return False
    # OpenBLAS ends its threads before a fork, and starts them again when it needs them. OpenMP does not, and hangs.
    probe = os.fork()
    if probe == 0:
        os._exit(0)
    os.waitpid(probe, 0)
    deadline = time.monotonic() + _THREAD_EXIT_SECONDS
    while _native_threads() and time.monotonic() < deadline:
        time.sleep(0.002)
    return bool(_native_threads())


def _native_threads() -> int:
    count = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            count += task.name != str(os.getpid()) and (task / "comm").read_text().strip() not in _HARMLESS_THREADS
    return count


def _shared_files() -> set[str]:
    """The sockets, pipes, devices and writable files that are open."""
    paths = set()
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            # The link's own permissions say how the file was opened.
            if link.lstat().st_mode & stat.S_IWUSR:
                paths.add(os.readlink(link))
    return {path for path in paths if not path.startswith(_HARMLESS_DEVICES)}
