import pytest

from tests.simulation.schedules import SCENARIOS, kill_after_every_write


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_the_operator_may_be_killed_after_any_write(scenario):
    assert await kill_after_every_write(scenario, seed=0) > 15
