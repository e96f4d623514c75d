from collections import Counter

import pytest

from benchmarks.search.cluster import Cluster, Crash
from benchmarks.search.demonstrations import schedule_losses
from kubesweep_api.names import TrialReason
from kubesweep_api.search import Budget
from kubesweep_suggestion.search import outline
from tests.suggestion.builders import actions, ask, best, real, spec_of, sweep, trial


def scheduled(name, max_steps=27, checkpoints=True, options=None, **more):
    return spec_of(scheduler={"name": name, "maxSteps": max_steps, **(options or {})}, checkpoints=checkpoints, **more)


def test_without_a_scheduler_a_trial_gets_all_the_steps_and_no_rungs():
    (start,) = ask(scheduled("none")).decisions
    assert (start.steps, start.rungs) == (27, ())
    assert ask(spec_of()).decisions[0].steps is None


@pytest.mark.parametrize("name", ["median", "hyperband", "asha", "freeze-thaw", "pbt"])
@pytest.mark.parametrize("max_steps", [1, 2, 33, 100, 10**12])
def test_a_ladder_rises_to_a_full_training_in_at_most_32_rungs(name, max_steps):
    options = {"reductionFactor": 2} | ({"interval": 1} if name == "pbt" else {})
    (start,) = ask(scheduled(name, max_steps, options=options)).decisions
    assert list(start.rungs) == sorted(set(start.rungs))
    assert len(start.rungs) <= 32
    assert start.steps <= start.rungs[-1] == max_steps


def test_a_rung_is_judged_at_the_first_report_at_or_past_it():
    spec = scheduled("asha", 900, checkpoints=False, options={"minSteps": 100})
    often = dict.fromkeys(range(10, 100, 10), 9.0)
    before = [trial(1, "Running", often), trial(2, "Running", {60: 0.1})]
    assert actions(ask(spec, before, slots=0)) == []
    after = [trial(1, "Running", often | {100: 0.5, 110: 9.0}), trial(2, "Running", {60: 0.1, 120: 0.6})]
    assert actions(ask(spec, after, slots=0)) == [("stop", 2, None)]


def test_the_median_rule_is_not_moved_by_an_outlier_or_a_nan():
    peers = [trial(n, "Stopped", {3: score}) for n, score in enumerate([0.2, 0.3, 100, None], 1)]
    spec = scheduled("median", 10, options={"minSteps": 3})
    assert actions(ask(spec, [*peers, trial(5, "Running", {3: 0.25})], slots=0)) == []
    assert actions(ask(spec, [*peers, trial(5, "Running", {3: 5})], slots=0)) == [("stop", 5, None)]
    assert actions(ask(spec, [*peers[:2], trial(5, "Running", {3: 5})], slots=0)) == []


@pytest.mark.parametrize("checkpoints", [True, False])
def test_hyperband_runs_the_papers_brackets_two_at_a_time_and_ranks_a_crash_last(checkpoints):
    def script(number, p, step, _):
        if number == 2:
            raise Crash(TrialReason.CRASHED)
        return p["x"] + 1 / step

    spec = scheduled("hyperband", checkpoints=checkpoints, trials=49, parallelism=2)
    cluster = Cluster(spec, script).run()
    ended_at = Counter((record.notes["bracket"], record.steps) for record in cluster.records)
    assert ended_at == {
        (0, 1): 18,
        (0, 3): 6,
        (0, 9): 2,
        (0, 27): 1,
        (1, 3): 8,
        (1, 9): 3,
        (1, 27): 1,
        (2, 9): 4,
        (2, 27): 2,
        (3, 27): 4,
    }
    assert Counter(record.phase for record in cluster.records) == {"Stopped": 40, "Succeeded": 8, "Failed": 1}
    assert [bracket[0].trials for bracket in outline(spec).brackets] == [27, 12, 6, 4]
    assert cluster.steps == outline(spec).steps == (357 if checkpoints else 423)


def test_hyperband_counts_a_promotion_whose_retraining_came_out_worse():
    notes = {"bracket": 0}
    history = [trial(1, "Running", {1: 9.0}, 3, notes=notes)]
    history += [trial(n, "Paused", {1: n}, 1, notes=notes) for n in (2, 3)]
    answer = ask(scheduled("hyperband", 3, checkpoints=False), history, new_trials=0)
    assert actions(answer) == [("stop", 2, None), ("stop", 3, None)]


def test_asha_promotes_with_one_worker_and_trains_the_best_to_the_end():
    cluster = Cluster(scheduled("asha", 9, trials=9), lambda _, p, step, __: p["x"] + 1 / step).run()
    assert best(cluster.records).parameters["x"] == min(record.parameters["x"] for record in cluster.records)
    assert cluster.steps <= 40


def test_asha_promotes_the_best_third_from_the_highest_rung_first():
    history = [trial(n, "Paused", {1: n, 3: n}, 3) for n in (1, 2, 4)]
    history += [trial(n, "Paused", {1: n}, 1) for n in (3, 5, 6, 7, 8, 9)]
    assert actions(ask(scheduled("asha"), history, slots=3)) == [("resume", 1, 9), ("resume", 3, 3), ("start", None, 1)]


