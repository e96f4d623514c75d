"""What the chart renders. tests/cluster installs it."""

import json

import yaml

from kubesweep_operator.backends.kubernetes.settings import Settings, SidecarSettings
from tests.cluster.namespace import run


def render(*settings, check=True):
    options = [f"--set={setting}" for setting in settings]
    return run(
        "helm",
        "template",
        "kubesweep",
        "helm/kubesweep",
        "-n",
        "kubesweep",
        "--kube-version=1.30.0",
        *options,
        check=check,
    )


def objects(kind, *settings):
    return [item for item in yaml.safe_load_all(render(*settings).stdout) if item and item["kind"] == kind]


def test_the_pod_that_plan_prints_has_the_charts_defaults():
    operator, _ = objects("Deployment")
    settings = Settings.model_validate_json(operator["spec"]["template"]["spec"]["containers"][0]["env"][1]["value"])

    assert settings.sidecar.replace(image="kubesweep") == SidecarSettings()
    assert settings.kept_pods == Settings.model_fields["kept_pods"].default


def test_a_mistyped_value_is_refused():
    assert "replica" in render("operator.replica=1", check=False).stderr


def test_named_namespaces_leave_only_token_reviews_cluster_wide():
    bindings = objects("ClusterRoleBinding", "namespaces={a,b}")

    assert [binding["roleRef"]["name"] for binding in bindings] == ["kubesweep-token-reviews"]


def test_monitoring_is_rendered_on_request():
    everything = [f"{option}.enabled=true" for option in ("serviceMonitor", "prometheusRule", "grafanaDashboard")]
    (monitor,), (rules,), (dashboard,) = (
        objects(kind, *everything) for kind in ("ServiceMonitor", "PrometheusRule", "ConfigMap")
    )

    assert not objects("ServiceMonitor")
    for service in objects("Service"):
        assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert len(rules["spec"]["groups"][0]["rules"]) == 5
    assert json.loads(dashboard["data"]["kubesweep.json"])["panels"]


def test_each_alert_fires_for_its_fault_and_not_for_a_healthy_sweep():
    assert "SUCCESS" in run("promtool", "test", "rules", "tests/chart/alerts.yaml").stdout


def test_a_tag_that_is_a_number_in_a_values_file_keeps_its_digits():
    rendered = run(
        "helm", "template", "helm/kubesweep", "--kube-version=1.30.0", "--values=-", stdin="image: {tag: 20270102}"
    )

    assert '"kubesweep:20270102"' in rendered.stdout
