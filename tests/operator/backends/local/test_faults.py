"""Full disks, crashes, hangs and odd output, in sweeps of real processes on this machine."""

import asyncio
from types import SimpleNamespace

import pytest

from kubesweep_operator.backends.local.folder import FolderError, read_folder
from kubesweep_operator.backends.local.run import run_locally
from kubesweep_operator.backends.local.worker import LocalWorker
from kubesweep_operator.steps import describe_progress
from tests.cluster.namespace import FOREVER, resumable
from tests.manifests import choices, experiment
from tests.operator.backends.local.test_sweeps import CHECKPOINTS, run


async def test_a_full_disk_fails_no_trial_and_the_sweep_goes_on_once_there_is_room(tmp_path):
    full = f"[ ${{trial.pauseAt}} = 1 -o -e {tmp_path}/room ] || {{ echo 'No space left on device'; exit 1; }}"
    spec = {"scheduler": {"name": "asha", "maxSteps": 3}, "parameters": [choices("x", 1, 2, 3)]}
    sweep = experiment(f"{full}; {resumable(until='pauseAt')}", **spec, **CHECKPOINTS)
    with pytest.raises(FolderError, match="is full"):
        await run(sweep, tmp_path / "run")

    assert [trial.status.objective for trial in read_folder(tmp_path / "run")[1] if trial.status.step] != []
    (tmp_path / "room").touch()
    status = (await run(sweep, tmp_path / "run")).status
    assert (status.best.step, status.trials.failed, status.steps) == (3, 0, 5)


async def test_quick_crashes_do_not_stop_the_healthy_trials_beside_them(tmp_path):
    wait_for_crashes = f"until [ $(ls {tmp_path}/crashed | wc -l) -ge 5 ]; do sleep 0.05; done; sleep 1"
    script = (
        f"case ${{trial.name}} in tune-[1-5]) touch {tmp_path}/crashed/${{trial.name}}; exit 1;; esac; "
        f"echo loss=${{params.x}}; {wait_for_crashes}"
    )
    (tmp_path / "crashed").mkdir()
    status = (
        await run(experiment(script, parameters=[choices("x", *range(14))], parallelism=8), tmp_path / "run")
    ).status

    assert (status.phase, status.trials.failed, status.trials.succeeded) == ("Succeeded", 5, 9)


async def test_the_last_line_passes_through_a_slow_filter(tmp_path):
    script = 'exec > >(while read -r line; do sleep 0.05; echo "$line"; done); echo loss=9; echo loss=1'
    done = await run(experiment(container={"command": ["bash", "-c", script]}), tmp_path)

    assert done.status.best.objective == 1


async def test_a_log_that_cannot_be_written_loses_no_score(tmp_path, monkeypatch):
    make = LocalWorker.__init__
    monkeypatch.setattr(
        LocalWorker,
        "__init__",
        lambda self, assignment, log, *rest, **more: make(self, assignment, type(log)("/dev/full"), *rest, **more),
    )
    status = (await run(experiment("echo loss=9; echo loss=1"), tmp_path)).status

    assert status.best.objective == 1
    assert any("log is incomplete" in warning for warning in status.warnings)


async def test_a_trial_that_hangs_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(describe_progress, "LONG_WAIT_SECONDS", 0.5)
    interrupt = asyncio.Event()
    observer = SimpleNamespace(
        notice=print,
        trial_changed=lambda trial: None,
        status_changed=lambda status: "tune-1 has been silent" in status.message and interrupt.set(),
    )
    async with asyncio.timeout(120):
        await run_locally(experiment(f"echo loss=1; {FOREVER}"), tmp_path, observer=observer, interrupt=interrupt)

    assert interrupt.is_set()
