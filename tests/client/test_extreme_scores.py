"""Scores at the ends of the float range, and faults in the warnings, neither end nor change a sweep."""

import json

import pytest

from kubesweep_suggestion.review import checks
from tests.client.support import kubesweep, sweep_over, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SCORES = {
    "both ends": "case $KUBESWEEP_TRIAL in *[26]) s=1.7e308;; *[37]) s=-1.7e308;; *) s=$1;; esac",
    "only huge": "case $KUBESWEEP_SEED in *[0-3]) s=1.7e308;; *[4-6]) s=1.6e308;; *) s=-1.7e308;; esac",
    "only tiny": "case $KUBESWEEP_SEED in *[0-3]) s=5e-324;; *[4-6]) s=0;; *) s=-1e-310;; esac",
}
SEARCHES = {
    "bayesian with confirm": {"algorithm": {"name": "bayesian"}, "confirm": {"top": 2, "seeds": 3}},
    "tpe with median": {"algorithm": {"name": "tpe"}, "scheduler": {"name": "median", "maxSteps": 3}},
    "cmaes with freeze-thaw": {"algorithm": {"name": "cmaes"}, "scheduler": {"name": "freeze-thaw", "maxSteps": 3}},
}
SPACE = {"parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}], "budget": {"trials": 22}}


def run(script, folder, **spec):
    result = kubesweep("run", write(sweep_over([], script, **SPACE | spec)), "--dir", folder)
    assert result.exit_code == 0, result.output
    experiment, *trials = json.loads(kubesweep("export", folder, "--format", "json").stdout)["items"]
    return experiment["status"], [(trial["spec"], trial["status"].get("objective")) for trial in trials]


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_extreme_scores_break_no_command(scores, search):
    status, _ = run(f"{scores}; echo loss=$s; echo loss=$s; echo loss=$s", "run", **search)

    assert status["phase"] == "Succeeded"
    assert "could not be checked" not in str(status.get("warnings"))
    for name, *options in (
        ["status"],
        ["winner"],
        ["follow-up"],
        ["export", "--format", "csv"],
        ["export", "--format", "tensorboard", "--to", "events"],
        ["report", "--to", "report.html"],
    ):
        assert kubesweep(name, "run", *options).exit_code == 0


def test_a_fault_in_the_review_is_a_warning_and_changes_no_trial(monkeypatch):
    _, healthy = run("echo loss=$1", "healthy", algorithm={"name": "tpe"})
    monkeypatch.setattr(checks, "check_results", lambda *_: [][0])
    status, trials = run("echo loss=$1", "faulty", algorithm={"name": "tpe"})

    assert (status["phase"], trials) == ("Succeeded", healthy)
    assert "could not be checked for warnings: IndexError" in status["warnings"][0]
