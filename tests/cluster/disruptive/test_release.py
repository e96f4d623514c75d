"""Upgrading, narrowing and removing the Helm release."""

import json
import shutil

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


def test_an_upgrade_changes_the_crds_and_results_survive_an_uninstall(ns, tmp_path):
    def short_names():
        return get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/trials.kubesweep.dev")["spec"]["names"][
            "shortNames"
        ]

    trials = ns.complete(manifest())
    values = json.loads(run("helm", "get", "values", "kubesweep", "-n", "kubesweep", "-o", "json").stdout)
    other_version = shutil.copytree(ROOT / "helm/kubesweep", tmp_path / "chart")
    definition = other_version / "files/crds/trials.yaml"
    definition.write_text(definition.read_text().replace("- sweeptrials", "- othertrials"))
    helm_install(values, other_version)
    assert "othertrials" in short_names()

    run("helm", "uninstall", "kubesweep", "-n", "kubesweep")
    assert ns.trials() == trials
    helm_install(values)
    assert "sweeptrials" in short_names()
