"""Trainers that are paused from outside, in a pod of their own and in a reused one."""

import pytest

from tests.manifests import choices, manifest

pytestmark = pytest.mark.testbed
REUSE = pytest.mark.parametrize("reuse", [False, True], ids=["a pod each", "reused pods"])
CHECKPOINTS = {"checkpoints": {"claimName": "sweeps"}, "metrics": {"step": "epoch"}}
# It saves two files after each report, and fails if they ever disagree or if it is told another length.
TWO_FILES = (
    "d=${trial.checkpointDir}; echo $d >> $d.paths; e=$(cat $d/state 2>/dev/null || echo 0); "
    '[ $e = "$(cat $d/model 2>/dev/null || echo 0)" -a ${trial.steps} = 18 ] || exit 1; '
    "while [ $e -lt 18 ]; do sleep 0.8; e=$((e + 1)); echo epoch=$e loss=$((${params.x} * 100 - e)); "
    "echo $e > $d/model; sleep 0.15; echo $e > $d/state; done"
)


@REUSE
def test_a_trial_is_paused_between_saves_and_promoted_in_its_process(ns, claim, reuse):
    spec = {"scheduler": {"name": "asha", "maxSteps": 18, "minSteps": 2}, "trial": {"reusePods": reuse}}
    spec |= {"parameters": [choices("x", 1, 2, 3)], "warmStart": {"points": [{"x": x} for x in (1, 2, 3)]}}
    gpu = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
    winner, *losers = ns.complete(manifest(TWO_FILES, container=gpu, **spec, **CHECKPOINTS), timeout=240)

    # It was paused at step 2, and passed step 6 in the process that it was resumed in.
    assert [attempt.reason for attempt in winner.status.attempts] == ["ReachedRung", "Completed"]
    assert (winner.status.attempts[1].from_step > 0, winner.status.objective) == (True, 82)
    assert len(set((claim / f"{winner.status.checkpoint}.paths").read_text().split())) == 1
    for loser in losers:
        saved = {float((claim / loser.status.checkpoint / name).read_text()) for name in ("model", "state")}
        assert saved == {loser.status.checkpoint_step}
        assert loser.status.step < 18
    status = ns.status()
    parts = status.gpu_hours_starting, status.gpu_hours_training, status.gpu_hours_idle, status.gpu_hours_lost
    assert (sum(parts), max(parts)) == (pytest.approx(status.gpu_hours, abs=1e-5), status.gpu_hours_training)


@REUSE
def test_a_force_deleted_pod_cannot_write_into_the_next_attempt(ns, claim, reuse):
    # The first run ignores SIGTERM and writes for as long as it lives. The second looks for that.
    script = (
        "trap '' TERM; d=${trial.checkpointDir}; echo $d >> $d.paths; "
        "[ -e $d/model ] || { echo old > $d/model; echo epoch=1 loss=9; "
        "while :; do echo old > $d/model; sleep 0.05; done; }; "
        "echo new > $d/model; sleep 2; grep -q new $d/model && echo epoch=2 loss=1"
    )
    pod = {"terminationGracePeriodSeconds": 120}
    ns.apply(manifest(script, pod=pod, trial={"reusePods": reuse}, **CHECKPOINTS))
    (trial,) = ns.running(step=1)
    ns.kubectl("delete", "pod", trial.status.attempts[-1].worker, "--force", "--grace-period=0")

    (trial,) = ns.succeeded()
    assert ([attempt.reason for attempt in trial.status.attempts], trial.status.objective) == (
        ["Interrupted", "Completed"],
        1,
    )
    assert len(set((claim / f"{trial.status.checkpoint}.paths").read_text().split())) == 1


def test_a_deleted_trials_number_folder_and_spending_are_not_used_again(ns, claim):
    script = "d=${trial.checkpointDir}; [ -e $d/x ] || echo ${params.x} > $d/x; sleep 1; echo epoch=1 loss=$(cat $d/x)"
    gpu = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
    last = ns.complete(manifest(script, container=gpu, parameters=[choices("x", 1, 5)], **CHECKPOINTS))[-1]
    spent = ns.status().gpu_hours
    ns.kubectl("delete", "sweeptrial", last.name)
    ns.kubectl("delete", "pod", last.status.attempts[-1].worker)
    ns.edit(parameters=[choices("x", 6 - last.spec.parameters["x"], 9)])

    new = ns.succeeded()[-1]
    assert (new.spec.number, new.status.objective) == (3, 9)
    assert ns.status().gpu_hours == pytest.approx(spent + new.status.usage.gpu_seconds / 3600, abs=1e-5)
