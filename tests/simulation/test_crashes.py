from unittest.mock import patch

import pytest

from kubesweep_suggestion.schedulers.freeze_thaw import FreezeThaw
from kubesweep_suggestion.schedulers.reserve import FinishReserve
from tests.simulation.schedules import SCENARIOS, kill_after_every_write, run_and_check, sweep
from tests.simulation.scripts import Script


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_the_operator_may_be_killed_after_any_write(scenario):
    # Fitting a model makes each run ten times as long. `make simulate` leaves out no write.
    stride = 7 if scenario == "freeze-thaw" else 1

    assert await kill_after_every_write(scenario, seed=0, stride=stride) > 10


async def test_the_freeze_thaw_scenario_uses_the_model_and_the_end_of_the_budget():
    with (
        patch.object(FreezeThaw, "_margins", autospec=True, side_effect=FreezeThaw._margins) as model,
        patch.object(FinishReserve, "_next_leader", autospec=True, side_effect=FinishReserve._next_leader) as reserve,
    ):
        await run_and_check(sweep(0, **SCENARIOS["freeze-thaw"]), Script(), seed=0)

    assert (model.called, reserve.called) == (True, True)
