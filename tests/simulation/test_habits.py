"""Scripts with awkward habits, under budgets that end at every moment, and with Trials stopped and deleted."""

import pytest

from tests.simulation.schedules import (
    HABITS,
    SCHEDULERS,
    end_at_every_moment,
    interfere_at_every_moment,
    run_and_check,
    sweep,
)
from tests.simulation.scripts import Script


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("scheduler", SCHEDULERS)
async def test_the_winner_is_right_under_faults(scheduler, habit):
    await run_and_check(sweep(1, **SCHEDULERS[scheduler]), HABITS[habit], seed=1)


@pytest.mark.parametrize("limit", ["steps", "duration", "gpuHours"])
@pytest.mark.parametrize("scheduler", ["asha, pausing", "hyperband, pauseAt", "pbt", "confirm"])
async def test_a_budget_may_end_at_any_moment_and_be_raised(scheduler, limit):
    assert await end_at_every_moment(SCHEDULERS[scheduler], Script(save_seconds=0.7), limit, seed=0, stride=3) > 3


@pytest.mark.parametrize("action", ["stop", "delete", "delete unwatched", "suspend"])
@pytest.mark.parametrize("scheduler", ["asha, pausing", "pbt", "confirm"])
async def test_a_user_may_interfere_at_any_moment(scheduler, action):
    assert await interfere_at_every_moment(SCHEDULERS[scheduler], action, seed=0, stride=4) > 3
