"""What takes too long, or too much luck, to show on a real cluster."""

import asyncio
from collections import Counter

import pytest

from kubesweep_api.names import TrialPhase
from kubesweep_operator.interface import Blocked, EarlierSweep, Unavailable
from kubesweep_operator.steps import request_suggestions
from tests.operator.builders import finished
from tests.simulation import pods
from tests.simulation.oracle import check
from tests.simulation.schedules import CHECKPOINTS, REUSE, sweep
from tests.simulation.world import Operator, World

SAFE = {"parameters": [{"name": "x", "type": "float", "min": 0, "max": 0.5}]}


def calm(experiment):
    return World(experiment, seed=0, fault_rate=0, disruptions=0)


async def never(*_):
    await asyncio.Event().wait()


async def test_a_warm_start_uses_no_budget_and_two_gpu_hours_last_four_gpus_half_an_hour(monkeypatch):
    earlier = [finished(number, [(1, 1.0)], parameters={"x": number / 45}) for number in range(1, 31)]

    async def earlier_sweep(self, name):
        return EarlierSweep("loss", earlier)

    monkeypatch.setattr(Operator, "earlier_sweep", earlier_sweep, raising=False)
    monkeypatch.setattr(pods, "STEP_SECONDS", 170)
    spec = {"warmStart": {"experiments": ["earlier"]}, "budget": {"gpuHours": 2}, "algorithm": {"name": "bayesian"}}
    world = calm(sweep(parallelism=4, **SAFE, **spec))
    await world.run()

    status = world.experiment.status
    assert 1790 < world.time < 1810
    assert 1.99 < status.gpu_hours <= 2
    assert (status.reason, status.trials.succeeded, status.trials.stopped) == ("BudgetSpent", 12, 4)
    assert any("8 " in warning and "outside" in warning for warning in status.warnings)


async def test_raising_a_spent_budget_finishes_the_trials_that_it_cut_short():
    spec = SAFE | CHECKPOINTS | {"scheduler": {"name": "asha", "maxSteps": 9}, "parallelism": 2}
    world = calm(sweep(budget={"trials": 6, "steps": 7}, **spec))
    await world.run()
    assert world.experiment.status.reason == "BudgetSpent"

    world.edit(sweep(**spec))
    await world.run()
    check(world)
    assert world.experiment.status.best.step == 9
    assert world.experiment.status.gpu_hours_saved > 0


@pytest.mark.parametrize("budget", [{"steps": 90}, {"gpuHours": 120 / 3600}, {"duration": "60s"}], ids=str)
async def test_the_search_leaves_confirm_its_share_of_the_budget(budget):
    world = calm(sweep(budget=budget, parallelism=2, confirm={"top": 2, "seeds": 3}, **SAFE))
    await world.run()

    outcomes = Counter((bool(trial.spec.confirms), trial.status.phase) for trial in world.trials.values())
    assert outcomes[True, TrialPhase.SUCCEEDED] == 6
    assert outcomes[False, TrialPhase.SUCCEEDED] > 18
    assert world.experiment.status.reason == "BudgetSpent"


async def test_suspension_lets_trials_without_checkpoints_finish_and_stops_the_clock():
    spec = SAFE | {"parallelism": 2, "budget": {"trials": 6, "duration": "60s"}}
    world = calm(sweep(**spec))
    await world.run(until=lambda: world.time > 2)
    world.edit(sweep(suspend=True, **spec))
    world.after(500, world.edit, sweep(**spec))
    await world.run(until=lambda: world.time > 400)

    assert [trial.status.phase for trial in world.trials.values()] == [TrialPhase.SUCCEEDED] * 2
    await world.run()
    assert world.experiment.status.trials.succeeded == 6


async def test_a_pod_on_a_lost_node_is_given_up():
    world = calm(sweep(parallelism=1, **SAFE))
    await world.run(until=lambda: world.time > 2)
    (stuck,) = world.pods.values()
    stuck.lanes[0].running, stuck.ending = None, True
    stuck.change(deletion_deadline=world.now())
    await world.run()

    check(world)
    assert [attempt.reason for attempt in world.trials["tune-1"].status.attempts] == ["Interrupted", "Completed"]


@pytest.mark.parametrize("error", [Blocked, Unavailable])
async def test_checkpoints_that_could_not_be_deleted_while_trials_ran_go_at_the_end(monkeypatch, error):
    spec = SAFE | {"checkpoints": {"claimName": "c", "keep": 1}, "scheduler": {"maxSteps": 3}, "parallelism": 1}
    world, discard = calm(sweep(budget={"trials": 15}, **spec)), Operator.discard_checkpoints

    async def only_once_all_have_ended(*arguments):
        if not all(trial.status.phase.ended for trial in world.trials.values()):
            raise error("no room")
        await discard(*arguments)

    monkeypatch.setattr(Operator, "discard_checkpoints", only_once_all_have_ended)
    await world.run()

    check(world)


async def test_a_reused_workers_whole_lifetime_is_charged():
    world = calm(sweep(parallelism=2, budget={"trials": 5}, **SAFE, **REUSE))
    await world.run()

    assert abs(world.experiment.status.gpu_hours * 3600 - world.gpu_seconds) < 1


async def test_a_slow_search_holds_up_neither_its_own_results_nor_another_sweep(monkeypatch):
    monkeypatch.setattr(request_suggestions, "WAIT_SECONDS", 0)
    slow, other = calm(sweep(parallelism=2, **SAFE)), calm(sweep(**SAFE))
    await slow.run(until=lambda: slow.time > 2)

    slow.operator.suggestions = never
    slow.after(90, lambda: None)
    await asyncio.gather(slow.run(until=lambda: slow.time > 90), other.run())

    assert (slow.experiment.status.trials.succeeded, other.experiment.status.trials.succeeded) == (2, 6)
    assert "waiting for the suggestion service" in slow.experiment.status.message
    slow.operator.reconciler.close()


@pytest.mark.parametrize(("parallelism", "refills"), [(1, 0), (2, 1)])
async def test_a_slow_service_is_asked_ahead_unless_trials_run_one_at_a_time(monkeypatch, parallelism, refills):
    monkeypatch.setattr(request_suggestions, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(request_suggestions, "SLOW_SECONDS", -1)
    world = calm(sweep(parallelism=parallelism, **SAFE))
    await world.run(until=lambda: world.time > 2)
    world.operator.suggestions = never
    await world.run(until=lambda: world.time > 30)

    assert len(world.trials) == parallelism + refills
    world.operator.reconciler.close()


async def test_each_change_is_sent_to_the_suggestion_service_once():
    world = calm(sweep(parallelism=4, budget={"trials": 100}, **SAFE))
    suggest, sizes = world.operator.suggestions, []

    async def counting(algorithm, request):
        sizes.append(len(request.trials))
        return await suggest(algorithm, request)

    world.operator.suggestions = counting
    await world.run()

    assert 0 < max(sizes) <= 8
