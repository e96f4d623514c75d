import math
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest

from benchmarks.search.cluster import Cluster, Crash
from benchmarks.search.demonstrations import layers_found
from kubesweep_api.names import TrialReason
from kubesweep_api.suggestion import Question
from kubesweep_suggestion.search import Search
from tests.suggestion.builders import ask, best, choice, first, real, spec_of, sweep, trial, when, whole

LEARNERS = ["bayesian", "tpe", "cmaes"]


def bowl(p):
    return (p["x"] - 0.3) ** 2 + (p["y"] - 0.6) ** 2


@pytest.mark.parametrize(("algorithm", "trials"), [("bayesian", 40), ("tpe", 120), ("cmaes", 250)])
def test_a_learner_solves_a_mixed_conditional_problem(algorithm, trials):
    def loss(p):
        return math.log10(p["lr"] / 1e-3) ** 2 / 4 + (p["layers"] - 6) ** 2 / 10 + (p.get("momentum", 0) - 0.8) ** 2

    parameters = (real("lr", 1e-6, 1, scale="log"), whole("layers", 1, 10), choice("optimizer", "adam", "sgd", "lion"))
    spec = spec_of(*parameters, real("momentum", when=when("optimizer", "sgd")), algorithm=algorithm, trials=trials)
    assert loss(best(sweep(spec, loss)).parameters) < 0.02


@pytest.mark.parametrize(("algorithm", "margin"), [("bayesian", 1 / 9), ("tpe", 0)])
def test_the_initial_design_is_a_latin_hypercube(algorithm, margin):
    points = first(8, spec_of(real("x"), real("y"), algorithm=algorithm, settings={"initialPoints": 8}))
    for name in "xy":
        assert sorted(int((point[name] - margin) / (1 - 2 * margin) * 8) for point in points) == list(range(8))


def test_sobol_puts_one_point_in_every_cell():
    points = first(512, spec_of(real("x"), real("y"), algorithm="sobol"))
    assert len({(int(point["x"] * 16), int(point["y"] * 32)) for point in points}) == 512


@pytest.mark.parametrize("algorithm", ["bayesian", "tpe"])
@pytest.mark.parametrize("seed", range(3))
def test_four_at_once_are_the_four_asked_for_in_turn_and_lie_apart(algorithm, seed):
    spec = spec_of(real("x"), real("y"), algorithm=algorithm, seed=seed, trials=12)
    history = sweep(spec, bowl)
    together = [start.parameters for start in ask(spec, history, slots=4).decisions]
    for number in range(13, 17):
        history.append(trial(number, "Running", parameters=ask(spec, history).decisions[0].parameters))
    assert [record.parameters for record in history[12:]] == together
    assert min(math.dist(a.values(), b.values()) for a, b in combinations(together, 2)) > 0.07


@pytest.mark.parametrize("algorithm", ["bayesian", "tpe"])
def test_failures_become_rare_even_where_the_optimum_borders_them(algorithm):
    def script(_, p, *__):
        if p["batch"] == 256:
            raise Crash(TrialReason.OUT_OF_MEMORY)
        return bowl(p) - math.log2(p["batch"]) / 4

    batch = {"name": "batch", "type": "ordinal", "values": [32, 64, 128, 256]}
    records = Cluster(spec_of(real("x"), real("y"), batch, algorithm=algorithm, trials=50), script).run().records
    assert sum(record.phase == "Failed" for record in records[10:]) <= 8
    assert best(records).parameters["batch"] == 128


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_continuous_limit_is_approached_with_few_failures(algorithm):
    def script(_, p, *__):
        if p["x"] > 0.7:
            raise Crash(TrialReason.OUT_OF_MEMORY)
        return (p["y"] - 0.5) ** 2 - p["x"]

    records = Cluster(spec_of(real("x"), real("y"), algorithm=algorithm, trials=60), script).run().records
    assert sum(record.phase == "Failed" for record in records) <= 0.4 * 60
    assert best(records).parameters["x"] > 0.63


def test_bayesian_looks_elsewhere_rather_than_drawing_the_noise_at_its_optimum_again():
    rng, spec = np.random.default_rng(0), spec_of(real("x"), real("y"), algorithm="bayesian", trials=80)
    records = sweep(spec, lambda p: bowl(p) ** 0.5 + rng.normal(0, 0.005))
    assert 10 < sum(bowl(record.parameters) < 0.03**2 for record in records) < 35


