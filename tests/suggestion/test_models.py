import numpy as np
import pytest
from scipy.optimize import approx_fprime

from kubesweep_api.suggestion import Question
from kubesweep_suggestion.models import gaussian_process, surrogate_builder
from kubesweep_suggestion.models.gaussian_process import Data, Posterior, fit
from kubesweep_suggestion.search import Search
from tests.suggestion.builders import ask, real, spec_of, sweep


def curves(awaited=0):
    """Thirty configurations at an early level and ten of them at the last. Only the first feature matters."""
    features = np.random.default_rng(0).random((30, 3))
    configurations, levels = np.r_[:30, : 10 + awaited], np.r_[[0] * 30, [1] * (10 + awaited)]
    return Data(
        features=features,
        groups=np.array([0, 1, 1]),
        from_warm_start=np.arange(30) > 25,
        times=np.array([-1.0, 0.0]),
        configurations=configurations,
        levels=levels,
        targets=(np.sin(6 * features[configurations, 0]) - levels)[:40],
    )


def test_the_gradient_of_the_fit_is_the_numerical_one():
    objective = gaussian_process.NegativeLogPosterior(curves())
    point = np.random.default_rng(1).normal(0, 0.5, len(objective.medians))
    assert objective(point)[1] == pytest.approx(approx_fprime(point, lambda p: objective(p)[0], 1e-6), abs=1e-3)


def test_early_levels_inform_the_prediction_of_a_full_training():
    features = np.random.default_rng(2).uniform(0.1, 0.9, (50, 3))
    mean, _ = Posterior(curves(), fit(curves())).predict(features)
    assert mean == pytest.approx(np.sin(6 * features[:, 0]) - 1, abs=0.25)


def test_an_awaited_result_narrows_the_prediction_and_leaves_its_mean():
    settings = fit(curves())
    (mean, deviation), (later_mean, later_deviation) = (Posterior(curves(n), settings).predict_known() for n in (0, 1))
    assert later_mean == pytest.approx(mean)
    assert later_deviation[10] < 0.8 * deviation[10]


def test_of_two_curves_that_meet_the_steeper_is_expected_to_end_lower():
    rng = np.random.default_rng(0)
    losses = rng.normal(size=(22, 1)) + rng.normal(0, 0.3, (22, 1)) * np.arange(3)
    losses[20:, :2] = [[0, 0], [0.5, 0]]
    configurations, levels = np.r_[np.repeat(range(20), 3), 20, 20, 21, 21], np.r_[[0, 1, 2] * 20, 0, 1, 0, 1]
    data = Data(
        features=rng.random((22, 4)),
        groups=np.arange(4),
        from_warm_start=np.zeros(22, dtype=bool),
        times=np.array([-1, -0.5, 0]),
        configurations=configurations,
        levels=levels,
        targets=losses[configurations, levels],
    )
    means, _ = Posterior(data, fit(data)).predict_known()
    assert means[21] < means[20] - 0.2


def test_a_long_history_gives_a_small_model_that_is_seldom_refitted(monkeypatch):
    history = sweep(spec_of(real("x"), real("y"), trials=2000), lambda p: (p["x"] - 0.3) ** 2 + p["y"])
    sizes = []
    monkeypatch.setattr(surrogate_builder, "fit", lambda data: sizes.append(len(data.targets)) or fit(data))
    search = Search(spec := spec_of(real("x"), real("y"), algorithm="bayesian"))
    for count in range(1990, 2001):
        search.observe(history[:count] if count == 1990 else history[count - 1 : count])
        answer = search.decide(Question(slots=1, new_trials=1000, next_number=count + 1))
    assert len(sizes) <= 4
    assert max(sizes) < 140
    assert answer == ask(spec, history)
