"""CPU time of partial dependence beside Orion's, and of whole reports: python -m benchmarks.results.speed"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import orjson

from benchmarks.results.problems import floats, warnings_of
from benchmarks.results.simulation import experiment_of, simulate
from kubesweep.exports.destinations import write_lines
from kubesweep.exports.json_list import json_lines
from kubesweep.results.model.analysis import Analysis
from kubesweep.results.options import PlotOptions
from kubesweep.results.plots.dependence import dependence_matrix
from kubesweep.sweep import Sweep

SAMPLES = 50
REPEATS = 3


def sweep_of(dimensions: int, trials: int, **spec: Any) -> Sweep:
    def function(parameters: Any) -> float:
        return float(sum((value - 0.4) ** 2 / rank for rank, value in enumerate(parameters.values(), 1)))

    parameters = floats(*(f"x{index}" for index in range(dimensions)))
    return simulate(experiment_of(parameters, trials=trials, parallelism=16, **spec), function, noise=0.01)


def cpu_seconds(work: Callable[[], object]) -> float:
    """The median, with that of child processes."""

    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def once() -> float:
        began = clock()
        work()
        return clock() - began

    return median(once() for _ in range(REPEATS))


def against_orion(python: str, dimensions: int, grid_points: int) -> str:
    """Both fit a random forest of 100 trees. Ours also builds and serialises the figure."""
    sweep, options = sweep_of(dimensions, 100), PlotOptions(grid_points=grid_points, samples=SAMPLES)
    ours = cpu_seconds(lambda: orjson.dumps(dependence_matrix(Analysis(sweep, options)).figure))
    case = {
        "names": [parameter.name for parameter in sweep.experiment.spec.parameters],
        "trials": [{"id": t.name, "objective": t.status.objective, **t.spec.parameters} for t in sweep.trials],
        "gridPoints": grid_points,
        "samples": SAMPLES,
    }
    script = Path(__file__).with_name("orion_side.py")
    orion = float(subprocess.check_output([python, script], input=json.dumps(case), text=True))
    return f"| {dimensions} | {grid_points} | {orion:.1f} s | {ours:.2f} s | {orion / ours:.0f} times |"


def whole_report(folder: Path, dimensions: int, trials: int) -> str:
    sweep = sweep_of(dimensions, trials, scheduler={"name": "asha", "maxSteps": 27})
    export, page = folder / f"{trials}x{dimensions}.json", folder / f"{trials}x{dimensions}.html"
    write_lines(export, json_lines(sweep))
    command: list[str | Path] = [sys.executable, "-m", "kubesweep", "report", export, "--to", page]
    seconds = cpu_seconds(lambda: subprocess.run(command, check=True, stderr=subprocess.DEVNULL))
    review = cpu_seconds(lambda: warnings_of(sweep))
    return f"| {trials:,} | {dimensions} | {seconds:.1f} s | {page.stat().st_size / 1e6:.1f} MB | {review:.2f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orion", metavar="PYTHON", help="of an environment with orion; unset, that part is left out")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the exports and pages")
    arguments = parser.parse_args()
    if arguments.orion:
        print("| Parameters | Grid points | Orion | kubesweep | Faster |\n| --- | --- | --- | --- | --- |")
        for dimensions, grid_points in ((2, 50), (5, 10)):
            print(against_orion(arguments.orion, dimensions, grid_points), flush=True)
    print("\n| Trials | Parameters | `kubesweep report` | Page | Warnings alone |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for trials, dimensions in ((100, 5), (100, 50), (1000, 5), (10_000, 5), (10_000, 50)):
            print(whole_report(arguments.keep or Path(scratch), dimensions, trials), flush=True)


if __name__ == "__main__":
    main()
