import json

import pytest

from kubesweep.manifest import load_manifest, read_manifest
from kubesweep.manifest.pod_fields import SCHEMA_FILE
from kubesweep.manifest.pod_schema import schema_from_client
from tests.client.support import MANIFEST, kubesweep, write

CLAIM = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: sweeps}\n"
SERVER_FIELDS = """\
  name: toy
  uid: 0b5c
  generation: 3
  resourceVersion: "812"
  creationTimestamp: 2026-01-01T00:00:00Z
  managedFields: [{manager: kubectl, fieldsV1: {"f:spec": {}}}]
"""
DUMP = MANIFEST.replace("  name: toy\n", SERVER_FIELDS) + "status: {phase: Succeeded, newer: 1}\n"

SAVED = {
    "byte-order mark": "\ufeff" + MANIFEST,
    "Windows line ends": MANIFEST.replace("\n", "\r\n"),
    "comments in other scripts": "# réglages 学習率\n" + MANIFEST.replace("max: 0.1", "max: 0.1\t# верх"),
    "among other documents": f"---\n{CLAIM}---\n# nothing\n--- # ours\n{MANIFEST}---\n",
    "decimal for exponent": MANIFEST.replace("1e-4", "0.0001"),
    "whole float for integer": MANIFEST.replace("trials: 4", "trials: 4.0"),
    "anchor": MANIFEST.replace("max: 4", "max: &n 4").replace("trials: 4", "trials: *n"),
    "empty field": MANIFEST + "  scheduler:\n",
    "kubectl get -o yaml": DUMP,
    "kubectl get, as a List": "apiVersion: v1\nkind: List\nitems:\n- " + DUMP.replace("\n", "\n  "),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_means_the_same(text):
    assert load_manifest(write(text)) == load_manifest(write(MANIFEST))


def test_json_with_tabs_means_the_same():
    clean = read_manifest(write(MANIFEST))
    assert load_manifest(write(json.dumps(clean.document.data, indent="\t"), "m.json")) == clean.experiment


def edited(old, new):
    assert old in MANIFEST
    return MANIFEST.replace(old, new)


MISTAKES = {
    "unknown field": (edited("budget:", "budgett:"), "15: spec.budgett: unknown field; did you mean 'budget'?"),
    "unknown metadata": (edited("name: toy", "name: toy\n  lables: {}"), "5: metadata.lables: unknown field; did you"),
    "Python's spelling": (
        MANIFEST + "  scheduler: {name: asha, max_steps: 9}\n",
        "22: spec.scheduler.max_steps: unknown field; did you mean 'maxSteps'?",
    ),
    "misspelt container field": (
        edited("image:", "imgae:"),
        "20: spec.template.spec.containers[0].imgae: unknown field; did you mean 'image'?",
    ),
    "misspelt deep in the pod": (
        MANIFEST + "      volumes: [{name: data, persistentVolumeClaim: {claim_name: data}}]\n",
        "22: spec.template.spec.volumes[0].persistentVolumeClaim.claim_name: unknown field; did you mean 'claimName'?",
    ),
    "GPUs that would not be asked for": (
        MANIFEST + "          resources: {limit: {nvidia.com/gpu: 1}}\n",
        "22: spec.template.spec.containers[0].resources.limit: unknown field; did you mean 'limits'?",
    ),
    "min above max": (edited("min: 1e-4", "min: 2"), "10: spec.parameters[0].min: min 2 is above max 0.1; swap them"),
    "log from zero": (edited("min: 1e-4", "min: 0"), "10: spec.parameters[0].min: a log scale cannot start at 0"),
    "quoted bound": (edited("1e-4", '"1e-4"'), "10: spec.parameters[0].min: '1e-4' is text, not a number"),
    "named twice": (edited("name: layers", "name: lr"), "13: spec.parameters[1].name: 'lr' is named twice"),
    "n is false": (edited("name: layers", "name: n"), "13: spec.parameters[1].name: YAML reads this as False"),
    "grid over a float": (edited("random", "grid"), "8: spec.parameters[0].step: a grid cannot cover the float"),
    "placeholder": (
        edited("params.lr", "params.lrr"),
        "21: spec.template.spec.containers[0].command[1]: ${params.lrr}",
    ),
    "scheduler as algorithm": (edited("random", "hyperband"), "14: spec.algorithm.name: hyperband decides how long"),
    "missing field": (edited(", direction: minimize", ""), "6: spec.objective.direction: this field is required"),
    "only the search can tell": (MANIFEST + '  constraints:\n    - "layer > 2"\n', "23: spec.constraints[0]"),
    "unknown setting": (edited("random}", "random, settings: {a: 1}}"), "14: spec.algorithm.settings.a: algorithm"),
    "no apiVersion": (edited("apiVersion: kubesweep.dev/v1alpha1\n", ""), "1: apiVersion: this field is required"),
    "no kind": (edited("kind: Experiment\n", ""), "1: kind: this field is required"),
    "wrong kind": (edited("kind: Experiment", "kind: Sweep"), "2: kind: got 'Sweep'; write `kind: Experiment`"),
    "Katib's": (edited("kubesweep.dev/v1alpha1", "kubeflow.org/v1beta1"), "1: apiVersion: this is a Katib manifest"),
    "two Experiments": (f"{MANIFEST}---\n{MANIFEST}", "23: one of 2 Experiments in this file"),
    "second document": (f"{CLAIM}---\n{edited('min: 1e-4', 'min: 2')}", "14: spec.parameters[0].min"),
    "no Experiment": (CLAIM, "1: no Experiment here"),
    "empty": ("", "1: no Experiment here"),
    "UTF-16": (MANIFEST.encode("utf-16"), "1: this is not UTF-8 text; save the file with the encoding UTF-8"),
    "Windows-1252": (edited("max: 0.1", "max: 0.1 # élevé").encode("cp1252"), "11: this is not UTF-8 text"),
}


@pytest.mark.parametrize("command", ["plan", "run"])
@pytest.mark.parametrize(("text", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_exits_2_with_its_line_and_nothing_else(command, text, message, tmp_path):
    result = kubesweep(command, write(text))
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"sweep.yaml:{message}")
    assert not (tmp_path / "sweeps").exists()


@pytest.mark.parametrize("command", ["plan", "run"])
@pytest.mark.parametrize("field", ["nodeSelector", "terminationMessagePathRules"], ids=["misplaced", "newer"])
def test_another_unknown_pod_field_passes_with_a_warning(command, field):
    result = kubesweep(command, write(MANIFEST + f"          {field}: {{any: name}}\n"))
    assert result.exit_code == 0
    assert f"sweep.yaml:22: spec.template.spec.containers[0].{field}: Kubernetes has no such field" in result.stdout


def test_the_pod_fields_are_those_of_the_kubernetes_client():
    assert json.loads(SCHEMA_FILE.read_text()) == schema_from_client(), "run python -m kubesweep.manifest.pod_schema"


def test_faulty_items_are_all_reported_without_blaming_their_list():
    result = kubesweep("plan", write(edited("type: float", "type: real").replace("type: int", "type: whole")))
    assert [line.split(": ")[:2] for line in result.stderr.splitlines()] == [
        ["sweep.yaml:9", "spec.parameters[0].type"],
        ["sweep.yaml:13", "spec.parameters[1].type"],
    ]


@pytest.mark.parametrize(("path", "cause"), [("absent.yaml", "No such file"), (".", "Is a directory")])
def test_an_unreadable_path_is_explained(path, cause):
    result = kubesweep("plan", path)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"{path}: {cause}")
