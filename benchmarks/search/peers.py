"""Optuna, Syne Tune and SMAC3 behind one interface, and workers that train for them in virtual time."""

import heapq
import logging
import math
import tempfile
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from benchmarks.search.problems import REGRET_FLOOR, Problem, Training

Configuration = dict[str, Any]


class Peer(Protocol):
    def ask(self) -> tuple[Hashable, Configuration]:
        """The trial that a free worker trains. One that was asked for before continues from its checkpoint."""

    def tell(self, trial: Any, step: int, loss: float) -> bool:
        """Whether the worker goes on with this trial."""


def distributions(parameters: list[dict[str, Any]]) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    ranges = {"int": IntDistribution, "float": FloatDistribution}
    return {
        p["name"]: ranges[p["type"]](p["min"], p["max"], log=p.get("scale") == "log")
        if p["type"] in ranges
        else CategoricalDistribution(p["values"])
        for p in parameters
    }


def optuna_study(name: str, steps: int, seed: int) -> Any:
    """`name` is a sampler, or one followed by a pruner."""
    import optuna
    from optuna import pruners, samplers

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    sampler, pruner = [*name.split(", "), "none"][:2]
    return optuna.create_study(
        study_name=str(seed),  # Hyperband draws its brackets from the name.
        sampler={"random": samplers.RandomSampler, "TPE": samplers.TPESampler, "GP": samplers.GPSampler}[sampler](
            seed=seed
        ),
        pruner={
            "none": pruners.NopPruner(),
            "median": pruners.MedianPruner(),
            "halving": pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
            "halving from step 3": pruners.SuccessiveHalvingPruner(min_resource=3, reduction_factor=3),
            "Hyperband": pruners.HyperbandPruner(min_resource=1, max_resource=steps, reduction_factor=3),
        }[pruner],
    )


class Optuna:
    def __init__(self, name: str, problem: Problem, seed: int) -> None:
        self._study, self._space = optuna_study(name, problem.steps, seed), distributions(problem.parameters)
        self._steps, self._prunes = problem.steps, "," in name

    def ask(self) -> tuple[Hashable, Configuration]:
        trial = self._study.ask(self._space)
        return trial, trial.params

    def tell(self, trial: Any, step: int, loss: float) -> bool:
        from optuna.trial import TrialState

        if self._prunes:
            trial.report(loss, step)
        if step == self._steps:
            self._study.tell(trial, loss)
        elif self._prunes and trial.should_prune():
            self._study.tell(trial, state=TrialState.PRUNED)
            return False
        return step < self._steps


class SyneTune:
    """`name` is ASHA or MOBSTER, followed by `promotion` (pause and resume) or `stopping`."""

    def __init__(self, name: str, problem: Problem, seed: int) -> None:
        from syne_tune import config_space
        from syne_tune.optimizer import legacy_baselines

        kinds = {
            ("int", "linear"): config_space.randint,
            ("int", "log"): config_space.lograndint,
            ("float", "linear"): config_space.uniform,
            ("float", "log"): config_space.loguniform,
        }
        method, kind = name.split(", ")
        self._scheduler = getattr(legacy_baselines, method)(
            {p["name"]: kinds[p["type"], p["scale"]](p["min"], p["max"]) for p in problem.parameters},
            metric="loss",
            mode="min",
            resource_attr="step",
            max_t=problem.steps,
            type=kind,
            random_seed=seed,
            search_options={"debug_log": False},
        )
        self._trials: list[Any] = []

    def ask(self) -> tuple[Hashable, Configuration]:
        from syne_tune.backend.trial_status import Trial

        suggestion = self._scheduler.suggest(len(self._trials))
        if not suggestion.spawn_new_trial_id:
            return suggestion.checkpoint_trial_id, self._trials[suggestion.checkpoint_trial_id].config
        self._trials.append(Trial(len(self._trials), suggestion.config, datetime.now(UTC)))
        self._scheduler.on_trial_add(self._trials[-1])
        return len(self._trials) - 1, suggestion.config

    def tell(self, trial: int, step: int, loss: float) -> bool:
        goes_on = self._scheduler.on_trial_result(self._trials[trial], {"loss": loss, "step": step}) == "CONTINUE"
        if not goes_on:
            self._scheduler.on_trial_remove(self._trials[trial])
        return goes_on


