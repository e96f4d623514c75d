"""kubesweep's searches, named as an algorithm, a scheduler and perhaps `no checkpoints` or `minSteps N`."""

import math
from typing import Any

import numpy as np

from benchmarks.search.cluster import Cluster
from benchmarks.search.problems import REGRET_FLOOR, Problem, Training
from kubesweep_api.suggestion import SearchSpec

# Any time will do in which the start costs of the benchmark last more than a few seconds.
_STEP_SECONDS = 60


def cluster_for(name: str, problem: Problem, seed: int, workers: int, start_cost: int, budget: dict) -> Cluster:
    algorithm, scheduler, variant = [*name.split(", "), "", ""][:3]
    min_steps = int(variant.split()[1]) if variant.startswith("minSteps") else None
    spec = SearchSpec(
        direction="minimize",
        parameters=problem.parameters,
        algorithm={"name": algorithm, "seed": seed},
        scheduler={"name": scheduler or "none", "maxSteps": problem.steps, "minSteps": min_steps},
        budget=budget,
        parallelism=workers,
        checkpoints=variant != "no checkpoints",
    )
    trainings: dict[int, Training] = {}

    def step_seconds(number: int, parameters: dict[str, Any]) -> float:
        trainings[number] = problem.train(parameters)
        return trainings[number].step_time * _STEP_SECONDS

    def script(number: int, _: object, step: int, __: object) -> float:
        return trainings[number].losses[step - 1]

    return Cluster(spec, script, start_seconds=start_cost * _STEP_SECONDS, step_seconds=step_seconds)


def winner(name: str, problem: Problem, seed: int, *, workers: int, start_cost: int, budget: float) -> float:
    """The loss of the best of the trials that were trained furthest, with `budget` steps' worth of budget.gpuHours."""
    cluster = cluster_for(name, problem, seed, workers, start_cost, {"gpuHours": budget * _STEP_SECONDS / 3600})
    ends = (record.curve[-1] for record in cluster.run().records if record.curve)
    return min(((-step, loss) for step, loss in ends), default=(0, math.inf))[1]


def best_so_far(name: str, problem: Problem, seed: int, trials: int) -> np.ndarray:
    """The winner's loss after each of so many full trainings, one at a time."""
    cluster = cluster_for(name, problem, seed, 1, 0, {"trials": trials})
    cluster.run(is_enough=lambda record: problem.regret(np.array(record.curve[-1][1])) == REGRET_FLOOR)
    losses = [record.curve[-1][1] for record in cluster.records]
    return np.minimum.accumulate(losses + [math.inf] * (trials - len(losses)))