def test_bayesian_is_not_trapped_by_rounding():
    assert [layers_found(seed) for seed in range(2)] == [6, 6]


def test_cmaes_follows_a_narrow_diagonal_valley():
    def valley(p):
        return 1000 * (p["x"] - p["y"]) ** 2 + (p["x"] + p["y"] - 1.6) ** 2

    spec = spec_of(real("x"), real("y"), algorithm="cmaes", trials=400, parallelism=3)
    assert valley(best(sweep(spec, valley)).parameters) < 1e-4


@pytest.mark.parametrize(("restarts", "leaves"), [("none", False), ("ipop", True), ("bipop", True)])
def test_cmaes_starts_again_once_it_has_converged(restarts, leaves):
    spec = spec_of(real("x"), real("y"), algorithm="cmaes", settings={"restarts": restarts}, trials=480)
    records = sweep(spec, bowl)
    converged = next(record.number for record in records if bowl(record.parameters) < 1e-7)
    assert any(bowl(record.parameters) > 0.01 for record in records[converged:]) == leaves


@pytest.mark.parametrize("algorithm", [*LEARNERS, "grid"])
def test_given_points_come_first_and_are_filled_in(algorithm):
    parameters = (real("x", step=0.001), choice("kind", "a", "b"), whole("n", 1, 9, when=when("kind", "b")))
    spec = spec_of(*parameters, algorithm=algorithm, points=[{"x": 0.123, "kind": "a"}, {"n": 7}], trials=4)
    points = [record.parameters for record in sweep(spec, lambda p: p["x"])]
    assert points[0] == {"x": 0.123, "kind": "a"}
    assert (points[1]["kind"], points[1]["n"]) == ("b", 7)
    assert points[:2] == first(2, spec)


def priors(shift=0.0):
    """Thirty results, of which eight have an x above 1."""
    rows = np.random.default_rng(0).random((30, 2)) + [[1, 0]] * (np.arange(30) < 8)[:, None]
    return [{"parameters": (p := {"x": x, "y": y}), "objective": bowl(p) + shift} for x, y in rows.tolist()]


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_earlier_results_steer_the_first_trials_and_those_outside_are_reported(algorithm):
    def first_loss(seed, **more):
        return bowl(first(1, spec_of(real("x"), real("y"), algorithm=algorithm, seed=seed, **more))[0])

    assert sum(first_loss(seed, priors=priors()) for seed in range(20)) < 0.6 * sum(map(first_loss, range(20)))
    warnings = ask(spec_of(real("x"), real("y"), algorithm=algorithm, priors=priors())).warnings
    assert warnings["WarmStartOutsideSpace"].startswith("8 of 30")


def test_bayesian_recovers_from_earlier_results_that_no_longer_hold():
    def moved(p):
        return (p["x"] - 0.8) ** 2 + (p["y"] - 0.2) ** 2

    spec = spec_of(real("x"), real("y"), algorithm="bayesian", priors=priors(shift=-1), trials=25)
    assert moved(best(sweep(spec, moved)).parameters) < 0.005


def test_a_review_adds_its_warnings():
    search = Search(spec := spec_of(real("x"), real("y"), trials=60))
    search.observe(sweep(spec, lambda p: p["x"]))
    assert search.decide(Question(slots=0, new_trials=0, next_number=61)).warnings == {}
    assert search.decide(Question(slots=0, new_trials=0, next_number=61, review=True)).warnings


def test_the_first_trials_need_no_scipy():
    code = """if True:
        import sys
        from tests.suggestion.builders import first, spec_of
        first(20, spec_of(algorithm="bayesian", scheduler={"name": "freeze-thaw", "maxSteps": 9}, checkpoints=True))
        sys.exit("scipy" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_script_that_reports_only_at_its_end_is_compared_with_those_that_trained_as_long():
    short = [trial(n, "Stopped", {1: 1 + abs(n / 20 - 0.8)}, parameters={"x": n / 20}) for n in range(1, 21)]
    long = [trial(n, "Succeeded", {27: 0.5}, parameters={"x": n / 1000}) for n in range(21, 25)]
    spec = spec_of(algorithm="tpe", scheduler={"name": "hyperband", "maxSteps": 27})
    assert ask(spec, short + long).decisions[0].parameters["x"] == pytest.approx(0.8, abs=0.2)
