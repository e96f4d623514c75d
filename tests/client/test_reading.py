"""What whole local sweeps read, and what they show of it."""

import json
from pathlib import Path

import pytest

from kubesweep import load
from tests.client.support import kubesweep, sweep_over, write

RUNGS = {
    "scheduler": {"name": "asha", "maxSteps": 9},
    "checkpoints": {"claimName": "sweeps"},
}


def run(values, script, **spec):
    result = kubesweep("run", write(sweep_over(values, script, **spec)))
    return result, load("sweeps/toy")


def resuming(report):
    """Saves each epoch `$i`, and exits at the rung."""
    return (
        "cd ${trial.checkpointDir}; i=$(cat epoch 2>/dev/null || echo 0); "
        f"while [ $i -lt ${{trial.pauseAt}} ]; do i=$((i + 1)); {report}; echo $i > epoch; done"
    )


def best_trial(sweep):
    return next(trial for trial in sweep.trials if trial.name == sweep.best.trial)


def test_run_status_and_the_report_quote_the_line_of_the_best_score():
    objective = {"metric": "loss", "direction": "minimize", "holdout": "test"}
    result, _ = run([2, 1], 'echo "<b>epoch 1 loss: 0.$1, aux loss: 0.02, test: 0.777"', objective=objective)
    kubesweep("report", "sweeps/toy", "--to", "report.html")

    quote = "<b>epoch 1 loss: 0.1, aux loss: 0.02, test: ***"
    assert quote in result.stdout
    assert quote in kubesweep("status", "sweeps/toy").stdout
    assert quote.replace("<", "&lt;").replace(">", "&gt;") in Path("report.html").read_text()


def test_an_ambiguous_name_ends_the_sweep_after_one_trial_and_can_be_corrected():
    script = 'echo "[train] loss: 0.0$1"; echo "[valid] loss: 0.$1"'
    result, sweep = run(range(1, 9), script)

    assert (result.exit_code, len(sweep.trials), sweep.best) == (1, 1, None)
    assert "'train loss', 'valid loss'" in sweep.experiment.status.message

    result, sweep = run(range(1, 9), script, objective={"metric": "valid loss", "direction": "minimize"})
    assert result.exit_code == 0
    assert sweep.best.objective in (0.1, 0.2)


def test_a_closer_label_later_in_the_run_clears_the_warning():
    stored = "until grep -qs 'Ambiguous[N]ame' sweeps/toy/sweep.db*; do sleep 0.05; done"
    _, sweep = run([1], f'echo "train loss: 1, val loss: 2"; {stored}; echo "loss: 3"', trial={"timeout": "60s"})

    assert (sweep.best.objective, sweep.experiment.status.warnings) == (3, ())


def test_when_nothing_fits_the_labels_are_listed():
    log = "Val Loss 0.7 | top-5 acc: 0.9"
    _, sweep = run([1], f"echo '{log}'")

    labels = "'Val Loss', 'Val top-5 acc'"
    assert labels in sweep.trials[0].status.message
    assert labels in kubesweep("read-log", "sweep.yaml", write(log, "train.log")).stderr


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_trial_that_prints_only_another_label_has_no_score(parallelism):
    script = 'echo "aux loss: 0.01"; [ $1 = 2 ] || echo "loss: 0.5"'
    _, sweep = run([1, 2], script, parallelism=parallelism)

    by_x = {trial.spec.parameters["x"]: trial.status for trial in sweep.trials}
    assert (by_x[1].objective, by_x[2].objective, by_x[2].reason) == (0.5, None, "NoObjective")
    assert "'aux loss'" in by_x[2].message


@pytest.mark.parametrize("parallelism", [1, 2])
def test_trials_that_print_two_labels_of_equal_fit_end_the_sweep(parallelism):
    result, sweep = run(["a", "b"], 'echo "$1-head loss: 0.5"', parallelism=parallelism)

    assert result.exit_code == 1
    assert "'a-head loss'" in sweep.experiment.status.message
    assert "'b-head loss'" in sweep.experiment.status.message


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_label_may_name_the_trial_and_its_parameters(parallelism):
    _, sweep = run(["svm", "Forest"], 'echo "${trial.name} $1 loss: 0.${#1}"', parallelism=parallelism)

    assert sorted(trial.status.objective for trial in sweep.trials) == [0.3, 0.6]


