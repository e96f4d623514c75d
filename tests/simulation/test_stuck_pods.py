"""A pod that holds its GPU and cannot start its trainer is deleted, and its trial tries again less and less often."""

import pytest

from kubesweep_operator.policy.restarts import STUCK_SECONDS
from tests.simulation import world as worlds
from tests.simulation.pods import Pod
from tests.simulation.schedules import sweep
from tests.simulation.test_sweeps import SAFE, calm

HOUR = 3600


@pytest.fixture
def volume(monkeypatch):
    """It is missing until `appears_at`, and then takes `mount_seconds` to mount."""
    state, start = {"appears_at": 0, "mount_seconds": 0}, Pod._start

    def mount(pod, since=None):
        since = since or pod.world.time
        if pod.world.time >= max(state["appears_at"], since + state["mount_seconds"]):
            pod.change(stuck_on=None)
            start(pod)
        elif not pod.ending:
            pod.change(stuck_on="waiting for its volumes")
            pod.world.after(10, mount, pod, since)

    monkeypatch.setattr(Pod, "_start", mount)
    return state


@pytest.mark.parametrize("trial", [{}, {"reusePods": True}, {"perWorker": 2}], ids=str)
async def test_a_missing_volume_does_not_spend_the_budget(volume, monkeypatch, trial):
    monkeypatch.setattr(worlds, "TIME_LIMIT", 5 * HOUR)
    volume["appears_at"] = 3 * HOUR
    world = calm(sweep(parallelism=1, budget={"trials": 2, "gpuHours": 2, "failures": 0}, trial=trial, **SAFE))
    await world.run(until=lambda: world.time > STUCK_SECONDS + 20)
    assert not world.pods
    assert "waiting for its volumes" in world.experiment.status.message

    await world.run()
    status = world.experiment.status
    assert (status.reason, status.trials.succeeded) == ("TrialsCompleted", 2)
    assert status.gpu_hours_lost == pytest.approx(status.gpu_hours, abs=0.01)


async def test_a_volume_that_is_only_slow_gets_enough_time_in_the_end(volume):
    volume["mount_seconds"] = 3 * STUCK_SECONDS
    world = calm(sweep(parallelism=1, budget={"trials": 1}, **SAFE))
    await world.run()

    (trial,) = world.trials.values()
    assert [attempt.reason for attempt in trial.status.attempts] == ["NotStarted", "NotStarted", "Completed"]
