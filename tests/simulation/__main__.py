"""Simulates at least the given number of schedules: python -m tests.simulation 10000"""

import asyncio
import itertools
import sys

from tests.simulation import schedules
from tests.simulation.schedules import HABITS, SCENARIOS, SCHEDULERS, sweep


async def main(wanted):
    done = 0
    for seed in itertools.count(1):
        for scenario in SCENARIOS:
            done += await schedules.kill_after_every_write(scenario, seed)
        for spec, script in itertools.product(SCHEDULERS.values(), HABITS.values()):
            await schedules.run_and_check(sweep(seed, **spec), script, seed=seed)
            done += 1
        for spec in SCHEDULERS.values():
            for limit in ("steps", "duration", "gpuHours"):
                done += await schedules.end_at_every_moment(spec, HABITS["saves slowly"], limit, seed=seed)
            for action in ("stop", "delete", "delete unwatched", "suspend"):
                done += await schedules.interfere_at_every_moment(spec, action, seed=seed)
        print(f"{done} schedules hold", flush=True)
        if done >= wanted:
            return


asyncio.run(main(int(sys.argv[1])))
