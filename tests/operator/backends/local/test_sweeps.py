"""Sweeps of real processes on this machine."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.folder import FolderError, log_path, read_folder, request_stop
from kubesweep_operator.backends.local.reaper import Reaper
from kubesweep_operator.backends.local.run import run_locally
from kubesweep_operator.backends.local.worker import LocalWorker
from kubesweep_sidecar.protocol import Assignment, Folders, Reading
from tests.cluster.namespace import FOREVER, resumable, resumable_loss
from tests.manifests import choices, experiment, manifest
from tests.waiting import eventually

GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
CHECKPOINTS = {"checkpoints": {"claimName": "unused"}, "metrics": {"step": "epoch"}}


async def run(sweep, folder, *, on_trial=lambda trial, interrupt: None):
    notices, interrupt = [], asyncio.Event()
    observer = SimpleNamespace(
        notice=notices.append, trial_changed=lambda trial: on_trial(trial, interrupt), status_changed=lambda _: None
    )
    async with asyncio.timeout(120):
        status = await run_locally(sweep, folder, observer=observer, interrupt=interrupt)
    return SimpleNamespace(status=status, trials=read_folder(folder)[1], notices=notices)


async def test_a_value_that_is_not_finite_never_ranks(tmp_path):
    scripts = ["echo loss=0.4", "echo loss=nan", "echo loss=0.1; echo loss=inf"]
    done = await run(experiment("${params.x}", parameters=[choices("x", *scripts)]), tmp_path)

    reasons = {trial.spec.parameters["x"]: trial.status.reason for trial in done.trials}
    assert reasons == dict(zip(scripts, ["Completed", "Diverged", "Diverged"], strict=True))
    assert (done.status.phase, done.status.best.objective) == ("Succeeded", 0.4)
    assert done.status.message == "every configuration has been tried"


async def test_a_trial_that_is_stopped_for_a_nan_at_a_rung_has_diverged(tmp_path):
    script = f"[ ${{trial.name}} = tune-4 ] && {{ echo loss=nan; {FOREVER}; }}; echo loss=1; echo loss=1; echo loss=1"
    sweep = experiment(script, parameters=[choices("x", *range(4))], scheduler={"name": "asha", "maxSteps": 3})
    last = (await run(sweep, tmp_path)).trials[-1].status

    assert (last.phase, last.reason, last.objective, last.curve) == ("Failed", "Diverged", None, ((1, None),))


async def test_a_format_that_never_matches_ends_the_sweep_and_is_quoted(tmp_path):
    objective = {"metric": "val_loss", "direction": "minimize"}
    done = await run(
        experiment("echo Val Loss 0.7", objective=objective, parameters=[choices("x", *range(50))]), tmp_path
    )

    assert (done.status.phase, len(done.trials)) == ("Failed", 5)
    assert "'Val Loss 0.7'" in done.status.message
    assert "metrics.patterns" in done.status.message


async def test_a_metrics_file_that_is_never_written_is_named_as_the_cause(tmp_path):
    done = await run(experiment(metrics={"file": "${trial.dir}/m.csv"}), tmp_path)

    assert "m.csv; make the script write its metrics there" in done.status.message


async def test_a_sweep_with_no_result_starts_again_when_its_script_is_fixed(tmp_path):
    sweep = experiment(f"cat {tmp_path}/script")
    assert (await run(sweep, tmp_path / "run")).status.phase == "Failed"
    (tmp_path / "script").write_text("loss=1")

    assert (await run(sweep, tmp_path / "run")).status.phase == "Succeeded"


async def test_trials_take_turns_with_the_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    script = (
        f"d={tmp_path}/gpu$CUDA_VISIBLE_DEVICES; mkdir $d && sleep 0.1 && rmdir $d && echo loss=$CUDA_VISIBLE_DEVICES"
    )
    done = await run(experiment(script, container=GPU, parameters=[choices("x", *range(6))], parallelism=4), tmp_path)

    assert {trial.status.objective for trial in done.trials} == {3, 5}
    assert not done.notices


async def test_without_gpus_there_is_a_notice(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    assert "this machine has none" in (await run(experiment(container=GPU), tmp_path)).notices[0]


@pytest.mark.parametrize("scheduler", ["asha", "hyperband", "freeze-thaw"])
async def test_promoted_trials_resume_and_none_is_left_paused(tmp_path, scheduler):
    spec = {"scheduler": {"name": scheduler, "maxSteps": 9}, "parameters": [choices("x", *range(9))]}
    done = await run(experiment(resumable(until="pauseAt"), **spec, **CHECKPOINTS), tmp_path)

    assert (done.status.best.step, done.status.trials.paused) == (9, 0)
    assert done.status.steps == sum(trial.status.step for trial in done.trials) < 50
    assert all(value == resumable_loss(trial, step) for trial in done.trials for step, value in trial.status.curve)
    assert Path(done.status.best.checkpoint, "epoch").read_text() == "9\n"


async def test_a_tight_budget_still_ends_with_a_fully_trained_winner(tmp_path):
    spec = {"scheduler": {"name": "freeze-thaw", "maxSteps": 27}, "parallelism": 6, "budget": {"steps": 60}}
    space = [{"name": "x", "type": "int", "min": 0, "max": 999}]
    done = await run(experiment(resumable(0.01, until="pauseAt"), parameters=space, **spec, **CHECKPOINTS), tmp_path)

    assert (done.status.reason, done.status.best.step) == ("BudgetSpent", 27)
    assert done.status.trials.succeeded == 1


async def test_a_worker_that_is_cancelled_has_ended_its_trainer_when_it_returns(tmp_path):
    assignment = Assignment(
        trial="t", attempt=1, reading=Reading(objective="loss"), folders=Folders(trial=str(tmp_path))
    )
    with closing(Reaper()) as reaper:
        worker = LocalWorker(assignment, tmp_path / "log", reaper, lambda report: None)
        work = asyncio.create_task(worker.run([Command(argv=["sh", "-c", "echo $$; exec sleep 600"], variables={})]))
        await asyncio.to_thread(eventually, lambda: (tmp_path / "log").exists() and (tmp_path / "log").read_text())
        work.cancel()
        await asyncio.wait([work])
        with pytest.raises(ProcessLookupError):
            os.kill(int((tmp_path / "log").read_text()), 0)


async def test_a_fork_starts_from_one_whole_checkpoint_of_its_parent(tmp_path):
    # Each step appends the trainer's name to two files, so a copy taken between the two would show.
    script = (
        "cd ${trial.checkpointDir}; touch a b; cmp a b || exit 1; while [ $(wc -l < a) -lt ${trial.steps} ]; do "
        "echo ${trial.name} >> a; sleep 0.01; echo ${trial.name} >> b; echo epoch=$(wc -l < a) loss=${params.x}; done"
    )
    space = [{"name": "x", "type": "float", "min": 0, "max": 1}]
    spec = {
        "scheduler": {"name": "pbt", "maxSteps": 8, "population": 4, "interval": 2},
        "algorithm": {"name": "random"},
    }
    done = await run(
        experiment(script, parameters=space, budget={"trials": 20}, parallelism=4, **spec, **CHECKPOINTS), tmp_path
    )

    forks = [trial for trial in done.trials if trial.spec.parent and trial.status.step]
    assert forks
    assert done.status.trials.failed == 0
    for fork in forks:
        names, step = Path(fork.status.checkpoint, "b").read_text().split(), int(fork.spec.parent.step)
        assert (names[step - 1], set(names[step:])) == (fork.spec.parent.trial, {fork.name})


async def test_only_the_checkpoints_to_keep_remain(tmp_path):
    spec = CHECKPOINTS | {"checkpoints": {"claimName": "unused", "keep": 2}, "scheduler": {"maxSteps": 1}}
    done = await run(experiment(resumable(), parameters=[choices("x", *range(14))], **spec), tmp_path)

    kept = {trial.spec.parameters["x"]: trial.name for trial in done.trials if trial.status.checkpoint}
    assert set(kept) == {0, 1}
    assert {path.name for path in (tmp_path / "checkpoints").iterdir()} == set(kept.values())


async def test_the_winner_is_picked_by_its_mean_on_fresh_seeds(tmp_path):
    # The second configuration is lucky in the search, and only there.
    script = "case ${trial.name}${params.x} in tune-[12]2) echo loss=0;; *) echo loss=${params.x};; esac; echo test=7"
    objective = {"metric": "loss", "direction": "minimize", "holdout": "test"}
    sweep = experiment(script, objective=objective, parameters=[choices("x", 1, 2)], confirm={"top": 2, "seeds": 3})
    done = await run(sweep, tmp_path)

    seeds = [trial.spec.seed for trial in done.trials]
    assert (done.status.best.parameters, done.status.best.objective, done.status.best.holdout) == ({"x": 1}, 1, 7)
    assert (len(set(seeds)), seeds[2::2]) == (5, seeds[3::2])


async def test_a_trial_that_reports_only_the_holdout_has_no_objective(tmp_path):
    done = await run(
        experiment(
            "echo test_loss=0.123", objective={"metric": "loss", "direction": "minimize", "holdout": "test_loss"}
        ),
        tmp_path,
    )

    assert done.trials[0].status.reason == "NoObjective"
    assert "0.123" not in done.status.message


@pytest.mark.parametrize(("metric", "warns"), [("loss", False), ("recorded", False), ("other", True)])
async def test_a_warm_start_takes_only_results_for_its_own_metric(tmp_path, metric, warns):
    script = "echo loss=1 recorded=2 other=3"
    await run(experiment(script, metrics={"extra": ["recorded"]}), tmp_path / "earlier")
    objective = {"metric": metric, "direction": "minimize"}
    done = await run(
        experiment(script, objective=objective, warmStart={"experiments": ["earlier"]}), tmp_path / "later"
    )

    assert any(f"no results for {metric}" in warning for warning in done.status.warnings) is warns


async def test_the_nodes_of_a_trial_run_side_by_side(tmp_path):
    script = "cd ${trial.dir}; echo loss=$WORLD_SIZE$RANK > $RANK; until [ -s 1 ]; do sleep 0.01; done; cat 1"

    assert (await run(experiment(script, trial={"nodes": 2}), tmp_path)).trials[0].status.curve == ((1, 21),)


async def test_an_interrupted_run_is_resumed_and_a_trial_can_be_stopped(tmp_path):
    sweep = experiment(f"echo started; echo loss=1; {FOREVER}")
    first = await run(sweep, tmp_path, on_trial=lambda trial, interrupt: trial.status.step and interrupt.set())
    assert (first.status.phase, first.trials[0].status.phase) == ("Suspended", "Pending")

    def stop_once_running(trial, _):
        if trial.status.phase == "Running":
            request_stop(tmp_path, trial.name)

    second = await run(sweep, tmp_path, on_trial=stop_once_running)
    assert (second.status.phase, second.trials[0].status.reason) == ("Succeeded", "StoppedByUser")
    assert log_path(tmp_path, "tune-1").read_text().count("started") == 2


async def test_a_killed_run_leaves_no_process_and_no_lock(tmp_path):
    script = f"echo loss=1; [ -e {tmp_path}/pid ] || {{ setsid sleep 600 & echo $! > {tmp_path}/pid; wait; }}"
    (tmp_path / "sweep.json").write_text(json.dumps(manifest(script)))
    command = sys.executable, "-m", "kubesweep", "run", tmp_path / "sweep.json", "--dir", tmp_path / "run"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as first:
        grandchild = int(eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
        with pytest.raises(FolderError, match="another `kubesweep run`"):
            await run(experiment(script), tmp_path / "run")
        first.kill()

    eventually(lambda: not is_running(grandchild))
    assert read_folder(tmp_path / "run")[0].status.phase == "Suspended"
    assert (await run(experiment(script), tmp_path / "run")).status.trials.succeeded == 1


async def test_a_process_that_left_the_trainers_group_ends_with_the_trial(tmp_path):
    pid = tmp_path / "pid"
    script = f"setsid sh -c 'echo $$$$ > {pid}; exec sleep 600' & until [ -s {pid} ]; do sleep 0.01; done; echo loss=1"

    assert (await run(experiment(script), tmp_path / "run")).status.phase == "Succeeded"
    eventually(lambda: not is_running(int(pid.read_text())))


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize(("env", "different"), [([], 4), ([{"name": "MASTER_PORT", "value": "12345"}], 1)])
async def test_trials_that_run_at_once_have_a_port_each_unless_the_template_sets_it(tmp_path, env, different):
    script = f"touch {tmp_path}/up-${{params.x}}; until [ `ls {tmp_path}/up-* | wc -l` = 4 ]; do sleep 0.02; done; "
    script += "[ $MASTER_PORT = $PET_MASTER_PORT ] && echo loss=$MASTER_PORT"
    sweep = experiment(script, container={"env": env}, parameters=[choices("x", *range(4))], parallelism=4)
    ports = {trial.status.objective for trial in (await run(sweep, tmp_path / "run")).trials}

    assert (len(ports), None in ports) == (different, False)
