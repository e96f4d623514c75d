"""Runs one contestant on one task, and keeps the result on disk so that nothing is computed twice."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.search import peers, problems

SAMPLES_PER_TRAINING = 10


@dataclass(frozen=True)
class Setting:
    workers: int
    trainings: int
    """The largest budget, in full trainings of a median configuration."""
    start_cost: int = 0
    """The time that starting a process takes, in steps of a median configuration."""

    @property
    def counts_trials(self) -> bool:
        """With one worker every trial is a full training, and each counts as one whatever its time."""
        return self.workers == 1

    @property
    def budgets(self) -> np.ndarray:
        """The budgets, in full trainings, at which a sweep that needs no budget in advance is sampled."""
        return np.arange(1, self.trainings * SAMPLES_PER_TRAINING + 1) / SAMPLES_PER_TRAINING


@dataclass(frozen=True)
class Sweeps:
    data: Path
    kept: Path

    def regrets(self, name: str, setting: Setting, suite: str, task: str, seed: int, budget: float = 0) -> np.ndarray:
        """The winner's regret at each of `setting.budgets`, or at the end of a sweep that is told its `budget`."""
        folder = f"{setting.workers} workers, {setting.trainings} trainings, start {setting.start_cost}"
        path = self.kept / name / folder / f"{task}-{seed}-{budget:g}.npy"
        if not path.exists():
            problem = problems.load(self.data, suite, task)
            problem = problem.final_losses_only() if setting.counts_trials else problem
            # Tasks of one suite are alike, so with one seed for all, one lucky initial design would count many times.
            losses = _winners(name, problem, setting, zlib.crc32(f"{task} {seed}".encode()) // 2, budget)
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, problem.regret(losses))
        return np.load(path)


def _winners(name: str, problem: problems.Problem, setting: Setting, seed: int, budget: float) -> np.ndarray:
    conditions = {"workers": setting.workers, "start_cost": setting.start_cost}
    if peers.is_peer(name):
        return peers.winners(name, problem, seed, budgets=setting.budgets * problem.steps, **conditions)
    from benchmarks.search import ours  # The peers run in an environment without kubesweep.

    if setting.counts_trials:
        return np.r_[np.inf, ours.best_so_far(name, problem, seed, setting.trainings)][setting.budgets.astype(int)]
    return np.array(ours.winner(name, problem, seed, budget=budget * problem.steps, **conditions))
