"""The processor time of one suggestion, as the mean over a sweep that goes on from a given history."""

import math
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.search.peers import distributions, optuna_study
from kubesweep_api.suggestion import Question, SearchSpec, TrialRecord
from kubesweep_suggestion.search import Search

Point = dict[str, float]

# Ours, its peers, trials in the history, parameters.
CASES = [
    *(("bayesian", ["Optuna GP"], trials, 8) for trials in (50, 200, 1000)),
    *(("tpe", ["Optuna TPE", "Rustuna TPE"], trials, 8) for trials in (1000, 10_000)),
    *(("bayesian", [], trials, parameters) for trials, parameters in ((10_000, 8), (200, 50), (10_000, 50))),
]


def _loss(point: Point) -> float:
    return sum((x - 0.3) ** 2 / (1 + index) + 0.02 * math.sin(9 * x) for index, x in enumerate(point.values()))


def _ours(algorithm: str, parameters: list[dict], history: list[Point]) -> Callable[[], None]:
    search = Search(SearchSpec(direction="minimize", parameters=parameters, algorithm={"name": algorithm}))

    def tell(point: Point) -> None:
        curve = ((1, _loss(point)),)
        search.observe([TrialRecord(number=len(search) + 1, parameters=point, phase="Succeeded", curve=curve)])

    for point in history:
        tell(point)
    return lambda: tell(
        search.decide(Question(slots=1, new_trials=1, next_number=len(search) + 1)).decisions[0].parameters
    )


def _optuna(sampler: str, parameters: list[dict], history: list[Point]) -> Callable[[], None]:
    from optuna.trial import create_trial

    study, space = optuna_study(sampler, 1, seed=0), distributions(parameters)
    study.add_trials(create_trial(params=point, distributions=space, value=_loss(point)) for point in history)
    return lambda: study.tell(trial := study.ask(space), _loss(trial.params))


def _rustuna(parameters: list[dict], history: list[Point]) -> Callable[[], None]:
    import rustuna

    # It draws at random until it has as many trials as the history, which is quicker than adding them one by one.
    study = rustuna.create_study(sampler=rustuna.samplers.TPESampler(seed=0, n_startup_trials=len(history)))

    def objective(trial: rustuna.Trial) -> float:
        return _loss({p["name"]: trial.suggest_float(p["name"], p["min"], p["max"]) for p in parameters})

    study.optimize(objective, n_trials=len(history))
    return lambda: study.optimize(objective, n_trials=1)


def _measure(name: str, trials: int, dimensions: int) -> tuple[float, float, float]:
    """The mean and the slowest suggestion in seconds, and the process's peak memory in MB."""
    names = [f"x{index}" for index in range(dimensions)]
    parameters = [{"name": each, "type": "float", "min": 0, "max": 1} for each in names]
    history = [
        dict(zip(names, row.tolist(), strict=True)) for row in np.random.default_rng(0).random((trials, dimensions))
    ]
    # Long enough to hold a refit of ours besides the first fit, up to 1,000 trials.
    count = min(max(trials // 4, 20), 250) if dimensions < 50 else 30
    library, _, sampler = name.partition(" ")
    sweep = {"Optuna": partial(_optuna, sampler), "Rustuna": _rustuna}.get(library, partial(_ours, name))
    sweep(parameters, history[:30])()  # Loading libraries on first use is no part of a suggestion.
    suggest = sweep(parameters, history)
    if library == "Optuna":
        count = count if trials < 1000 else 5  # Seconds each, and every one costs much the same.
        suggest()  # Its later fits start from this one.
    seconds = []
    with threadpool_limits(1):
        for _ in range(count):
            began = time.process_time()
            suggest()
            seconds.append(time.process_time() - began)
    return float(np.mean(seconds)), max(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def table() -> Iterator[str]:
    yield "| Algorithm | Trials | Parameters | Mean, ms | Slowest, ms | Memory, MB | Peers' mean |"
    yield "| --- | --- | --- | --- | --- | --- | --- |"
    # A process for each, so that its memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, peers, trials, dimensions in CASES:
            mean, slowest, memory = pool.submit(_measure, name, trials, dimensions).result()
            theirs = {peer: pool.submit(_measure, peer, trials, dimensions).result()[0] for peer in peers}
            versus = "; ".join(f"{peer} {1000 * s:,.1f} ms ({s / mean:.1f} times ours)" for peer, s in theirs.items())
            ours = f"{1000 * mean:.2f} | {1000 * slowest:.0f} | {memory:.0f}"
            yield f"| `{name}` | {trials:,} | {dimensions} | {ours} | {versus} |"
