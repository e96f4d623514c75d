"""A sweep that waits says why, spends nothing on it, and goes on once the cause is gone."""

import json

import pytest

from kubesweep_operator.policy.restarts import STUCK_SECONDS
from tests.cluster.namespace import GATE
from tests.manifests import BUSYBOX, choices, manifest

STRICT = {"budget": {"failures": 0}}


def test_for_quota(ns):
    ns.kubectl("create", "quota", "pods", "--hard=pods=0")
    ns.apply(manifest(**STRICT))

    assert ns.says("exceeded quota").phase == "Pending"
    ns.kubectl("delete", "quota", "pods")
    assert len(ns.succeeded()[0].status.attempts) == 1


def test_not_for_a_quota_that_its_own_finished_pods_fill(ns):
    ns.kubectl("create", "quota", "pods", "--hard=count/pods=2")

    assert len(ns.complete(manifest(parameters=[choices("x", 1, 2, 3)]))) == 3


def test_for_an_image_whose_name_is_then_corrected(ns):
    ns.apply(manifest(container={"image": "testbed.local/absent:1", "imagePullPolicy": "Never"}, **STRICT))

    ns.says("waiting for the image testbed.local/absent:1")
    ns.apply(manifest(container={"image": BUSYBOX}, **STRICT))
    assert len(ns.succeeded()) == 1


def test_for_gpus(ns):
    ns.apply(manifest(container={"resources": {"limits": {"nvidia.com/gpu": 64}}}, **STRICT))

    assert ns.says("Insufficient nvidia.com/gpu").gpu_hours == 0
    ns.apply(manifest(container={"resources": {"limits": {"nvidia.com/gpu": 1}}}, **STRICT))
    (trial,) = ns.succeeded()
    assert [attempt.started_at is not None for attempt in trial.status.attempts] == [False, True]


@pytest.mark.testbed
def test_for_a_claim(ns, volume):
    ns.apply(manifest(checkpoints={"claimName": "sweeps"}, **STRICT))

    ns.says('persistentvolumeclaim "sweeps" not found')
    ns.make_claim(volume)
    assert len(ns.succeeded()) == 1


def test_for_a_config_map(ns):
    volumes = {"volumes": [{"name": "code", "configMap": {"name": "script"}}]}
    ns.apply(manifest(container={"volumeMounts": [{"name": "code", "mountPath": "/code"}]}, pod=volumes, **STRICT))

    ns.says("volumes (configMap script)")
    ns.kubectl("create", "configmap", "script")
    assert len(ns.succeeded()) == 1


@pytest.mark.first
def test_without_holding_a_gpu_for_long_if_a_volume_stays_missing(ns):
    trainer = {"volumeMounts": [{"name": "code", "mountPath": "/code"}], "resources": {"limits": {"nvidia.com/gpu": 1}}}
    ns.apply(
        manifest(container=trainer, pod={"volumes": [{"name": "code", "configMap": {"name": "script"}}]}, **STRICT)
    )

    ns.until(lambda: "could not start: its pod was deleted" in ns.status().message, timeout=STUCK_SECONDS + 120)
    assert "configMap script" in ns.status().message
    ns.until(lambda: not ns.pods())
    ns.kubectl("create", "configmap", "script")
    (trial,) = ns.succeeded(timeout=180)
    assert [attempt.reason for attempt in trial.status.attempts] == ["NotStarted", "Completed"]
    assert STUCK_SECONDS <= trial.status.usage.lost_gpu_seconds < STUCK_SECONDS + 60


def test_a_pod_that_cannot_reach_the_operator_is_named_and_its_result_still_arrives(ns):
    no_dns = {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
    ns.apply(manifest(f"echo loss=1; {GATE}", pod=no_dns, **STRICT))

    ns.says("let trial pods reach the operator")
    ns.release(*ns.running())
    assert ns.succeeded()[0].status.objective == 1


def test_in_a_queue(ns):
    written = manifest(pod={"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}, budget={"duration": "1h"})
    written["spec"]["template"]["metadata"] = {"labels": {"kueue.x-k8s.io/queue-name": "research"}}
    ns.apply(written)

    assert ns.says("queued, held by the scheduling gate kueue.x-k8s.io/admission").start_time is None
    (pod,) = ns.pods("kueue.x-k8s.io/queue-name=research")
    ns.kubectl("patch", "pod", pod["metadata"]["name"], "-p", json.dumps({"spec": {"schedulingGates": None}}))
    assert len(ns.succeeded()) == 1
