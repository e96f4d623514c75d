"""Who may report, and who may have the operator act for them."""

import json

import pytest
import urllib3

from tests.cluster.namespace import FOREVER, GATE, OPERATORS, SYSTEM
from tests.manifests import choices, manifest

AUDIENCE = "--audience=kubesweep.dev/reports"
OPERATOR = "--as=system:serviceaccount:kubesweep:kubesweep-operator"


def token_of(ns, trial, *options):
    pod = ["--bound-object-kind=Pod", f"--bound-object-name={trial.status.attempts[-1].worker}"]
    return ns.kubectl("create", "token", "default", *pod, *options).stdout.strip()


def answers(token, trial, *, value=-1.0, padding=""):
    """The statuses with which the replicas, leading or not, answer a report."""
    report = {"trial": trial, "attempt": 1, "sequence": 2**62, "progress": {"curve": [[1, value]], "tail": padding}}
    body, headers = json.dumps({"report": report}), {"Authorization": f"Bearer {token}"}
    addresses = [pod["status"]["podIP"] for pod in SYSTEM.pods(OPERATORS)]
    return {urllib3.request("POST", f"http://{ip}:8080/v1/sync", body=body, headers=headers).status for ip in addresses}


@pytest.mark.testbed
def test_a_report_is_taken_only_from_the_pod_that_runs_the_attempt(ns):
    ns.apply(manifest(f"echo loss=1; {FOREVER}", parameters=[choices("x", 1, 2)], parallelism=2))
    first, second = ns.running(2, step=1)
    own = token_of(ns, first, AUDIENCE)

    assert answers("nonsense", first.name) == {401}
    assert answers(token_of(ns, first), first.name) == {401}
    assert answers(ns.kubectl("create", "token", "default", AUDIENCE).stdout.strip(), first.name) == {401}
    assert answers(own, second.name) == {403}
    assert answers(own, first.name, padding="x" * 70_000) == {413}
    assert answers(own, first.name, value=10**400) == {400}
    assert answers(own, first.name, value=0.5) == {200}
    ns.until(lambda: [trial.status.objective for trial in ns.trials()] == [0.5, 1])


@pytest.mark.testbed
def test_experiments_with_the_same_name_have_separate_histories(make_namespace):
    here, there = make_namespace(), make_namespace()
    here.apply(manifest(f"echo loss=1; {FOREVER}"))
    there.apply(manifest(f"echo loss=2; {GATE}"))
    stale = token_of(here, *here.running(step=1), AUDIENCE)
    assert answers(stale, "tune-1", value=1) == {200}
    here.kubectl("delete", "sweep", "tune")
    here.apply(manifest(f"echo loss=3; {GATE}"))

    here.until(lambda: [trial.status.objective for trial in here.trials()] == [3])
    assert answers(stale, "tune-1") == {403}
    for ns, loss in ((here, 3), (there, 2)):
        ns.release(*ns.running(step=1))
        assert [trial.status.curve for trial in ns.succeeded()] == [((1, loss),)]


def test_the_trainer_cannot_read_the_sidecars_token(ns):
    script = "echo loss=$(find / -name token -not -path '/proc/*' 2>/dev/null | wc -l)"

    assert ns.complete(manifest(script, pod={"automountServiceAccountToken": False}))[0].status.objective == 0


def test_creating_an_experiment_needs_the_right_to_create_pods(ns):
    ns.kubectl("create", "role", "sweeper", "--verb=*", "--resource=experiments.kubesweep.dev,trials.kubesweep.dev")
    ns.kubectl("create", "rolebinding", "sweeper", "--role=sweeper", "--user=sweeper")
    ns.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
    ns.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
    trial = {"apiVersion": "kubesweep.dev/v1alpha1", "kind": "Trial", "metadata": {"name": "tune-1"}}
    trial["spec"] = {"number": 1, "parameters": {}, "seed": 0}

    for written in (manifest(), trial):
        assert "right to create pods" in ns.apply(written, options=["--as=sweeper"], check=False).stderr
    ns.apply(manifest(suspend=True), options=["--as=editor"])
    assert "right to create pods" in ns.apply(manifest("id"), options=["--as=sweeper"], check=False).stderr
    assert "tune" in ns.kubectl("get", "sweeps", "--as=viewer").stdout


@pytest.mark.parametrize("right", ["get secrets", "list secrets", "create pods --subresource=exec", "patch sweeps"])
def test_the_operator_may_not(right):
    assert SYSTEM.kubectl("auth", "can-i", *right.split(), OPERATOR, check=False).stdout == "no\n"
