"""The figures of docs/checkpoints.md. Needs `make frameworks`: python -m benchmarks.pausing [--sweeps N] [CASE ...]"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from benchmarks.pausing.cases import CASES
from benchmarks.pausing.measuring import measure
from tests.frameworks.environment import VARIABLES

CASES_AT_ONCE = 5


def print_row(name, results):
    pauses = [pause for result in results for pause in result.pauses]
    wasted = sum(sum(result.wasted_steps) for result in results) / len(pauses)
    bad, gave_up = sum(pause.fault is not None for pause in pauses), sum(pause.gave_up for pause in pauses)
    promotions, starts = sum(each.promotions for each in results), sum(each.process_starts for each in results)
    print(f"| {name} | {len(pauses)} | {bad} | {gave_up} | {wasted:.2f} | {promotions} | {starts} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"of {', '.join(map(repr, CASES))}")
    parser.add_argument("--sweeps", type=int, help="for each case")
    args = parser.parse_args()
    cases = [replace(CASES[name], sweeps=args.sweeps or CASES[name].sweeps) for name in args.cases]

    os.environ.update(VARIABLES, PYTHONUNBUFFERED="1")
    # The trainers and the workers that watch them compete for one core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    began, results = time.monotonic(), []
    print("| Script | Pauses | Bad checkpoints | Gave up | Steps wasted a pause | Promoted at once | New processes |")
    with ProcessPoolExecutor(CASES_AT_ONCE, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, result in zip(args.cases, pool.map(measure, cases), strict=True):
            results.append(result)
            print_row(name, [result])
    print_row("All", results)
    for name, result in zip(args.cases, results, strict=True):
        for fault in filter(None, (pause.fault for pause in result.pauses)):
            print(f"{name}: {fault}")
    loads = [result.load for result in results]
    print(f"{time.monotonic() - began:.0f} s; load average {min(loads):.1f} to {max(loads):.1f}")


if __name__ == "__main__":
    main()
