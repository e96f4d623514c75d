"""Measures one case, in a process of its own that then imports the case's libraries."""

import asyncio
import os
import site
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.pausing.forking import ForkingLoop
from benchmarks.pausing.pauses import Bench, Pause
from benchmarks.pausing.promotions import count_promotions
from kubesweep_operator.backends.local.reaper import Reaper
from tests.frameworks.environment import SITE_PACKAGES


@dataclass(frozen=True)
class Result:
    pauses: list[Pause]
    wasted_steps: list[float]
    promotions: int
    process_starts: int
    load: float


async def _measure(case, folder):
    with closing(Reaper()) as reaper:
        bench = Bench(case, folder, reaper)
        await bench.train_straight()
        pauses = [pause for _ in range(case.sweeps) for pause in await bench.sweep()]
    wasted = [pause.overrun_seconds / bench.step_seconds + pause.repeated_steps for pause in pauses]
    promotions = await count_promotions(case, folder / "sweep") if case.megabytes < 1000 else (0, 0)
    return Result(pauses, wasted, *promotions, load=os.getloadavg()[0])


def measure(case):
    site.addsitedir(SITE_PACKAGES)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, asyncio.Runner(loop_factory=ForkingLoop) as runner:
        return runner.run(_measure(case, Path(folder)))
