"""Warm starts, shared GPUs and queued pods. The trainer's image is the operator's: it has Python, numpy and scipy."""

from textwrap import dedent

import pytest

from tests.manifests import choices, manifest

GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
TOP = "import os, sys, time\nfrom pathlib import Path\nimport numpy, scipy.stats\nx = int(sys.argv[1])\n"


def python_sweep(ns, script, *values, **spec):
    metadata = {"name": "code"}
    ns.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"train.py": TOP + dedent(script)}}
    )
    container = GPU | {
        "image": "testbed.local/kubesweep:dev",
        "command": ["python", "-u", "/code/train.py", "${params.x}"],
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
    }
    pod = {"volumes": [{"name": "code", "configMap": metadata}]}
    return manifest(container=container, pod=pod, parameters=[choices("x", *values)], **spec)


def test_trials_in_a_reused_pod_do_not_pay_for_their_imports(ns):
    script = "print(f'loss={time.process_time()}', numpy.random.rand())"
    costs = {}
    for preload in ("auto", "none"):
        sweep = python_sweep(ns, script, 1, 2, 3, name=preload, trial={"reusePods": True, "preload": preload})
        costs[preload] = [trial.status.objective for trial in ns.complete(sweep, timeout=240)]

    assert 10 * max(costs["auto"]) < min(costs["none"])
    assert len({ns.kubesweep("logs", "auto", f"auto-{n}").stdout.split()[-1] for n in (1, 2, 3)}) == 3
    assert not any("preloaded" in warning for warning in ns.status("auto").warnings)


SHARES = """
    Path(f"/tmp/up-{x}").touch()
    Path(f"/tmp/on-{x}").touch()
    while len(list(Path("/tmp").glob("up-*"))) < 3:
        time.sleep(0.01)
    is_full = x == 2 and len(list(Path("/tmp").glob("on-*"))) > 1
    while x != 2 and not Path("/tmp/tried").exists():
        time.sleep(0.01)
    Path("/tmp/tried").touch()
    time.sleep(2 * x)
    Path(f"/tmp/on-{x}").unlink()
    print("this is", x)
    sys.exit("CUDA out of memory") if is_full else print(f"loss={os.environ['MASTER_PORT']}")
"""


def test_three_trials_share_a_pod_and_one_runs_again_alone(ns):
    trials = ns.complete(python_sweep(ns, SHARES, 1, 2, 3, parallelism=3, trial={"perWorker": 3}), timeout=240)
    by_x = {trial.spec.parameters["x"]: trial for trial in trials}
    attempts = [attempt for trial in trials for attempt in trial.status.attempts]

    assert len(ns.pods()) == 1
    assert [attempt.reason for attempt in by_x[2].status.attempts] == ["MemoryContention", "Completed"]
    for x in (1, 3):
        port = 29500 + by_x[x].status.attempts[0].lane
        assert ns.kubesweep("logs", "tune", by_x[x].name).stdout == f"this is {x}\nloss={port}\n"
    held = max(each.finished_at for each in attempts) - min(each.started_at for each in attempts)
    assert ns.status().gpu_hours * 3600 == pytest.approx(held.total_seconds(), abs=3)


SAVES = """
    folder = Path(os.environ["KUBESWEEP_CHECKPOINT_DIR"])
    done = int((folder / "state").read_text()) if sys.argv[2:] else 0
    assert not done or int((folder / "model").read_text()) == done
    for epoch in range(done + 1, 9):
        time.sleep(1)
        print(f"epoch={epoch} loss={x + 1 / epoch}")
        (folder / "model").write_text(str(epoch))
        time.sleep(0.15)
        (folder / "state").write_text(str(epoch))
"""


def test_forked_trials_in_a_shared_pod_are_paused_and_resumed(ns, claim):
    spec = {
        "scheduler": {"name": "hyperband", "maxSteps": 8, "minSteps": 2, "reductionFactor": 4},
        "checkpoints": {"claimName": "sweeps", "resumeArgs": ["${trial.lastCheckpoint}"]},
        "metrics": {"step": "epoch"},
    }
    sweep = python_sweep(ns, SAVES, 1, 2, 3, 4, parallelism=2, trial={"perWorker": 2}, **spec)
    trials = ns.complete(sweep, timeout=300)

    reasons = {attempt.reason for trial in trials for attempt in trial.status.attempts}
    assert "ReachedRung" in reasons
    assert not reasons & {"Crashed", "BadCheckpoint", "Killed", "Interrupted"}
    assert (ns.status().best.objective, ns.status().best.step) == (1.125, 8)


@pytest.mark.testbed
def test_no_trial_waits_for_a_pod_that_is_never_scheduled(ns):
    """The testbed has eight GPUs, so only one of the two pods fits."""
    container = {"resources": {"limits": {"nvidia.com/gpu": 5}}}
    spec = {"parameters": [choices("x", *range(6))], "parallelism": 2, "trial": {"reusePods": True}}
    trials = ns.complete(manifest("sleep 1; echo loss=1", container=container, **spec), timeout=240)

    attempts = [attempt for trial in trials for attempt in trial.status.attempts]
    assert (len(attempts), len({attempt.worker for attempt in attempts})) == (6, 1)
    assert attempts[1].finished_at < attempts[3].trainer_started_at
