"""A long sweep under a seeded stream of faults. Its pods are reused, so that a fault nearly always hits a trainer."""

import random
from collections import Counter

import pytest

from tests.cluster.disruptive.installation import is_whole, kill, restart_api_server
from tests.cluster.namespace import SUGGESTION, SYSTEM, leader, resumable, resumable_loss
from tests.manifests import manifest

TRIALS = 200
PARALLELISM = 6
FAULTS = ["evict"] * 23 + ["force-delete"] * 23 + ["operator", "suggestion", "suggestion", "API server"]


def inflict(fault, ns, generator):
    if fault == "API server":
        restart_api_server()
    elif fault == "operator":
        kill(leader())
    elif fault == "suggestion":
        SYSTEM.until(is_whole)
        kill(SYSTEM.pods(SUGGESTION)[0]["metadata"]["name"])
    else:

        def victims():
            return [
                pod
                for pod in ns.live_pods()
                if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
            ]

        name = generator.choice(ns.until(victims))["metadata"]["name"]
        if fault == "evict":
            ns.evict(name)
        else:
            ns.kubectl("delete", "pod", name, "--force", "--grace-period=0", "--ignore-not-found")


@pytest.mark.testbed
def test_every_result_of_a_sweep_under_fire_is_what_its_script_computes(ns, claim):
    spec = {
        "parameters": [{"name": "x", "type": "int", "min": 0, "max": 9999}],
        "algorithm": {"name": "random"},
        "scheduler": {"name": "asha", "maxSteps": 9},
        "checkpoints": {"claimName": "sweeps"},
        "metrics": {"step": "epoch"},
        "parallelism": PARALLELISM,
        "budget": {"trials": TRIALS, "failures": 0},
        "trial": {"reusePods": True},
    }
    ns.apply(manifest(resumable(0.4), **spec))
    generator = random.Random(1)
    for done, fault in enumerate(generator.sample(FAULTS, len(FAULTS))):
        ns.until(lambda done=done: len(ns.trials()) >= 3 * done, every=0.5)
        assert not ns.status().phase.ended
        inflict(fault, ns, generator)

    trials = ns.succeeded(timeout=900, every=1)
    assert len({trial.spec.parameters["x"] for trial in trials}) == len(trials) == TRIALS
    for trial in trials:
        assert trial.status.step == trial.allotted_steps
        assert trial.status.objective == resumable_loss(trial, trial.status.step)
        assert all(value == resumable_loss(trial, step) for step, value in trial.status.curve)
        assert (claim / trial.status.checkpoint / "epoch").read_text() == f"{trial.allotted_steps}\n"
    assert ns.status().best.parameters["x"] == min(trial.spec.parameters["x"] for trial in trials)
    assert Counter(attempt.reason for trial in trials for attempt in trial.status.attempts)["Interrupted"] >= 20
    assert not ns.live_pods()
