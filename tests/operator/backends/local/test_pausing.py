"""Whole sweeps that pause real processes on this machine."""

from pathlib import Path

import pytest

from tests.manifests import choices, experiment
from tests.operator.backends.local.test_sweeps import run

STEP = "sleep 0.2; e=$((e + 1))"
REPORT = "echo epoch=$e loss=$((x * 100 + 900 / e))"
SAVE = "echo $e > $d/new; mv $d/new $d/epoch"
LOAD = "x=${params.x}; d=${trial.checkpointDir}; echo $d >> $d.paths; e=$(cat $d/epoch 2>/dev/null || echo 0)"


def training(body=f"{REPORT}; {SAVE}", *, load=LOAD, until="${trial.steps}", end="true"):
    return f"{load}; while [ $e -lt {until} ]; do {STEP}; {body}; done; {end}"


def sweep(script, *values, scheduler="asha", resume=(), **spec):
    """The values are tried in this order. The lowest is best."""
    return experiment(
        script,
        parameters=[choices("x", *values)],
        warmStart={"points": [{"x": x} for x in values]},
        scheduler={"name": scheduler, "maxSteps": 18, "minSteps": 2},
        checkpoints={"claimName": "unused", "resumeArgs": resume},
        metrics={"step": "epoch"},
        **spec,
    )


def warnings_of(done):
    return "\n".join(done.status.warnings)


def assert_right_winner(done, x=1):
    best = done.status.best
    assert (done.status.phase, best.parameters, best.step, best.objective) == ("Succeeded", {"x": x}, 18, x * 100 + 50)


async def test_a_paused_trial_goes_on_in_the_same_folder_with_the_same_length(tmp_path):
    done = await run(sweep(training(end="test ${trial.steps} = 18"), 1, 2, 3), tmp_path)

    winner = done.trials[0].status
    assert_right_winner(done)
    assert [attempt.reason for attempt in winner.attempts] == ["ReachedRung", "Completed"]
    assert winner.attempts[1].from_step > 0
    assert Path(f"{winner.checkpoint}.paths").read_text().split() == [winner.checkpoint] * 2
    assert Path(winner.checkpoint, "epoch").read_text() == "18\n"
    assert all(trial.status.step < 18 for trial in done.trials[1:])


async def test_a_promotion_that_is_granted_at_once_starts_no_process(tmp_path):
    done = await run(sweep(training(), 3, 2, 1), tmp_path)

    assert_right_winner(done)
    assert [len(trial.status.attempts) for trial in done.trials] == [1, 1, 1]


async def test_resume_arguments_are_added_only_to_a_resumed_run(tmp_path):
    load = 'x=${params.x}; d=${trial.checkpointDir}; e=0; [ "$0" != --resume ] || e=$(cat "$1")'
    done = await run(sweep(training(load=load), 1, 2, 3, resume=["--resume", "${trial.lastCheckpoint}"]), tmp_path)

    assert_right_winner(done)
    assert done.trials[0].status.attempts[1].from_step > 0


async def test_a_script_that_saves_only_at_exit_is_right_and_is_told_the_cost(tmp_path):
    done = await run(sweep(training(REPORT, end=SAVE), 1, 2, 3), tmp_path)

    assert_right_winner(done)
    assert "were trained twice" in warnings_of(done)
    assert "${trial.pauseAt}" in warnings_of(done)


async def test_with_pause_at_the_same_script_repeats_nothing(tmp_path):
    done = await run(sweep(training(REPORT, until="${trial.pauseAt}", end=SAVE), 1, 2, 3), tmp_path)

    assert_right_winner(done)
    assert (done.status.steps, done.status.warnings) == (18 + 2 + 2, ())


async def test_a_crash_on_the_checkpoint_costs_one_restart_and_keeps_the_folder(tmp_path):
    done = await run(sweep(training(load=f"{LOAD}; [ $e = 0 ] || exit 1"), 1, 2, 3), tmp_path)

    winner = done.trials[0].status
    assert_right_winner(done)
    assert [attempt.reason for attempt in winner.attempts] == ["ReachedRung", "BadCheckpoint", "Completed"]
    assert "trained again from the start" in warnings_of(done)
    assert Path(f"{winner.checkpoint}.before-3/epoch").exists()


@pytest.mark.parametrize("until", ["${trial.steps}", "${trial.pauseAt}"])
async def test_a_script_that_reports_every_third_step_is_trained_to_the_end(tmp_path, until):
    body = f"[ $((e % 3)) != 0 ] || {REPORT}; {SAVE}"

    assert_right_winner(await run(sweep(training(body, until=until), 1, 2, 3), tmp_path))


async def test_a_closing_line_about_the_best_epoch_is_no_report(tmp_path):
    script = training(until="${trial.pauseAt}", end='echo "Best model at epoch $((e - 1)), loss=7"')

    assert_right_winner(await run(sweep(script, 1, 2, 3), tmp_path))


@pytest.mark.parametrize("until", ["${trial.steps}", "${trial.pauseAt}"])
async def test_a_loop_that_is_one_step_short_is_promoted_and_named(tmp_path, until):
    done = await run(sweep(training(until=f"$(({until} - 1))"), 1, 2, 3), tmp_path)

    assert (done.status.best.parameters, done.status.best.step) == ({"x": 1}, 17)
    assert "no trial reached scheduler.maxSteps (18)" in warnings_of(done)


async def test_a_script_that_counts_from_1_after_a_resume_is_named(tmp_path):
    body = f"n=$((n + 1)); echo epoch=$n loss=$((x * 100 + 900 / e)); {SAVE}"
    done = await run(sweep(training(body), 1, 2, 3), tmp_path)

    assert (done.status.best.parameters, done.status.best.objective) == ({"x": 1}, 150)
    assert "metrics.step" in warnings_of(done)


@pytest.mark.parametrize("scheduler", ["asha", "hyperband", "freeze-thaw"])
async def test_when_the_leader_stops_itself_the_next_best_is_trained_to_the_end(tmp_path, scheduler):
    script = training(until="${trial.pauseAt} -a $x$e != 14").replace("sleep 0.2", "true")

    assert_right_winner(await run(sweep(script, *range(1, 10), scheduler=scheduler), tmp_path), x=2)


async def test_a_budget_that_ends_at_the_last_step_waits_for_the_save(tmp_path):
    done = await run(
        sweep(training(REPORT, end=f"sleep 1; {SAVE}"), 1, budget={"steps": 18}, scheduler="none"), tmp_path
    )

    assert_right_winner(done)
    assert Path(done.status.best.checkpoint, "epoch").read_text() == "18\n"