@pytest.mark.parametrize("name", ["asha", "freeze-thaw", "hyperband"])
def test_when_the_leader_has_crashed_the_next_best_is_trained(name):
    notes = {"bracket": 1}
    history = [trial(1, "Paused", {9: 0.5}, 9, notes=notes), trial(2, "Failed", {9: 0.1}, 9, notes=notes)]
    assert actions(ask(scheduled(name), history, new_trials=0)) == [("resume", 1, 27)]


def test_a_trial_that_ended_by_itself_stands_at_every_later_rung_but_stops_no_runner_up():
    history = [trial(1, "Succeeded", {1: 0.9, 2: 0.1})]
    history += [trial(n, "Running", {1: 0.8, 3: 0.5, 9: n / 10}) for n in (2, 3)]
    assert actions(ask(scheduled("asha", checkpoints=False), history, slots=0)) == [("stop", 3, None)]


@pytest.mark.parametrize("checkpoints", [True, False])
@pytest.mark.parametrize("algorithm", ["bayesian", "random"])
def test_freeze_thaw_finds_the_best_for_a_small_part_of_the_steps(algorithm, checkpoints):
    spec = scheduled("freeze-thaw", checkpoints=checkpoints, algorithm=algorithm, trials=40, parallelism=2)
    cluster = Cluster(spec, lambda _, p, step, __: abs(p["x"] - 0.3) + 0.3 / step).run()
    assert best(cluster.records).parameters["x"] == pytest.approx(0.3, abs=0.04)
    assert cluster.steps < 40 * 27 * (0.5 if algorithm == "bayesian" else 0.25)


@pytest.mark.parametrize("parallelism", [1, 3, 8])
def test_a_fork_has_its_parents_checkpoint_and_step_and_nearby_parameters(parallelism):
    loaded = {}

    def script(number, p, step, checkpoint):
        loaded.setdefault(number, dict(checkpoint))
        checkpoint.update(owner=number, step=step)
        return p["x"] + 1 / step

    spec = scheduled("pbt", 20, options={"population": 8, "interval": 5}, parallelism=parallelism, trials=100)
    cluster = Cluster(spec, script).run()
    forks = [record for record in cluster.records if record.parent]
    assert Counter(fork.notes["since"] for fork in forks) == {5: 2, 10: 2, 15: 2}
    for fork in forks:
        assert loaded[fork.number] == {"owner": fork.parent, "step": fork.notes["since"]}
        assert 0 < abs(fork.parameters["x"] - cluster.records[fork.parent - 1].parameters["x"]) <= 0.2
    assert Counter(record.phase for record in cluster.records) == {"Succeeded": 8, "Stopped": 6}
    assert cluster.steps == outline(spec).steps == 8 * 20


def test_pbt_members_train_on_when_no_trials_are_left_for_forks():
    records = sweep(scheduled("pbt", 20, trials=5), lambda p: p["x"])
    assert [record.phase for record in records] == ["Succeeded"] * 5


def test_pbt_beats_the_best_fixed_learning_rate_where_a_schedule_is_needed():
    losses = schedule_losses(seed=0)
    assert losses["pbt"] < 0.5 * losses["best fixed"]


def test_the_outline_is_bounded_by_the_budget():
    spec = scheduled("asha", trials=100).model_copy(update={"parameters": spec_of(real("x", step=0.1)).parameters})
    assert [(rung.step, rung.trials) for rung in outline(spec).brackets[0]] == [(1, 11), (3, 3), (9, 1), (27, 1)]
    assert (outline(spec).size, outline(spec).steps) == (11, 11 * 27)


def test_freeze_thaw_promotes_a_rungs_leaders_whatever_the_model_expects():
    history = [trial(n, "Paused", {1: 1 + n / 100}, 1) for n in range(1, 18)]
    history.append(trial(18, "Succeeded", {1: 2.0, 27: 0.0}, 27, parameters={"x": 0.9}))
    assert actions(ask(scheduled("freeze-thaw"), history, slots=2)) == [("resume", 1, 3), ("resume", 2, 3)]


def test_the_last_hope_of_a_full_training_is_not_stopped_for_one_that_crashed():
    history = [trial(1, "Failed", {1: 0.1}), trial(2, "Running", {1: 0.5})]
    spec = scheduled("asha", checkpoints=False)
    assert actions(ask(spec, history, slots=0)) == [("stop", 2, None)]
    assert actions(ask(spec, history, slots=0, new_trials=0)) == []


def slow_curve(_, p, step, __):
    return abs(p["x"] - 0.3) + 1 / step


@pytest.mark.parametrize("checkpoints", [True, False])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("parallelism", "steps"), [(1, 45), (4, 70), (16, 150)])
def test_freeze_thaw_keeps_the_end_of_a_tight_budget_for_a_full_training(checkpoints, parallelism, steps, seed):
    spec = scheduled("freeze-thaw", checkpoints=checkpoints, algorithm="bayesian", parallelism=parallelism, seed=seed)
    cluster = Cluster(spec.replace(budget=Budget(steps=steps)), slow_curve).run()
    assert cluster.steps == steps
    misses = sorted(abs(record.parameters["x"] - 0.3) for record in cluster.records)
    assert abs(best(cluster.records).parameters["x"] - 0.3) <= misses[len(misses) // 2]
