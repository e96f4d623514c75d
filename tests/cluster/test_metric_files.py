"""`metrics.file`, which the sidecar reads from outside the trainer's container."""

import pytest

from tests.manifests import choices, manifest


def test_a_wildcard_in_the_path(ns):
    script = "folder=${trial.dir}/run-$(date +%s); mkdir $folder; echo loss=${params.x} > $folder/m.txt"
    trials = ns.complete(manifest(script, metrics={"file": "${trial.dir}/*/m.txt"}))

    assert [(trial.status.objective, trial.score_line) for trial in trials] == [(1, "loss=1")]


@pytest.mark.testbed
@pytest.mark.parametrize("reuse", [False, True])
def test_rows_appended_in_the_checkpoint_folder_count_once(ns, claim, reuse):
    script = (
        "x=${params.x}; cd ${trial.checkpointDir}; i=$(cat epoch || echo 0); while [ $i -lt ${trial.pauseAt} ]; "
        "do i=$(expr $i + 1); echo loss=$(expr $x - $i) >> m.txt; echo $i > epoch; done"
    )
    spec = {
        "parameters": [choices("x", 100, 200, 300)],
        "scheduler": {"name": "asha", "minSteps": 1, "maxSteps": 3},
        "checkpoints": {"claimName": "sweeps"},
        "metrics": {"file": "${trial.checkpointDir}/m.txt"},
        "trial": {"reusePods": reuse},
    }
    trials = ns.complete(manifest(script, **spec), timeout=180)

    winner = next(trial.status for trial in trials if trial.name == ns.status().best.trial)
    assert len(winner.attempts) == 2
    assert (winner.curve, winner.usage.steps, winner.warnings) == (((1, 99), (2, 98), (3, 97)), 3, {})
