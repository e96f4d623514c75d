"""Fields of a pod template that Kubernetes does not have. A cluster refuses the pod; a local run would ignore them."""

import json
import pathlib
from collections.abc import Iterator
from difflib import get_close_matches

from kubesweep_api.base import FieldError, Path

# By type, the type of each field's value or items; None where Kubernetes has no names of its own further down.
Schema = dict[str, dict[str, str | None]]

ROOT = "V1PodTemplateSpec"
SCHEMA_FILE = pathlib.Path(__file__).with_name("pod_schema.json")
# Strict enough that a newer field which extends a name, as restartPolicyRules did, is not taken for a typo.
_MIN_SIMILARITY, _MAX_EXTRA_LETTERS = 0.8, 2


def check_pod_fields(template: object, path: Path) -> tuple[list[FieldError], list[FieldError]]:
    """The misspelt fields, and the other unknown ones, which may only be newer than this release."""
    misspelt, unknown = [], []
    for field, known in _unknown_fields(template, ROOT, path, json.loads(SCHEMA_FILE.read_bytes())):
        if meant := _likely_field(str(field[-1]), known):
            misspelt.append(FieldError(field, f"unknown field; did you mean {meant!r}?"))
        else:
            remedy = "unless your cluster is newer than kubesweep, check its spelling and indentation"
            unknown.append(FieldError(field, f"Kubernetes has no such field here; {remedy}"))
    return misspelt, unknown


def _unknown_fields(value: object, kind: str, path: Path, schema: Schema) -> Iterator[tuple[Path, list[str]]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_fields(item, kind, (*path, index), schema)
    elif isinstance(value, dict):
        for name, child in value.items():
            if name not in schema[kind]:
                yield (*path, name), list(schema[kind])
            elif inner := schema[kind][name]:
                yield from _unknown_fields(child, inner, (*path, name), schema)


def _likely_field(name: str, known: list[str]) -> str | None:
    candidates = {each.lower(): each for each in known if abs(len(each) - len(name)) <= _MAX_EXTRA_LETTERS}
    nearest = get_close_matches(name.lower(), candidates, n=1, cutoff=_MIN_SIMILARITY)
    return candidates[nearest[0]] if nearest else None
