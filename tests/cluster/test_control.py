"""Limits, and edits to a sweep that is under way."""

import pytest

from tests.cluster.namespace import FOREVER, GATE, resumable
from tests.manifests import choices, manifest

GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}


def test_reaching_the_target_stops_the_rest_and_keeps_their_curves(ns):
    script = f"echo loss=5; {GATE}; echo loss=0"
    objective = {"metric": "loss", "direction": "minimize", "target": 0.1}
    ns.apply(manifest(script, objective=objective, parameters=[choices("x", *range(9))], parallelism=4))
    ns.release(ns.running(4, step=1)[0])

    winner, *others = ns.succeeded()
    assert not ns.live_pods()
    assert (ns.status().reason, ns.status().best.trial) == ("TargetReached", winner.name)
    assert [(trial.status.phase, trial.status.curve) for trial in others] == [("Stopped", ((1, 5),))] * 3


def test_lowering_parallelism_kills_nothing(ns):
    ns.apply(manifest(f"echo loss=${{params.x}}; {GATE}", parameters=[choices("x", *range(5))], parallelism=4))
    first, second, third, fourth = ns.running(4)
    ns.edit(parallelism=2)
    ns.release(first)
    ns.release(second)

    ns.until(lambda: ns.status().trials.succeeded == 2)
    assert [trial.status.phase for trial in ns.trials()] == ["Succeeded", "Succeeded", "Running", "Running"]
    ns.release(third)
    ns.release(fourth)
    ns.release(*ns.until(lambda: [trial for trial in ns.trials()[4:] if trial.status.phase == "Running"]))
    assert [len(trial.status.attempts) for trial in ns.succeeded()] == [1] * 5


def test_a_finished_sweep_goes_on_with_a_wider_range_and_a_larger_budget(ns):
    before = ns.complete(manifest(parameters=[choices("x", 5, 6)], budget={"trials": 2}))
    ns.edit(parameters=[choices("x", 4, 6)], budget={"trials": 3})

    after = ns.succeeded()
    assert (after[:2], after[2].spec.parameters, ns.status().best.objective) == (before, {"x": 4}, 4)


@pytest.mark.parametrize(
    "change",
    [
        {"objective": {"direction": "maximize"}},
        {"objective": {"metric": "accuracy"}},
        {"parameters": [choices("x", 1), choices("y", 1)]},
        {"template": manifest("echo loss=0")["spec"]["template"]},
    ],
    ids=["direction", "metric", "parameters", "command"],
)
def test_an_edit_that_would_make_results_incomparable_is_refused(ns, change):
    ns.complete(manifest())

    assert "warmStart" in ns.edit(**change, check=False).stderr


def test_an_invalid_edit_loses_nothing_and_can_be_undone(ns):
    ns.apply(manifest(f"echo loss=1; {GATE}", parameters=[choices("x", 1, 2)]))
    (trial,) = ns.running()
    ns.edit(parameters=[choices("x", 1, 1)])
    ns.says("listed twice")
    ns.release(trial)

    assert (ns.ended().reason, ns.status().trials.succeeded) == ("InvalidSpec", 1)
    ns.edit(parameters=[choices("x", 1, 2)])
    ns.release(*ns.running())
    assert len(ns.succeeded()) == 2


@pytest.mark.testbed
def test_suspending_frees_the_pods_and_resuming_goes_on_from_the_checkpoint(ns, claim):
    script = resumable().replace("done", f"[ $e != 2 ] || {{ {GATE}; }}; done")
    ns.apply(
        manifest(script, checkpoints={"claimName": "sweeps"}, scheduler={"maxSteps": 4}, metrics={"step": "epoch"})
    )
    ns.running(step=2)
    ns.edit(suspend=True)

    ns.until(lambda: ns.status().phase == "Suspended" and not ns.live_pods())
    assert ns.status().clock.running_since is None
    ns.edit(suspend=False)
    assert (ns.succeeded()[0].status.step, ns.status().steps) == (4, 4)


def test_deleting_a_trial_removes_its_pod_and_its_result(ns):
    ns.apply(manifest(f"trap exit TERM; echo loss=${{params.x}}; {GATE}"))
    (deleted,) = ns.running(step=1)
    ns.kubectl("delete", "sweeptrial", deleted.name)

    ns.until(lambda: deleted.status.attempts[0].worker not in [pod["metadata"]["name"] for pod in ns.pods()])
    ns.release(*ns.running(step=1))
    assert len(ns.succeeded()) == 1


def test_one_trial_is_stopped_on_request_and_gets_the_signal(ns):
    ns.apply(manifest(f"trap 'echo goodbye; exit' TERM; echo loss=2; {FOREVER}"))
    ns.running(step=1)
    ns.kubesweep("stop", "tune", "tune-1")

    (trial,) = ns.succeeded()
    assert (trial.status.phase, trial.status.reason, trial.status.curve) == ("Stopped", "StoppedByUser", ((1, 2),))
    assert "goodbye" in ns.kubesweep("logs", "tune").stdout


@pytest.mark.parametrize("budget", [{"gpuHours": 30 / 3600}, {"duration": "15s"}, {"steps": 2}], ids=str)
def test_a_spent_budget_stops_running_trials_and_keeps_their_results(ns, budget):
    space = [choices("x", 1, 2, 3)]
    trials = ns.complete(
        manifest(f"echo loss=1; {FOREVER}", container=GPU, parameters=space, parallelism=2, budget=budget)
    )

    status = ns.status()
    assert status.reason == "BudgetSpent"
    assert [(trial.status.phase, trial.status.objective) for trial in trials] == [("Stopped", 1)] * 2
    assert status.gpu_hours * 3600 < 34