def test_folds_are_scored_by_their_mean():
    script = 'i=0; for score in $1; do i=$((i + 1)); echo "fold $i accuracy: $score"; done'
    _, sweep = run(["0.9 0.9 0.6", "0.6 0.6 0.8"], script, objective={"metric": "accuracy", "direction": "maximize"})

    assert (sweep.best.parameters, sweep.best.objective) == ({"x": "0.9 0.9 0.6"}, 0.8)


def test_boosting_rounds_reach_the_rungs():
    script = 'for i in 1 2 3 4 5 6 7 8 9; do printf "[%s0]\\tvalid_0\'s l2: %s\\n" $i $(($1 + 90 / i)); done'
    objective = {"metric": "l2", "direction": "minimize"}
    _, sweep = run([1], script, objective=objective, scheduler={"name": "median", "minSteps": 10, "maxSteps": 90})

    assert [step for step, _ in sweep.trials[0].status.curve] == list(range(10, 91, 10))


@pytest.mark.parametrize("best_epoch", [1, 2, 5])
def test_the_holdout_and_the_line_are_those_of_the_best_step_across_resumes(best_epoch):
    report = f'd=$((i - {best_epoch})); echo "epoch=$i loss=$(($1 + d * d)) test=0.$i"'
    objective = {"metric": "loss", "direction": "minimize", "aggregate": "best", "holdout": "test"}
    _, sweep = run(range(100, 1000, 100), resuming(report), objective=objective, metrics={"step": "epoch"}, **RUNGS)

    assert len(best_trial(sweep).status.attempts) > 1
    assert (sweep.best.objective, sweep.best.step, sweep.best.holdout) == (100, 9, best_epoch / 10)
    assert best_trial(sweep).score_line == f"epoch={best_epoch} loss=100 test=***"


def test_a_wildcard_in_the_metrics_file():
    script = 'folder=${trial.dir}/run-$(date +%s); mkdir $folder; echo "loss=$1" > $folder/m.txt'
    _, sweep = run([2, 1], script, metrics={"file": "${trial.dir}/*/m.txt"})

    assert sorted(trial.status.objective for trial in sweep.trials) == [1, 2]


APPENDING = {
    "m.txt": 'echo "loss=$(($1 - i))" >> m.txt',
    "m.csv": '[ -e m.csv ] || echo loss,lr > m.csv; echo "$(($1 - i)),1" >> m.csv',
}


@pytest.mark.parametrize("name", APPENDING)
def test_rows_appended_after_a_resume_count_once(name):
    metrics = {"file": f"${{trial.checkpointDir}}/{name}"}
    _, sweep = run(range(100, 1000, 100), resuming(APPENDING[name]), metrics=metrics, **RUNGS)

    winner = best_trial(sweep).status
    assert len(winner.attempts) > 1
    assert (winner.curve, winner.usage.steps) == (tuple((i, 100 - i) for i in range(1, 10)), 9)
    assert not any(trial.status.warnings for trial in sweep.trials)


def test_a_file_that_trials_share_draws_a_warning_and_gives_no_stale_score(tmp_path):
    manifest = sweep_over([1, 2], f"[ $1 = 2 ] || echo loss=$1 > {tmp_path}/m.txt; sleep 0.1")
    manifest["spec"] |= {"metrics": {"file": f"{tmp_path}/m.txt"}, "warmStart": {"points": [{"x": 1}, {"x": 2}]}}
    pod = manifest["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "out", "persistentVolumeClaim": {"claimName": "out"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "out", "mountPath": str(tmp_path)}]
    kubesweep("run", write(manifest))

    sweep = load("sweeps/toy")
    assert [trial.status.objective for trial in sweep.trials] == [1, None]
    assert any(warning.startswith("metrics.file") for warning in sweep.experiment.status.warnings)


def test_indented_json_with_two_splits_is_ambiguous():
    content = json.dumps({"valid": {"loss": 0.5}, "test": {"loss": 0.7}}, indent=2)
    _, sweep = run([1], f"echo '{content}' > ${{trial.dir}}/m.json", metrics={"file": "${trial.dir}/m.json"})

    assert sweep.best is None
    assert "'valid loss', 'test loss'" in sweep.experiment.status.warnings[0]
