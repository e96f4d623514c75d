"""What holds while kubesweep's own processes are away."""

import json
import sys

import pytest

from kubesweep_operator.backends.local.folder import read_folder
from tests.cluster.disruptive.installation import kill, scale
from tests.cluster.namespace import FOREVER, GATE, SUGGESTION, SYSTEM, get, leader, run
from tests.manifests import choices, manifest


def test_without_an_operator_results_wait_limits_hold_and_namespaces_can_be_deleted(make_namespace):
    ending, limited, timed, doomed = (make_namespace() for _ in range(4))
    ending.apply(manifest(f"echo loss=2; {GATE}; echo loss=1"))
    limited.apply(manifest(f"echo loss=1; {FOREVER}", budget={"duration": "20s"}))
    timed.apply(manifest(f"echo loss=1; {FOREVER}", trial={"timeout": "20s"}))
    doomed.apply(manifest(f"trap exit TERM; echo loss=1; {FOREVER}", pod={"terminationGracePeriodSeconds": 1}))
    trial, *_ = (ns.running(step=1)[0] for ns in (ending, limited, timed, doomed))
    scale("operator", 0)

    ending.release(trial)
    run("kubectl", "delete", "namespace", doomed.name, "--wait=false")
    for ns in (ending, limited, timed):
        ns.until(lambda ns=ns: not ns.live_pods())
    doomed.until(lambda: not get(f"/api/v1/namespaces/{doomed.name}"))
    scale("operator", 2)

    assert [(trial.status.curve, len(trial.status.attempts)) for trial in ending.succeeded()] == [(((1, 2), (2, 1)), 1)]
    assert (limited.succeeded()[0].status.objective, limited.status().reason) == (1, "BudgetSpent")
    assert "TimedOut" in timed.ended().message


@pytest.mark.parametrize("edited_while_down", [False, True])
def test_a_new_leader_finishes_the_running_trials_after_an_invalid_edit(ns, edited_while_down):
    written = manifest(f"echo loss=2; {GATE}; echo loss=1", parameters=[choices("x", 1, 2, 3)], parallelism=2)
    ns.apply(written)
    running = ns.running(2, step=1)
    invalid = {"metadata": {"labels": {"rate": "${params.typo}"}}}
    if not edited_while_down:
        ns.edit(template=invalid)
        ns.says("ending: spec.template")
    scale("operator", 0)
    ns.edit(template=invalid)
    scale("operator", 2)

    ns.release(running[0])
    ns.until(lambda: ns.status().trials.succeeded == 1)
    assert ns.status().phase == "Running"
    ns.release(running[1])
    assert (ns.ended().reason, ns.status().trials.running) == ("InvalidSpec", 0)
    assert [trial.status.objective for trial in ns.trials()] == [1, 1]


def test_without_a_suggestion_service_new_trials_wait(ns):
    ns.apply(manifest(f"echo loss=1; [ ${{trial.name}} != tune-1 ] || {{ {GATE}; }}", parameters=[choices("x", 1, 2)]))
    (trial,) = ns.running()
    scale("suggestion", 0)
    ns.release(trial)

    assert ns.says("waiting for the suggestion service").trials.succeeded == 1
    scale("suggestion", 1)
    assert len(ns.succeeded()) == 2


@pytest.mark.testbed
def test_killing_both_services_does_not_change_the_search(ns, tmp_path):
    script = f"echo loss=${{params.x}}; [ ${{trial.name}} = tune-10 ] && [ -d /kubesweep ] && {{ {GATE}; }}; true"
    space = [{"name": "x", "type": "float", "min": 0, "max": 1}, {"name": "y", "type": "int", "min": 0, "max": 50}]
    spec = {"algorithm": {"name": "bayesian", "seed": 3}, "budget": {"trials": 20}, "trial": {"reusePods": True}}
    written = manifest(script, parameters=space, **spec)
    ns.apply(written)
    (tmp_path / "sweep.json").write_text(json.dumps(written))
    run(sys.executable, "-m", "kubesweep", "run", tmp_path / "sweep.json", "--dir", tmp_path / "run")

    tenth = ns.until(lambda: [trial for trial in ns.trials()[9:] if trial.status.step])
    first_leader = leader()
    kill(first_leader)
    kill(SYSTEM.pods(SUGGESTION)[0]["metadata"]["name"])
    ns.until(lambda: leader() not in (first_leader, ""))
    ns.release(*tenth)

    assert [trial.spec for trial in ns.succeeded()] == [trial.spec for trial in read_folder(tmp_path / "run")[1]]


@pytest.mark.testbed
def test_a_missing_sidecar_image_is_no_fault_of_the_trial(ns):
    image = SYSTEM.pods(SUGGESTION)[0]["spec"]["containers"][0]["image"]
    run("ctr", "images", "tag", "--force", image, f"{image}-aside")
    run("ctr", "images", "remove", image)
    try:
        ns.apply(manifest(budget={"failures": 0}))
        ns.until(lambda: any("initContainers" in pod["spec"] for pod in ns.pods()))
        ns.says(f"waiting for the image {image}")
    finally:
        run("ctr", "images", "tag", f"{image}-aside", image)

    assert [attempt.reason for attempt in ns.succeeded()[0].status.attempts] == ["NotStarted", "Completed"]
