"""The sweeps that are simulated, and what must hold of each however it was disturbed."""

import math
import random
from unittest.mock import patch

from kubesweep_api.names import ExperimentPhase, TrialPhase, TrialReason
from kubesweep_operator.steps import request_suggestions
from tests.manifests import experiment
from tests.simulation.pods import UNTRAINED, crashes, train_one_step
from tests.simulation.world import KEPT_PODS, World

CHECKPOINTS = {"checkpoints": {"claimName": "sweeps"}}
REUSE = {"trial": {"reusePods": True}}


def _scheduler(name, **settings):
    return {"scheduler": {"name": name, "maxSteps": 4, "reductionFactor": 2} | settings}


SCENARIOS = {
    "none": {"confirm": {"top": 2, "seeds": 2}},
    "none, reused pods": REUSE,
    "none, capped": {"budget": {"gpuHours": 15 / 3600, "failures": 100}},
    "median": _scheduler("median"),
    "asha, stopping": _scheduler("asha") | REUSE,
    "asha, pausing": _scheduler("asha") | {"checkpoints": {"claimName": "sweeps", "keep": 1}},
    "hyperband, retraining": _scheduler("hyperband"),
    "hyperband, pausing": _scheduler("hyperband") | CHECKPOINTS | REUSE,
    "freeze-thaw": _scheduler("freeze-thaw") | CHECKPOINTS,
    "pbt": _scheduler("pbt", population=4, interval=2) | CHECKPOINTS,
}


def sweep(seed=0, **spec):
    defaults = {
        "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}],
        "algorithm": {"name": "sobol", "seed": seed},
        "budget": {"trials": 6},
        "parallelism": random.Random(seed).randint(1, 3),
        "metrics": {"step": "epoch"},
    }
    return experiment(container={"resources": {"limits": {"nvidia.com/gpu": 1}}}, **defaults | spec)


async def kill_after_every_write(scenario, seed):
    """Runs the sweep once for each of its writes, killing the operator after that one. Returns how many runs."""
    write = 0
    while True:
        write += 1
        world = World(sweep(seed, **SCENARIOS[scenario]), seed=seed, kill_after_write=write)
        try:
            # Every other run fetches suggestions ahead, whatever this machine's speed.
            with patch.object(request_suggestions, "SLOW_SECONDS", -1 if write % 2 else math.inf):
                await world.run()
            check(world)
        except AssertionError as error:
            error.add_note(f"scenario {scenario!r}, seed {seed}, killed after write {write}")
            raise
        if world.writes < write:
            return write


def check(world):
    spec, status, trials = world.experiment.spec, world.experiment.status, list(world.trials.values())
    assert status.phase is ExperimentPhase.SUCCEEDED or spec.budget.gpu_hours, status.message
    assert status.trials.total == len(trials)
    assert not [pod.view.name for pod in world.pods.values() if not pod.ending], "pods are left running"
    assert len([pod for pod in world.pods.values() if not pod.view.leaves_at]) <= KEPT_PODS
    _check_budget(world)
    for trial in trials:
        assert trial.status.phase.ended
        assert trial.open_attempt is None
        assert trial.status.phase is not TrialPhase.FAILED or crashes(trial.spec.parameters), trial.status.message
        assert not trial.status.warnings
        for step, value in trial.status.curve:
            assert value == _true_loss(world, trial, step), f"{trial.name} has a wrong result at step {step}"
        if trial.status.phase is TrialPhase.SUCCEEDED:
            assert (trial.status.step, trial.status.objective) == trial.status.curve[-1]
            assert trial.status.step == (spec.scheduler.max_steps or 3)
    _check_nothing_was_lost(world)
    if spec.checkpoints and status.best.checkpoint:
        assert world.disk[status.best.checkpoint] == (status.best.step, status.best.objective)
    if spec.checkpoints and spec.checkpoints.keep == 1:
        assert [trial.name for trial in trials if trial.status.checkpoint] == [status.best.trial]


def _check_budget(world):
    spec = world.experiment.spec
    searched = [trial for trial in world.trials.values() if not trial.spec.confirms]
    fresh = [trial.spec.parameters["x"] for trial in searched if not trial.spec.parent]
    assert len(set(fresh)) == len(fresh), "a configuration was tried twice"
    if spec.budget.trials:
        assert len(searched) <= spec.budget.trials
        assert len(searched) == spec.budget.trials or spec.scheduler.forks
    else:
        # A force-deleted pod trains on out of sight, and one that ends unseen is charged up to its last report.
        unseen = 6 * len(world.disrupted)
        assert world.gpu_seconds <= spec.budget.gpu_hours * 3600 + 2 * spec.parallelism + unseen
    if spec.confirm:
        assert len(world.trials) - len(searched) == spec.confirm.top * spec.confirm.seeds


def _check_nothing_was_lost(world):
    for (name, number), pod in world.finished.items():
        trial = world.trials[name]
        if pod not in world.disrupted and trial.status.phase is not TrialPhase.STOPPED:
            (attempt,) = (attempt for attempt in trial.status.attempts if attempt.number == number)
            had_nothing_left_to_train = attempt.to_step is None
            ends = TrialReason.COMPLETED, TrialReason.REACHED_RUNG, TrialReason.CRASHED
            assert attempt.reason in ends or had_nothing_left_to_train, f"the result of {name}/{number} was lost"


def _true_loss(world, trial, step):
    parent = trial.spec.parent
    start, loss = (parent.step, _true_loss(world, world.trials[parent.trial], parent.step)) if parent else UNTRAINED
    for _ in range(int(step - start)):
        loss = train_one_step(loss, trial.spec.parameters)
    return loss
