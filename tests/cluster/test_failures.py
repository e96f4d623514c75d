"""How trials end badly, and what is not their fault."""

import pytest

from tests.cluster.namespace import FOREVER, GATE, resumable, resumable_loss
from tests.manifests import BUSYBOX, choices, manifest

BOTH_WAYS = pytest.mark.parametrize("reuse", [False, True], ids=["a pod each", "reused pods"])
KILL_OTHERS = "import os, signal; os.kill(-1, signal.SIGKILL)"


def test_a_script_that_always_fails_ends_the_sweep_after_five_attempts(ns):
    ns.apply(manifest("echo no such dataset >&2; exit 3", parameters=[choices("x", *range(50))]))
    ns.kubectl("wait", "--for=condition=Failed", "sweep/tune", "--timeout=120s")

    trials = ns.trials()
    assert [[attempt.exit_code for attempt in trial.status.attempts] for trial in trials] == [[3]] * 5
    assert all("no such dataset" in trial.status.log_tail for trial in trials)
    assert "exit code 3: no such dataset" in ns.status().message
    assert {pod["status"]["containerStatuses"][1]["state"]["terminated"]["exitCode"] for pod in ns.pods()} == {3}


@BOTH_WAYS
def test_each_way_of_ending_gets_its_own_reason(ns, reuse):
    scripts = {
        "Completed": "echo loss=0.4",
        "Diverged": "echo loss=0.1; echo loss=inf",
        "NoObjective": "echo Loss was 0.7",
        "OutOfMemory": "echo CUDA out of memory; exit 1",
        "Crashed": "echo loss=0; exit 1",
        "TimedOut": f"echo loss=0; {FOREVER}",
    }
    space = [{"name": "x", "type": "categorical", "values": list(scripts.values())}]
    options = {"reusePods": reuse, "timeout": "4s", "retries": 1}
    trials = ns.complete(manifest("${params.x}", parameters=space, trial=options, parallelism=2))

    by_reason = {trial.status.reason: trial for trial in trials}
    assert {reason: trial.spec.parameters["x"] for reason, trial in by_reason.items()} == scripts
    assert [reason for reason, trial in by_reason.items() if len(trial.status.attempts) > 1] == ["Crashed"]
    assert "'Loss was 0.7'" in by_reason["NoObjective"].status.message
    assert "metrics.patterns" in by_reason["NoObjective"].status.message
    assert ns.status().best.objective == 0.4


def test_a_failing_init_container_is_named(ns):
    ns.apply(manifest(pod={"initContainers": [{"name": "fetch", "image": BUSYBOX, "command": ["false"]}]}))

    assert "init container fetch ended with exit code 1" in ns.ended().message


@pytest.mark.testbed
@BOTH_WAYS
def test_an_evicted_trial_goes_on_from_its_checkpoint_though_its_script_exits_0(ns, claim, reuse):
    script = resumable().replace("done", f"[ $e != 2 ] || {{ {GATE}; }}; done")
    spec = {"checkpoints": {"claimName": "sweeps"}, "scheduler": {"maxSteps": 5}, "metrics": {"step": "epoch"}}
    ns.apply(manifest(script, budget={"failures": 0}, trial={"reusePods": reuse}, **spec))
    ns.evict(ns.running(step=2)[0].status.attempts[0].worker)

    (trial,) = ns.succeeded()
    runs = [(attempt.reason, attempt.from_step, attempt.to_step) for attempt in trial.status.attempts]
    assert runs == [("Interrupted", 0, 2), ("Completed", 2, 5)]
    assert trial.status.curve == tuple((step, resumable_loss(trial, step)) for step in range(1, 6))


@BOTH_WAYS
def test_steps_are_visible_live_and_outlast_a_force_deleted_pod(ns, reuse):
    ns.apply(manifest(f"for i in 1 2 3 4 5 6 7; do echo loss=$i; done; {FOREVER}", trial={"reusePods": reuse}))
    (trial,) = ns.running(step=7)
    ns.kubectl("create", "quota", "pods", "--hard=pods=0")
    ns.kubectl("delete", "pod", trial.status.attempts[0].worker, "--force", "--grace-period=0")

    ns.until(lambda: ns.trials()[0].status.attempts[0].reason == "Interrupted")
    assert len(ns.trials()[0].status.curve) == 7


def test_a_killed_sidecar_loses_nothing(ns):
    ns.apply(manifest(f"echo loss=3; {GATE}; echo loss=2"))
    (trial,) = ns.running(step=1)
    ns.kubectl("exec", trial.status.attempts[0].worker, "-c", "kubesweep", "--", "python", "-c", KILL_OTHERS)
    ns.release(trial)

    (trial,) = ns.succeeded()
    assert (trial.status.curve, len(trial.status.attempts)) == (((1, 3), (2, 2)), 1)


def kill_sidecar_container(ns, trial):
    """Only from another container of a pod that shares its processes can a container's first one be killed."""
    ns.inside(trial, "kill -9 $(ps | awk '/[k]ubesweep_sidecar/ { print $1 }')")


def test_the_log_is_read_if_the_sidecar_container_dies(ns):
    script = f"echo loss=3; {GATE}; rm /tmp/go; echo loss=2; {GATE}; echo loss=1"
    ns.apply(manifest(script, pod={"shareProcessNamespace": True}))
    (trial,) = ns.running(step=1)
    kill_sidecar_container(ns, trial)
    ns.release(trial)
    ns.release(*ns.running(step=2))

    (trial,) = ns.succeeded()
    assert (trial.status.curve, len(trial.status.attempts)) == (((1, 3), (2, 2), (3, 1)), 1)


@BOTH_WAYS
def test_a_killed_launcher_means_another_attempt_and_no_failure(ns, reuse):
    options = {"pod": {"shareProcessNamespace": True}, "budget": {"failures": 0}, "trial": {"reusePods": reuse}}
    ns.apply(manifest(f"echo loss=3; {GATE}; echo loss=2", **options))
    ns.inside(*ns.running(step=1), "kill -9 $(ps | awk '/[k]ubesweep.launcher/ { print $1 }')", check=False)

    ns.until(lambda: len(ns.trials()[0].status.attempts) == 2)
    ns.release(*ns.running(step=1))
    (trial,) = ns.succeeded()
    assert ([attempt.reason for attempt in trial.status.attempts], trial.status.objective) == (
        ["Killed", "Completed"],
        2,
    )


@pytest.mark.testbed
def test_a_checkpoint_folder_that_cannot_be_written_fails_before_training(ns, claim):
    claim.chmod(0o755)
    ns.apply(manifest(checkpoints={"claimName": "sweeps"}, pod={"securityContext": {"runAsUser": 1000}}))

    assert "checkpoint" in ns.ended().message
    assert ns.trials()[0].status.curve == ()
