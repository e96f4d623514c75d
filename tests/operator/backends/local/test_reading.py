"""Whole sweeps whose winner depends on how the output is read."""

import pytest

from tests.manifests import choices, experiment
from tests.operator.backends.local.test_pausing import assert_right_winner, sweep, training, warnings_of
from tests.operator.backends.local.test_sweeps import run


def with_shared_file(script, path, **spec):
    return experiment(
        script,
        metrics={"file": str(path)},
        container={"volumeMounts": [{"name": "out", "mountPath": str(path.parent)}]},
        pod={"volumes": [{"name": "out", "persistentVolumeClaim": {"claimName": "out"}}]},
        **spec,
    )


def scores_of(done):
    return {trial.spec.parameters["x"]: trial.status.objective for trial in done.trials}


@pytest.mark.parametrize("line", ["Kept the weights of epoch $((e - 1)), loss=7", "best_epoch=1 loss=7"])
async def test_a_closing_line_does_not_cut_the_curve(tmp_path, line):
    script = training(until="${trial.pauseAt}", end=f'echo "{line}"')

    assert_right_winner(await run(sweep(script, 1, 2, 3), tmp_path))


async def test_a_file_that_trials_write_at_once_draws_a_warning(tmp_path):
    path = tmp_path / "scores.csv"
    script = f"printf 'loss\\n${{params.x}}\\n' > {path}"
    shared = with_shared_file(script, path, parameters=[choices("x", 1, 2, 3, 4)], parallelism=4)

    assert "metrics.file" in warnings_of(await run(shared, tmp_path / "run"))


@pytest.mark.parametrize("redirect", [">", ">>"])
async def test_a_trial_that_writes_nothing_does_not_get_the_score_before_it(tmp_path, redirect):
    path = tmp_path / "scores.txt"
    script = f"[ ${{params.x}} = 2 ] || echo loss: ${{params.x}} {redirect} {path}"
    shared = with_shared_file(script, path, parameters=[choices("x", 1, 2, 3)], parallelism=1)

    assert scores_of(await run(shared, tmp_path / "run")) == {1: 1, 2: None, 3: 3}


@pytest.mark.parametrize("line", ["Fold-%s loss: %s", '{"fold": %s, "loss": %s}', "== fold=%s ==\\nloss %s"])
async def test_the_mean_over_folds_picks_the_winner(tmp_path, line):
    script = f"k=0; for v in ${{params.x}}; do k=$((k + 1)); printf '{line}\\n' $k $v; done"
    done = await run(experiment(script, parameters=[choices("x", "1 1 4", "5 4 3")]), tmp_path)

    assert scores_of(done) == {"1 1 4": 2, "5 4 3": 4}


@pytest.mark.parametrize("objective", ["loss", "dev loss"])
async def test_an_indented_file_with_two_splits_needs_the_split_in_the_name(tmp_path, objective):
    text = '{\\n\\t"dev": {\\n\\t\\t"loss": ${params.x}\\n\\t},\\n\\t"test": {\\n\\t\\t"loss": 9\\n\\t}\\n}'
    settings = {"metrics": {"file": "${trial.dir}/m.json"}, "objective": {"metric": objective, "direction": "minimize"}}
    script = f"printf '{text}' > ${{trial.dir}}/m.json"
    done = await run(experiment(script, parameters=[choices("x", 1)], **settings), tmp_path)

    assert scores_of(done) == {1: 1 if objective == "dev loss" else None}
    assert ("'dev loss'" in done.status.message) == (objective == "loss")


@pytest.mark.parametrize("scheduler", ["asha", "median"])
async def test_boosting_rounds_reach_the_rungs(tmp_path, scheduler):
    report = "printf \"[%s]\\ttraining's l1: 0\\tvalid_1's l1: ${params.x}\\n\" $r"
    boosted = experiment(
        f"for r in $(seq 25 25 225); do {report}; sleep 0.1; done",
        parameters=[choices("x", *range(1, 8))],
        warmStart={"points": [{"x": x} for x in range(1, 8)]},
        objective={"metric": "valid_1's l1", "direction": "minimize"},
        scheduler={"name": scheduler, "minSteps": 25, "maxSteps": 225},
    )
    done = await run(boosted, tmp_path)

    assert (done.status.best.parameters, done.status.best.step) == ({"x": 1}, 225)
    assert any(trial.status.reason == "Outperformed" for trial in done.trials)
