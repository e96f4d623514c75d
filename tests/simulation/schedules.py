"""The sweeps that are simulated, and the ways in which each is disturbed."""

import math
import random
from unittest.mock import patch

from kubesweep_operator.policy.accounting import steps_trained
from kubesweep_operator.steps import request_suggestions
from tests.manifests import experiment
from tests.simulation.oracle import check
from tests.simulation.scripts import Script
from tests.simulation.world import World

_LONGEST = 500
CHECKPOINTS = {"checkpoints": {"claimName": "sweeps"}}
REUSE = {"trial": {"reusePods": True}}
SHARED = {"trial": {"perWorker": 2}, "parallelism": 3}
PAUSE_AT = {"script": "train ${trial.pauseAt}"}


def _scheduler(name, **settings):
    return {"scheduler": {"name": name, "maxSteps": 4, "reductionFactor": 2} | settings}


SCENARIOS = {
    "none": {"confirm": {"top": 2, "seeds": 2}},
    "none, reused pods": REUSE,
    "none, shared pods": SHARED,
    "asha, pausing in shared pods": _scheduler("asha") | CHECKPOINTS | SHARED,
    "none, capped": {"budget": {"gpuHours": 15 / 3600, "failures": 100}},
    "median": _scheduler("median"),
    "asha, stopping": _scheduler("asha") | REUSE,
    "asha, pausing": _scheduler("asha") | {"checkpoints": {"claimName": "sweeps", "keep": 1}},
    "hyperband, retraining": _scheduler("hyperband"),
    "hyperband, pausing": _scheduler("hyperband") | CHECKPOINTS | REUSE,
    "asha, pausing in reused pods": _scheduler("asha") | CHECKPOINTS | REUSE,
    "asha, pauseAt": _scheduler("asha") | CHECKPOINTS | PAUSE_AT,
    # Enough trials for the model to decide, and a budget whose end is kept for the best of them.
    "freeze-thaw": _scheduler("freeze-thaw") | CHECKPOINTS | {"budget": {"trials": 24, "steps": 40}},
    "pbt": _scheduler("pbt", population=4, interval=2) | CHECKPOINTS,
}

# In each of these a script is told the whole length of its training.
SCHEDULERS = {
    "asha, stopping": _scheduler("asha", maxSteps=6),
    "asha, pausing": _scheduler("asha", maxSteps=6) | CHECKPOINTS,
    "asha, pauseAt": _scheduler("asha", maxSteps=6) | CHECKPOINTS | PAUSE_AT | REUSE,
    "hyperband, pausing": _scheduler("hyperband", maxSteps=6) | CHECKPOINTS | REUSE,
    "hyperband, pauseAt": _scheduler("hyperband", maxSteps=6) | CHECKPOINTS | PAUSE_AT,
    "freeze-thaw": _scheduler("freeze-thaw", maxSteps=6) | CHECKPOINTS | {"budget": {"trials": 12}},
    "pbt": _scheduler("pbt", maxSteps=6, population=4, interval=2) | CHECKPOINTS | PAUSE_AT,
    "confirm": _scheduler("freeze-thaw", maxSteps=3) | CHECKPOINTS | {"confirm": {"top": 2, "seeds": 2}},
}
HABITS = {
    "has a schedule": Script(has_schedule=True),
    "reports every third step": Script(reports_every=3, has_schedule=True),
    "saves slowly": Script(save_seconds=1.5),
    "saves only at exit": Script(saves_only_at_exit=True, has_schedule=True),
    "stops itself": Script(leaders_stop_at=3),
    "crashes late": Script(crashes_at=3),
    "fills the disk": Script(disk_is_full=(6, 40)),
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


async def kill_after_every_write(scenario, seed, stride=1):
    """Runs the sweep once for each of its writes, killing the operator after that one. Returns how many runs."""
    write = 0
    while True:
        write += stride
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
            return write // stride


async def run_and_check(experiment, script, *, seed, **faults):
    world = World(experiment, seed=seed, script=script, **faults)
    await world.run()
    check(world)
    return world


async def end_at_every_moment(spec, script, limit, *, seed, stride=1):
    """Ends the sweep by ever larger budgets, and each time goes on without one. Returns how many budgets ended it."""
    for count, amount in enumerate(range(1, _LONGEST, stride)):
        value = {"steps": amount, "duration": f"{amount}s", "gpuHours": amount / 3600}[limit]
        budget = {"trials": 6} | spec.get("budget", {}) | {limit: value}
        try:
            limited = sweep(seed, **spec | {"budget": budget})
            world = await run_and_check(limited, script, seed=seed, fault_rate=0, disruptions=0)
            if world.experiment.status.reason not in ("BudgetSpent", "NoResult"):
                return count
            world.edit(sweep(seed, **spec))
            await world.run()
            check(world)
        except AssertionError as error:
            error.add_note(f"seed {seed}, {limit} {value}")
            raise
    raise AssertionError("no budget was enough")


async def interfere_at_every_moment(spec, action, *, seed, stride=1):
    """A user acts once in each run, ever later. Returns how many runs it took to get past the sweep's end."""
    for count, moment in enumerate(range(2, _LONGEST, stride)):
        world = World(sweep(seed, **spec), seed=seed, script=Script(save_seconds=0.3), fault_rate=0, disruptions=0)
        world.after(moment, lambda: None)
        try:
            await world.run(until=lambda: world.time >= moment or world.experiment.status.phase.ended)  # noqa: B023
            if world.experiment.status.phase.ended:
                return count
            _interfere(world, action, sweep(seed, **spec))
            await world.run()
            world.undo_unheard_deletions()
            check(world)
        except AssertionError as error:
            error.add_note(f"seed {seed}, {action} at {moment} s")
            raise
    raise AssertionError("the sweep never ended")


def _interfere(world, action, experiment):
    searched = [trial for trial in world.trials.values() if not trial.spec.confirms]
    if action == "suspend":
        world.edit(experiment.replace(spec=experiment.spec.replace(suspend=True)))
        world.after(20, world.edit, experiment)
    elif action == "stop":
        world.stop_trial(world.random.choice(searched))
    elif action == "delete":
        world.delete_trial(world.random.choice(searched))
    else:
        # With no operator, only a status that has counted the trial can tell what it spent.
        status, trials = world.experiment.status, world.trials.values()
        running = sum(steps_trained(trial.open_attempt) for trial in trials if trial.open_attempt)
        if status.trials.total == len(trials) and status.steps >= running + sum(t.status.usage.steps for t in trials):
            world.kill_operator()
            world.delete_trial(searched[-1])
