"""The CustomResourceDefinitions, derived from the models."""

from pydantic import BaseModel

from kubesweep_api.admission import EXPERIMENT_RULES, TRIAL_RULES
from kubesweep_api.base import Json
from kubesweep_api.experiment import Experiment
from kubesweep_api.names import GROUP, VERSION
from kubesweep_api.trial import Trial

_AGE = ("Age", "date", ".metadata.creationTimestamp", 0)
_EXPERIMENT_COLUMNS = (
    ("Phase", "string", ".status.phase", 0),
    ("Trials", "integer", ".status.trials.total", 0),
    ("Best", "number", ".status.best.objective", 0),
    ("GPU-hours", "number", ".status.gpuHours", 0),
    _AGE,
    ("Message", "string", ".status.message", 1),
)
_TRIAL_COLUMNS = (
    ("Phase", "string", ".status.phase", 0),
    ("Objective", "number", ".status.objective", 0),
    ("Step", "number", ".status.step", 0),
    ("Reason", "string", ".status.reason", 0),
    _AGE,
    ("Parameters", "string", ".spec.parameters", 1),
)
_WAITING_MESSAGE = "waiting for the operator; if this lasts, check that it runs and serves this namespace"
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def definitions() -> list[Json]:
    return [
        _definition(Experiment, "sweep", _EXPERIMENT_COLUMNS, EXPERIMENT_RULES),
        _definition(Trial, "sweeptrial", _TRIAL_COLUMNS, TRIAL_RULES),
    ]


def structural_schema(model: type[BaseModel]) -> Json:
    """The model's schema in the subset that Kubernetes takes: no references, no unions, no null.

    It sets no defaults either, so that a stored spec is the one that was applied.
    """
    schema = model.model_json_schema()
    return _flatten(schema, schema.pop("$defs"))


def _definition(
    model: type[BaseModel],
    short_name: str,
    columns: tuple[tuple[str, str, str, int], ...],
    rules: dict[str, list[Json]],
) -> Json:
    schema = structural_schema(model)
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    # A default gives a new object a phase without a write by the operator.
    schema["properties"]["status"]["default"] = {"phase": "Pending"} | (
        {"message": _WAITING_MESSAGE} if model is Experiment else {}
    )
    for path, validations in rules.items():
        node = schema
        for key in filter(None, path.split(".")):
            node = node["items"] if key == "[]" else node["properties"][key]
        node["x-kubernetes-validations"] = validations
    kind, singular = model.__name__, model.__name__.lower()
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path, "priority": priority}
            for name, kind, path, priority in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        # Deleting a CRD deletes every result, so `helm uninstall` must leave it.
        "metadata": {"name": f"{singular}s.{GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "singular": singular,
                "plural": f"{singular}s",
                "shortNames": [short_name, f"{short_name}s"],
            },
            "versions": [version],
        },
    }


def _flatten(node: Json, definitions: Json) -> Json:
    node = dict(node)
    if variants := node.pop("anyOf", None):
        (only,) = (variant for variant in variants if variant != {"type": "null"})
        return _flatten(only | node, definitions)
    if reference := node.pop("$ref", None):
        return _flatten(definitions[reference.rpartition("/")[2]] | node, definitions)
    node.pop("title", None)
    node = {_BOUNDS.get(key, key): value for key, value in node.items()}
    for bound in ("Minimum", "Maximum"):
        if f"exclusive{bound}" in node:
            node |= {bound.lower(): node[f"exclusive{bound}"], f"exclusive{bound}": True}
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if (default := node.pop("default", None)) and "description" in node:
        node["description"] += f" Default: {default}."
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _flatten(node[key], definitions)
    if "properties" in node:
        node["properties"] = {name: _flatten(child, definitions) for name, child in node["properties"].items()}
    return node
