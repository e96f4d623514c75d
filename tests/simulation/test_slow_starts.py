"""The operator measures starts and steps, and the search ends every budget with a fully trained winner."""

import pytest

from kubesweep_api.names import TrialPhase
from tests.simulation.schedules import CHECKPOINTS, PAUSE_AT, sweep
from tests.simulation.scripts import Script
from tests.simulation.test_sweeps import SAFE
from tests.simulation.world import Operator, World

FULL = 18
MODES = {
    **{name: (name, {}) for name in ("none", "median", "asha", "hyperband")},
    **{f"{name}, pausing": (name, CHECKPOINTS) for name in ("hyperband", "freeze-thaw", "pbt")},
    "asha, pauseAt": ("asha", CHECKPOINTS | PAUSE_AT),
}


async def run(mode, budget, start_seconds, **scheduler):
    name, settings = MODES[mode]
    scheduler |= {"name": name, "maxSteps": FULL}
    experiment = sweep(scheduler=scheduler, budget=budget, parallelism=3, **SAFE, **settings)
    world = World(experiment, seed=0, script=Script(start_seconds=start_seconds), fault_rate=0, disruptions=0)
    await world.run()
    return world


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("limit", ["steps", "gpuHours", "duration"])
@pytest.mark.parametrize("start_seconds", [0, 8])
async def test_a_budget_of_under_three_trainings_ends_with_a_fully_trained_winner(mode, limit, start_seconds):
    training = 1 + start_seconds + FULL
    amount = {"steps": int(2.6 * FULL), "gpuHours": 2.8 * training / 3600, "duration": f"{2 * training}s"}[limit]
    world = await run(mode, {limit: amount}, start_seconds)

    status = world.experiment.status
    winner = world.trials[status.best.trial].status
    assert (winner.phase, winner.step, status.reason) == (TrialPhase.SUCCEEDED, FULL, "BudgetSpent")


@pytest.mark.parametrize(("start_seconds", "min_steps", "first_rung"), [(0, None, 1), (8, None, 3), (8, 1, 1)])
async def test_later_trials_record_the_first_rung_that_the_measured_start_is_worth(
    start_seconds, min_steps, first_rung
):
    world = await run("freeze-thaw, pausing", {"trials": 18}, start_seconds, minSteps=min_steps)

    assert {trial.spec.steps for trial in world.trials.values() if trial.spec.number > 14} == {first_rung}


async def test_a_first_report_after_a_long_start_is_not_taken_for_a_slow_step():
    world = await run("asha", {"gpuHours": 8 * (9 + FULL) / 3600}, 8)

    first = [trial.status for trial in world.trials.values() if trial.spec.number <= 3]
    assert not any("budget is kept" in (status.message or "") for status in first)


@pytest.mark.parametrize("reports_every", [1, FULL])
async def test_the_search_is_told_the_costs_and_what_is_left(monkeypatch, reports_every):
    questions, suggest = [], Operator._suggest

    async def recording(self, algorithm, request):
        questions.append((self.world.time, request.question))
        return await suggest(self, algorithm, request)

    monkeypatch.setattr(Operator, "_suggest", recording)
    budget = {"trials": 2, "gpuHours": 1, "duration": "2h"}
    experiment = sweep(scheduler={"maxSteps": FULL}, budget=budget, parallelism=1, **SAFE)
    script = Script(start_seconds=9, reports_every=reports_every)
    await World(experiment, seed=0, script=script, fault_rate=0, disruptions=0).run()

    assert questions[0][1].costs is None
    time, question = next(pair for pair in questions if pair[1].next_number == 2 and pair[1].slots)
    # With one report, the script's own start cannot be told from its steps.
    start, step = (9.5, 1) if reports_every == 1 else (0.5, 1.5)
    assert (question.costs.start_seconds, question.costs.step_seconds) == pytest.approx((start, step), abs=0.01)
    assert (question.slot_seconds_left, question.seconds_left) == pytest.approx((3600 - time, 7200 - time), abs=2)
    assert question.steps_left == pytest.approx(question.slot_seconds_left / step, rel=0.01)
