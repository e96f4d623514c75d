"""A sweep that is restored from a backup, or made again over its orphaned Trials, goes on with its results."""

import json

import pytest

from tests.cluster.namespace import FOREVER, GATE, resumable, resumable_loss
from tests.manifests import choices, manifest


def backup_of(ns, *, kinds="sweeptrials,sweeps", drop=("uid", "resourceVersion", "ownerReferences")):
    backup = json.loads(ns.kubectl("get", kinds, "-o", "json").stdout)
    for item in backup["items"]:
        item["metadata"] = {key: value for key, value in item["metadata"].items() if key not in drop}
    return backup


def delete(ns):
    ns.kubectl("delete", "sweep", "tune", "--cascade=foreground")
    ns.until(lambda: not ns.trials() and not ns.pods())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kinds": "sweeps,sweeptrials"},
        {"drop": ("uid", "resourceVersion")},
        {"kinds": "sweeps,sweeptrials", "drop": ()},
    ],
    ids=["as documented", "the Experiment first", "with old owners", "unedited"],
)
def test_a_finished_sweep_is_restored_without_training(ns, options):
    before = ns.complete(manifest(parameters=[choices("x", 1, 2)], parallelism=2, budget={"duration": "1h"}))
    status, backup = ns.status(), backup_of(ns, **options)
    delete(ns)
    ns.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
    ns.apply(backup, options=["--as=editor"])

    assert [(trial.spec, trial.status) for trial in ns.succeeded()] == [(trial.spec, trial.status) for trial in before]
    assert (ns.status().best, ns.status().reason, ns.pods()) == (status.best, status.reason, [])
    assert ns.status().clock.elapsed_seconds == pytest.approx(status.clock.elapsed_seconds, abs=1)
    assert len(json.loads(ns.kubesweep("export", "tune").stdout)["items"]) == 3
    delete(ns)


@pytest.mark.testbed
def test_a_sweep_restored_half_way_goes_on_from_its_checkpoints(ns, claim):
    script = resumable().replace("done", f"[ ${{trial.name}}/$e != tune-2/2 ] || {{ {FOREVER}; }}; done")
    spec = {"scheduler": {"maxSteps": 4}, "metrics": {"step": "epoch"}, "checkpoints": {"claimName": "sweeps"}}
    ns.apply(manifest(script, parameters=[choices("x", 1, 2, 3)], **spec))
    ns.until(lambda: [trial.status.step for trial in ns.trials()] == [4, 2])
    before, backup = ns.trials(), backup_of(ns)
    delete(ns)
    ns.apply(backup)

    after = ns.succeeded()
    assert [trial.spec for trial in after[: len(before)]] == [trial.spec for trial in before]
    assert [[attempt.from_step for attempt in trial.status.attempts] for trial in after] == [[0], [0, 2], [0]]
    assert all(value == resumable_loss(trial, step) for trial in after for step, value in trial.status.curve)
    assert [(claim / trial.status.checkpoint / "epoch").read_text() for trial in after] == ["4\n"] * 3


def test_orphaned_trials_and_their_running_pods_are_adopted(ns):
    written = manifest(
        f"echo loss=1; [ ${{trial.name}} != tune-2 ] || {{ {GATE}; }}", parameters=[choices("x", 1, 2, 3)]
    )
    ns.apply(written)
    ns.until(lambda: [trial.status.step for trial in ns.trials()] == [1, 1])
    ns.kubectl("delete", "sweep", "tune", "--cascade=orphan", "--timeout=60s")
    ns.apply(written)
    ns.until(lambda: ns.status().trials.running == 1)
    ns.release(ns.trials()[1])

    assert [[attempt.reason for attempt in trial.status.attempts] for trial in ns.succeeded()] == [["Completed"]] * 3
    delete(ns)


def test_orphaned_trials_of_another_spec_are_left_alone_until_the_spec_is_the_same(ns):
    (before,) = ns.complete(manifest())
    ns.kubectl("delete", "sweep", "tune", "--cascade=orphan", "--timeout=60s")
    ns.apply(manifest(objective={"metric": "loss", "direction": "maximize"}))

    ns.says("is from an earlier Experiment with a different spec")
    ns.apply(manifest())
    assert [trial.status for trial in ns.succeeded()] == [before.status]


def test_a_backup_that_lost_its_status_is_not_trained_again(ns):
    ns.complete(manifest(parameters=[choices("x", 1, 2)]))
    backup = backup_of(ns)
    delete(ns)
    ns.apply(backup, options=["--server-side"])

    ns.says("restored without its status")
    assert not ns.pods()


def test_an_experiment_applied_with_an_old_status_and_no_trials_starts_afresh(ns):
    ns.complete(manifest())
    backup = backup_of(ns, kinds="sweeps")
    delete(ns)
    ns.apply(backup)

    assert len(ns.succeeded()) == 1
    assert "found 0 of the 1 trials" in ns.kubectl("get", "events").stdout
