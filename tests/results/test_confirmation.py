import numpy as np
import pytest
from scipy import stats

from kubesweep.results.confirmation import confirmation_of
from tests.results.support import network, with_reruns

FIRST, SECOND, THIRD = [0.30, 0.34, 0.29, 0.36, 0.31], [0.28, 0.35, 0.27, 0.33, 0.31], [0.5, 0.6, 0.5, 0.6, 0.5]


def test_the_statistics_are_those_of_scipy():
    found = confirmation_of(with_reruns([FIRST, SECOND, THIRD]))
    paired = stats.ttest_rel(FIRST, SECOND)
    assert [each.trial for each in found.contenders] == ["sim-2", "sim-1", "sim-3"]
    assert found.contenders[0].estimate.interval == pytest.approx(stats.ttest_1samp(SECOND, 0).confidence_interval())
    assert found.test.p_value == pytest.approx(paired.pvalue)
    assert found.test.lead.interval == pytest.approx(paired.confidence_interval())
    assert [each.wins for each in found.contenders] == [4, 2, 0]
    assert found.stable
    assert f"about {found.test.seeds_needed} seeds" in found.warning


def test_the_estimated_number_of_seeds_gives_80_percent_power():
    leads = np.subtract(FIRST, SECOND)
    needed = confirmation_of(with_reruns([FIRST, SECOND])).test.seeds_needed
    repeats = np.random.default_rng(0).normal(leads.mean(), leads.std(ddof=1), (needed, 4000))
    assert np.mean(stats.ttest_1samp(repeats, 0).pvalue < 0.05) == pytest.approx(0.82, abs=0.03)


def test_pairing_sees_a_small_lead_through_large_differences_between_seeds():
    found = confirmation_of(with_reruns([[0.1, 0.5, 0.9], [0.111, 0.51, 0.909]], "maximize"))
    assert (found.contenders[0].trial, found.test.settled, found.warning) == ("sim-2", True, None)


def test_a_win_that_rests_on_one_seed_is_not_stable():
    found = confirmation_of(with_reruns([[0.1, 0.52, 0.52], [0.5, 0.5, 0.5]]))
    assert "sim-1 is best on 1 of 3 seeds, and the choice changes if one seed is left out." in found.sentences()


@pytest.mark.parametrize(("other", "p_value", "needed"), [([1, 1], 1, None), ([2, 2], 0, 2)])
def test_a_script_without_noise_is_a_tie_or_certain(other, p_value, needed):
    test = confirmation_of(with_reruns([[1, 1], other])).test
    assert (test.p_value, test.seeds_needed) == (p_value, needed)


def test_a_single_leader_has_an_interval_and_no_test():
    assert confirmation_of(with_reruns([[1, 3]])).sentences() == [
        "sim-1: mean 2 (95% interval -10.7 to 14.7) over 2 fresh seeds."
    ]


def test_there_are_no_statistics_before_two_shared_seeds():
    assert confirmation_of(network()) is None
    assert confirmation_of(with_reruns([[1, 2], [1]])) is None
