"""Simulates at least the given number of schedules: python -m tests.simulation 10000"""

import asyncio
import itertools
import sys

from tests.simulation.schedules import SCENARIOS, kill_after_every_write


async def main(wanted):
    done = 0
    for seed in itertools.count(1):
        for scenario in SCENARIOS:
            done += await kill_after_every_write(scenario, seed)
        print(f"{done} schedules hold", flush=True)
        if done >= wanted:
            return


asyncio.run(main(int(sys.argv[1])))
