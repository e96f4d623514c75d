"""How often each warning appears in healthy and in faulty sweeps: python -m benchmarks.results.false_alarms"""

import argparse
from collections import Counter
from itertools import product

from benchmarks.results.problems import PROBLEMS, warnings_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", default=["random", "sobol", "bayesian", "tpe", "cmaes"])
    parser.add_argument("--schedulers", nargs="+", default=["none", "median", "asha", "hyperband", "freeze-thaw"])
    parser.add_argument("--trials", nargs="+", type=int, default=[30, 100])
    parser.add_argument("--seeds", nargs="+", type=int, default=[2])
    arguments = parser.parse_args()
    cases = list(product(arguments.algorithms, arguments.schedulers, arguments.trials, arguments.seeds))
    print("| Problem | Fault | Sweeps | Found | Other warnings |\n| --- | --- | --- | --- | --- |")
    for name, problem in PROBLEMS.items():
        drawn: Counter[str] = Counter()
        for algorithm, scheduler, trials, seed in cases:
            schedule = {} if scheduler == "none" else {"scheduler": {"name": scheduler, "maxSteps": 9}}
            sweep = problem.sweep(trials=trials, algorithm={"name": algorithm, "seed": seed}, **schedule)
            drawn.update(warnings_of(sweep).keys())
        found = drawn.pop(problem.fault, 0) if problem.fault else ""
        others = ", ".join(f"{count} {kind}" for kind, count in drawn.most_common())
        print(f"| {name} | {problem.fault or 'none'} | {len(cases)} | {found} | {others or 0} |", flush=True)


if __name__ == "__main__":
    main()
