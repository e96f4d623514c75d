"""Trials of several pods."""

import pytest

from tests.cluster.namespace import FOREVER, GATE
from tests.manifests import choices, manifest

# Rank 0 reports what rank 1 sends it over the rendezvous address.
MEET = (
    "if [ $RANK = 0 ]; then nc -l -p $MASTER_PORT; "
    "else echo loss=99; until echo loss=$WORLD_SIZE | nc $PET_MASTER_ADDR $PET_MASTER_PORT; do sleep 0.3; done; fi"
)
TWO = {"trial": {"nodes": 2}}


def test_the_nodes_find_each_other_and_are_accounted_as_one(ns):
    gpu = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
    trials = ns.complete(manifest(MEET, container=gpu, parameters=[choices("x", 1, 2)], **TWO))

    assert [(trial.status.curve, trial.status.attempts[0].gpus) for trial in trials] == [(((1, 2),), 2)] * 2
    assert len(ns.pods("kubesweep.dev/trial=tune-1")) == 2
    ns.kubectl("delete", "sweep", "tune")
    ns.until(lambda: not ns.kubectl("get", "services,pods", "-o", "name").stdout)


def test_one_nodes_crash_fails_the_trial_and_ends_the_others(ns):
    ns.apply(manifest(f"[ $RANK = 1 ] && echo bad shard && exit 7; echo loss=1; {FOREVER}", **TWO))

    assert "exit code 7: bad shard" in ns.ended().message
    assert not ns.live_pods()


def test_one_nodes_deletion_runs_the_trial_again(ns):
    ns.apply(manifest(f"trap 'exit 0' TERM; echo loss=1; {GATE}", budget={"failures": 0}, **TWO))
    (trial,) = ns.running(step=1)
    ns.kubectl("delete", "pod", f"{trial.status.attempts[0].worker}-1", "--wait=false")

    ns.until(lambda: [attempt.reason for attempt in ns.trials()[0].status.attempts] == ["Interrupted", None])
    ns.until(lambda: [pod["metadata"]["name"][:8] for pod in ns.live_pods()] == ["tune-1-2"] * 2)


@pytest.mark.testbed
def test_a_half_placed_trial_holds_up_its_sweeps_next_and_then_gives_its_node_back(ns):
    apart = {
        "labelSelector": {"matchLabels": {"kubesweep.dev/experiment": "tune"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    pod = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}
    ns.apply(manifest(f"trap exit TERM; {FOREVER}", pod=pod, parameters=[choices("x", 1, 2)], parallelism=2, **TWO))

    ns.says("waiting for a node")
    first_pods = {pod["metadata"]["name"] for pod in ns.pods()}
    assert len(first_pods) == 2
    ns.until(lambda: not first_pods & {pod["metadata"]["name"] for pod in ns.live_pods()})
    assert (ns.trials()[0].status.attempts[0].reason, ns.status().trials.failed) == ("NotStarted", 0)