class Smac:
    """Its multi-fidelity facade: Hyperband with a random forest. A promoted trial is given its checkpoint."""

    def __init__(self, _: str, problem: Problem, seed: int) -> None:
        from ConfigSpace import ConfigurationSpace, Float, Integer
        from smac import MultiFidelityFacade, Scenario

        space, kinds = ConfigurationSpace(seed=seed), {"int": Integer, "float": Float}
        space.add(
            [kinds[p["type"]](p["name"], (p["min"], p["max"]), log=p["scale"] == "log") for p in problem.parameters]
        )
        self._folder = tempfile.TemporaryDirectory()
        # The initial design is at most a quarter of `n_trials`, which is left at its default.
        scenario = Scenario(
            space,
            deterministic=True,
            min_budget=1,
            max_budget=problem.steps,
            seed=seed,
            output_directory=Path(self._folder.name),
        )
        self._smac = MultiFidelityFacade(scenario, lambda config, seed, budget: 0, logging_level=False)
        self._asked: dict[Hashable, Any] = {}

    def ask(self) -> tuple[Hashable, Configuration]:
        info = self._smac.ask()
        self._asked[info.config] = info
        return info.config, dict(info.config)

    def tell(self, trial: Any, step: int, loss: float) -> bool:
        from smac.runhistory import TrialValue

        info = self._asked[trial]
        if step >= round(info.budget):
            self._smac.tell(info, TrialValue(loss), save=False)
        return step < round(info.budget)


_LIBRARIES = {"Optuna": Optuna, "Syne Tune": SyneTune, "SMAC3": Smac}


@dataclass
class _Progress:
    training: Training
    step: int = 0


def is_peer(name: str) -> bool:
    return name.startswith(tuple(_LIBRARIES))


def winners(
    name: str, problem: Problem, seed: int, *, workers: int, start_cost: int, budgets: np.ndarray
) -> np.ndarray:
    """The winner's loss once each of `budgets` is spent: the best of the trials that were trained furthest."""
    logging.disable(logging.WARNING)
    library = next(filter(name.startswith, _LIBRARIES))
    peer: Peer = _LIBRARIES[library](name.removeprefix(library).strip(), problem, seed)
    trials: dict[Hashable, _Progress] = {}
    events: list[tuple[float, int, Hashable]] = []
    losses, winner = np.full(len(budgets), math.inf), (0, math.inf)

    def assign(worker: int, now: float, previous: Hashable = None) -> None:
        trial, configuration = peer.ask()
        if trial not in trials:
            trials[trial] = _Progress(problem.train(configuration))
        start = 0 if trial == previous else start_cost
        heapq.heappush(events, (now + start + trials[trial].training.step_time, worker, trial))

    for worker in range(workers):
        assign(worker, 0)
    # No peer leaves a worker idle, so what is spent is the time multiplied by the workers.
    while events[0][0] * workers <= budgets[-1]:
        now, worker, trial = heapq.heappop(events)
        progress = trials[trial]
        progress.step = min(progress.step + 1, problem.steps)
        loss = progress.training.losses[progress.step - 1]
        winner = min(winner, (-progress.step, loss))
        losses[budgets >= now * workers] = winner[1]
        if problem.steps == 1 and problem.regret(np.array(loss)) == REGRET_FLOOR:
            break  # No later trial can lower the regret.
        if peer.tell(trial, progress.step, loss):
            heapq.heappush(events, (now + progress.training.step_time, worker, trial))
        else:
            assign(worker, now, trial)
    return losses
