"""Upgrading, narrowing and removing the Helm release."""

import json

from tests.cluster.disruptive.installation import helm_install
from tests.cluster.namespace import GATE, ROOT, get, run
from tests.manifests import manifest


def serve_the_example_algorithm(ns):
    source = (ROOT / "examples/algorithm/serve.py").read_text()
    ns.kubectl(
        "run", "climb", "--image=kubesweep-examples:dev", "--port=8080", "--expose", "--", "python", "-c", source
    )
    return f"http://climb.{ns.name}.svc:8080"


def test_an_upgrade_disturbs_no_trial_and_can_add_an_algorithm_and_limit_the_namespaces(make_namespace, upgrade):
    inside, outside = make_namespace(), make_namespace()
    inside.apply(manifest(f"echo loss=2; {GATE}; echo loss=1"))
    (trial,) = inside.running(step=1)
    upgrade(namespaces=[inside.name], algorithms={"example.com/climb": serve_the_example_algorithm(inside)})
    outside.apply(manifest())
    inside.release(trial)

    assert [(trial.status.objective, len(trial.status.attempts)) for trial in inside.succeeded()] == [(1, 1)]
    space = [{"name": "x", "type": "float", "min": 0, "max": 1}]
    spec = {"algorithm": {"name": "example.com/climb"}, "budget": {"trials": 4}, "trial": {"reusePods": True}}
    assert (
        len({trial.status.objective for trial in inside.complete(manifest(name="own", parameters=space, **spec))}) == 4
    )
    assert not outside.trials()
    operator = "--as=system:serviceaccount:kubesweep:kubesweep-operator"
    assert outside.kubectl("auth", "can-i", "create", "pods", operator, check=False).stdout == "no\n"


def test_results_survive_an_uninstall_and_the_next_install_brings_the_crds_up_to_date(ns):
    trials = ns.complete(manifest())
    values = json.loads(run("helm", "get", "values", "kubesweep", "-n", "kubesweep", "-o", "json").stdout)
    run("helm", "uninstall", "kubesweep", "-n", "kubesweep")
    outdated = json.dumps([{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}])
    run("kubectl", "patch", "crd", "trials.kubesweep.dev", "--type=json", "-p", outdated)

    assert ns.trials() == trials
    helm_install(values)
    definition = get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/trials.kubesweep.dev")
    assert definition["spec"]["versions"][0]["additionalPrinterColumns"]
