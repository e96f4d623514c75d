"""What must hold for every algorithm with every scheduler."""

import math
import random

import pytest

from benchmarks.search.cluster import Cluster, Crash
from kubesweep_api.names import TrialReason
from kubesweep_api.search import Budget
from kubesweep_api.suggestion import Answer, Question, Resume, Start, Stop
from kubesweep_suggestion.algorithms import ALGORITHMS
from kubesweep_suggestion.schedulers import SCHEDULERS
from kubesweep_suggestion.search import Search
from tests.suggestion.builders import ask, choice, real, spec_of, sweep, trial, when, whole

MODES = [(name, True) for name in SCHEDULERS] + [(name, False) for name in ("asha", "hyperband", "freeze-thaw")]
SAMPLERS = [name for name in ALGORITHMS if name != "grid"]
SPACE = (
    real("momentum", 0, 0.9, step=0.1, when=when("optimizer", "sgd")),
    choice("optimizer", "adam", "sgd"),
    whole("width", 8, 64, scale="log"),
    choice("heads", 1, 2, 4),
    real("dropout", 0, 0.5, step=0.25, shape=2),
    whole("constant", 3, 3),
)


def script(number, p, step, _):
    if number % 7 == 3 and step == 2:
        raise Crash(TrialReason.CRASHED)
    if number % 9 == 5:
        return math.nan
    return math.log(p["width"] / 24) ** 2 + p.get("momentum", 0.3) + p["dropout[1]"] + (1 + number % 3) / step


class Unreliable(Cluster):
    """Checks each answer against that of a new process, and often dies before it has carried all of it out."""

    def ask(self, question):
        answer = super().ask(question)
        self.check(question, answer)
        dice = random.Random(self.steps + question.next_number)
        if dice.random() < 0.3:
            restarted = Search(self.spec)
            restarted.observe(dice.sample(self.records, len(self.records)))
            assert restarted.decide(question) == answer
        # The starts keep their numbers; of the other decisions, any may be lost, so long as one is left.
        kept = [d for d in answer.decisions if isinstance(d, Start) or dice.random() < 0.7]
        return Answer(decisions=kept or answer.decisions[-1:])

    def check(self, question, answer):
        phases = {record.number: record.phase for record in self.records}
        starts, resumes, stops = ([d for d in answer.decisions if isinstance(d, k)] for k in (Start, Resume, Stop))
        assert len(starts) <= question.new_trials
        assert len(starts) + len(resumes) <= question.slots
        assert len({decision.trial for decision in resumes + stops}) == len(resumes + stops)
        assert all(phases[resume.trial] == "Paused" for resume in resumes)
        assert not any(phases[stop.trial].ended for stop in stops)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("scheduler", "checkpoints"), MODES)
def test_a_sweep_with_failures_and_restarts_tries_valid_points_and_ends_fully_trained(
    algorithm, scheduler, checkpoints
):
    spec = spec_of(
        *SPACE,
        constraints=["width % heads == 0"],
        algorithm=algorithm,
        scheduler={"name": scheduler, "maxSteps": 9},
        checkpoints=checkpoints,
        parallelism=3,
        trials=20,
    )
    cluster = Unreliable(spec, script).run()

    points = [record.parameters for record in cluster.records]
    assert len(points) == len({str(point) for point in points}) == 20
    for point in points:
        assert point["width"] in range(8, 65)
        assert point["width"] % point["heads"] == 0
        assert ("momentum" in point) == (point["optimizer"] == "sgd")
        assert {point["dropout[0]"], point["dropout[1]"]} <= {0, 0.25, 0.5}
        assert point["constant"] == 3
    assert any(record.phase == "Succeeded" for record in cluster.records)


@pytest.mark.parametrize("checkpoints", [True, False])
@pytest.mark.parametrize("steps", [3, 10, 25, 60])
def test_holding_steps_back_survives_failures_and_restarts_and_never_ends_a_sweep_early(checkpoints, steps):
    scheduler = {"name": "freeze-thaw", "maxSteps": 9}
    spec = spec_of(*SPACE, algorithm="bayesian", scheduler=scheduler, checkpoints=checkpoints, parallelism=3)
    assert Unreliable(spec.replace(budget=Budget(steps=steps)), script).run().steps == steps


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("scheduler", ["none", "median", "hyperband", "asha", "freeze-thaw"])
def test_a_small_space_is_tried_once_and_its_best_is_trained(algorithm, scheduler):
    spec = spec_of(
        choice("a", True, 1),
        choice("b", "x", "y", "z"),
        algorithm=algorithm,
        scheduler={"name": scheduler, "maxSteps": 27},
        checkpoints=True,
        trials=20,
        parallelism=4,
    )
    records = sweep(spec, lambda p: (p["a"] is True) + "zyx".index(p["b"]))
    assert len(records) == len({str(record.parameters) for record in records}) == 6
    assert "{'a': 1, 'b': 'z'}" in [str(record.parameters) for record in records if record.phase == "Succeeded"]
    assert ask(spec, records) == Answer(exhausted=True)


@pytest.mark.parametrize("algorithm", SAMPLERS)
@pytest.mark.parametrize("score", [0.0, 1e308, -1e308, 5e-324, None])
def test_extreme_and_equal_scores_still_give_a_point(algorithm, score):
    history = [trial(n, "Succeeded", {1: score}) for n in range(1, 13)] + [trial(20, "Succeeded", {1: 0.0})]
    (start,) = ask(spec_of(algorithm=algorithm), history).decisions
    assert 0 <= start.parameters["x"] <= 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_narrowed_range_is_kept_to_whatever_the_history_holds(algorithm):
    history = [trial(n, "Succeeded", {1: n}, parameters={"x": n / 20}) for n in range(1, 20)]
    starts = ask(spec_of(real("x", 0.6, 1, step=0.001), algorithm=algorithm), history, slots=4).decisions
    assert [0.6 <= start.parameters["x"] <= 1 for start in starts] == [True] * 4


@pytest.mark.parametrize("algorithm", SAMPLERS)
def test_the_seed_and_not_the_direction_decides_the_points(algorithm):
    def points(seed, direction, sign):
        spec = spec_of(algorithm=algorithm, seed=seed, direction=direction, trials=14)
        return [record.parameters for record in sweep(spec, lambda p: sign * round(64 * p["x"]))]

    assert points(1, "minimize", 1) == points(1, "maximize", -1) != points(2, "minimize", 1)


def test_a_number_given_to_another_configuration_replaces_the_first():
    search = Search(spec := spec_of(whole("x", 1, 2), algorithm="grid"))
    search.observe([trial(1, "Running", parameters={"x": 1})])
    search.observe(history := [trial(1, "Running", parameters={"x": 2})])
    question = {"slots": 1, "new_trials": 9, "next_number": 2}
    assert search.decide(Question(**question)) == ask(spec, history)
