"""Trials that share a worker, and workers that stay in the cluster's queue."""

import pytest

from tests.simulation import pods
from tests.simulation.oracle import check
from tests.simulation.schedules import CHECKPOINTS, end_at_every_moment, interfere_at_every_moment, sweep
from tests.simulation.scripts import Script
from tests.simulation.world import World

SAFE = {"parameters": [{"name": "x", "type": "float", "min": 0, "max": 0.5}]}
PAUSING = {"scheduler": {"name": "asha", "maxSteps": 4, "reductionFactor": 2}} | CHECKPOINTS


def calm(experiment, **options):
    return World(experiment, seed=0, fault_rate=0, disruptions=0, **options)


def attempts_of(world):
    return [attempt for trial in world.trials.values() for attempt in trial.status.attempts]


@pytest.fixture
def one_gpu(monkeypatch):
    """Only the first pod is ever scheduled."""
    schedule, scheduled = pods.Pod._schedule, []

    def schedule_first(pod):
        if not scheduled:
            scheduled.append(pod)
            schedule(pod)

    monkeypatch.setattr(pods.Pod, "_schedule", schedule_first)
    return scheduled


@pytest.mark.parametrize(("parallelism", "trials", "workers"), [(3, 7, 1), (5, 11, 2), (2, 1, 1)])
@pytest.mark.parametrize("spec", [{}, PAUSING], ids=["to the end", "pausing"])
async def test_a_shared_gpu_is_charged_once_however_many_trials_are_on_it(
    monkeypatch, spec, parallelism, trials, workers
):
    monkeypatch.setattr(pods, "STEP_SECONDS", 100)
    world = calm(sweep(parallelism=parallelism, trial={"perWorker": 3}, budget={"trials": trials}, **SAFE, **spec))
    await world.run()

    check(world)
    assert world.experiment.status.gpu_hours * 3600 == pytest.approx(world.gpu_seconds, rel=0.01)
    assert len({attempt.worker for attempt in attempts_of(world)[:parallelism]}) == workers


async def test_half_a_gpu_hour_lasts_three_trials_on_one_gpu_half_an_hour(monkeypatch):
    monkeypatch.setattr(pods, "STEP_SECONDS", 170)
    world = calm(sweep(parallelism=3, trial={"perWorker": 3}, budget={"gpuHours": 0.5}, **SAFE))
    await world.run()

    assert 1790 < world.time < 1810
    assert world.experiment.status.trials.succeeded == 9


async def test_a_trial_that_runs_out_of_memory_beside_others_fails_only_if_it_does_so_alone():
    parameters = [{"name": "x", "type": "ordinal", "values": [0.1, 0.11, 0.12, 0.13, 0.4, 0.8]}]
    spec = {"parameters": parameters, "algorithm": {"name": "grid"}, "trial": {"perWorker": 3}, "parallelism": 3}
    world = calm(sweep(**spec), script=Script(gpu_memory=0.5))
    await world.run()

    ends = {t.spec.parameters["x"]: [each.reason for each in t.status.attempts] for t in world.trials.values()}
    assert ends.pop(0.4) == ["MemoryContention", "Completed"]
    assert ends.pop(0.8) == ["MemoryContention", "OutOfMemory"]
    assert list(ends.values()) == [["Completed"]] * 4
    assert len({attempt.worker for attempt in attempts_of(world)}) == 1


@pytest.mark.parametrize("trial", [{"reusePods": True}, {"perWorker": 2}], ids=str)
async def test_no_trial_waits_for_a_queued_pod_while_later_ones_run(one_gpu, trial):
    world = calm(sweep(parallelism=4, trial=trial, budget={"trials": 12}, **SAFE))
    await world.run()

    check(world)
    assert [attempt.worker for attempt in attempts_of(world)] == [one_gpu[0].view.name] * 12
    starts = sorted(world.trials.values(), key=lambda trial: trial.status.attempts[0].trainer_started_at)
    assert all(abs(trial.spec.number - place) < 4 for place, trial in enumerate(starts, 1))


@pytest.mark.parametrize("write", range(1, 60, 3))
async def test_a_trial_that_is_moved_runs_once_whenever_the_operator_dies(one_gpu, write):
    spec = sweep(parallelism=3, trial={"reusePods": True}, **SAFE)
    world = World(spec, seed=write, disruptions=0, kill_after_write=write)
    await world.run()

    check(world)
    assert len(one_gpu[0].lanes[0].ran) == 6


@pytest.mark.parametrize("action", ["stop", "suspend", "delete"])
async def test_a_user_may_act_on_a_shared_worker_at_any_moment(action):
    spec = PAUSING | {"trial": {"perWorker": 3}, "parallelism": 3}
    assert await interfere_at_every_moment(spec, action, seed=1) > 3


async def test_a_budget_may_end_on_a_shared_worker_at_any_moment():
    spec = PAUSING | {"trial": {"perWorker": 2}, "parallelism": 4}
    assert await end_at_every_moment(spec, Script(), "gpuHours", seed=1, stride=2) > 2
