import pytest

from kubesweep_operator.policy import transitions
from kubesweep_operator.policy.failures import failure_streak, too_many_failures
from kubesweep_operator.specs.manifest_warnings import manifest_warnings
from kubesweep_operator.specs.render import revision_of
from kubesweep_operator.state.trials import Save, Trials
from tests.manifests import experiment
from tests.operator.builders import NOW, begun, finished, pending


def trials_of(history, spec):
    """A letter for each trial: Failed, Succeeded or Running."""
    trials = Trials(spec)
    for number, letter in enumerate(history, 1):
        trial = begun(
            {"F": finished(number, [], "Failed"), "S": finished(number, [(1, 1)]), "R": pending(number)}[letter], spec
        )
        trials.put(trial if letter == "R" else transitions.with_attempt(trial, finished_at=NOW), Save.ALREADY)
    return trials


HISTORIES = {
    "four failures prove nothing": ("FFFF", None, False),
    "the first five fail": ("FFFFFRR", None, True),
    "quick crashes while the first trial trains": ("RFFFFFFFF", None, False),
    "a result after the first five": ("FFFFFS", None, False),
    "a long run of failures": ("S" + "F" * 20, None, True),
    "a result after a long run of failures": ("S" + "F" * 20 + "S", None, False),
    "many failures among results": ("SFFF" * 30, None, False),
    "as many as tolerated": ("F" * 8, 8, False),
    "one more": ("SF", 0, True),
}


@pytest.mark.parametrize(("history", "tolerated", "ends"), HISTORIES.values(), ids=HISTORIES)
def test_failures_that_end_a_sweep(history, tolerated, ends):
    spec = experiment(budget={"failures": tolerated}).spec

    trials = trials_of(history, spec)

    assert bool(too_many_failures(trials) or failure_streak(trials, revision_of(spec))) is ends


def test_earlier_failures_do_not_count_once_the_template_is_edited():
    assert failure_streak(trials_of("FFFFF", experiment().spec), revision_of(experiment("true").spec)) is None


@pytest.mark.parametrize(("metric", "warns"), [("test_loss", True), ("Test/Acc", True), ("latest_loss", False)])
def test_an_objective_named_like_a_test_metric_draws_a_warning(metric, warns):
    assert any(manifest_warnings(experiment(objective={"metric": metric, "direction": "minimize"}))) is warns


@pytest.mark.parametrize(
    ("script", "warns"),
    [("${param.x}", True), ("${trialParameters.x}", True), ("x=${params.x}; ${x}", False), ("${HOME}", False)],
)
def test_a_misspelt_placeholder_draws_a_warning(script, warns):
    assert any("write ${params.x}" in warning for warning in manifest_warnings(experiment(script))) is warns
