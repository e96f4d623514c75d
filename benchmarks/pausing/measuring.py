"""Measures one case, with its runs forked from a process that has imported the libraries, as in a sweep."""

import asyncio
import os
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.pausing.pauses import Bench, Pause
from benchmarks.pausing.promotions import count_promotions
from kubesweep_operator.backends.local.preload import PreloadServer
from kubesweep_operator.backends.local.reaper import Reaper
from kubesweep_sidecar.pod import Preloader
from tests.frameworks.environment import PYTHON


@dataclass(frozen=True)
class Result:
    pauses: list[Pause]
    wasted_steps: list[float]
    promotions: int
    process_starts: int
    load: float


async def _measure(case, folder):
    preloader = Preloader(python=(str(PYTHON),), modules="auto")
    with closing(Reaper()) as reaper, closing(PreloadServer(preloader)) as server:
        bench = Bench(case, folder, reaper, server)
        await bench.train_straight()
        pauses = [pause for _ in range(case.sweeps) for pause in await bench.sweep()]
    wasted = [pause.overrun_seconds / bench.step_seconds + pause.repeated_steps for pause in pauses]
    promotions = await count_promotions(case, folder / "sweep") if case.megabytes < 1000 else (0, 0)
    return Result(pauses, wasted, *promotions, load=os.getloadavg()[0])


def measure(case):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        return asyncio.run(_measure(case, Path(folder)))
