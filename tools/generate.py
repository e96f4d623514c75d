"""Writes the files that are derived from the models: the CRDs, the editors' schema and the field reference."""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from kubesweep_api.base import Json
from kubesweep_api.crd import definitions, structural_schema
from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial

ROOT = Path(__file__).parent.parent
NOTICE = "Generated from the models in api/ by `make generate`."


def generated_files() -> Iterator[tuple[Path, str]]:
    for definition in definitions():
        # Through JSON, so that no part is shared and written as an alias.
        text = f"# {NOTICE}\n" + yaml.safe_dump(json.loads(json.dumps(definition)), sort_keys=False, width=120)
        for folder in ("crds", "helm/kubesweep/files/crds"):
            yield ROOT / folder / f"{definition['spec']['names']['plural']}.yaml", text
    yield ROOT / "docs/experiment.schema.json", json.dumps(_editor_schema(), indent=1) + "\n"
    yield ROOT / "docs/manifest.md", _reference()


def _editor_schema() -> Json:
    schema = structural_schema(Experiment)
    schema["properties"] |= {"metadata": {"type": "object", "required": ["name"]}, "status": {"type": "object"}}
    return {"$schema": "http://json-schema.org/draft-04/schema#", **_closed(schema)}


def _closed(node: Json) -> Json:
    """Makes editors flag unknown fields, except where the API server would keep them."""
    if "items" in node:
        return node | {"items": _closed(node["items"])}
    if "properties" not in node or node.get("x-kubernetes-preserve-unknown-fields"):
        return node
    properties = {name: _closed(child) for name, child in node["properties"].items()}
    return node | {"properties": properties, "additionalProperties": False}


def _reference() -> str:
    experiment, trial = (structural_schema(model)["properties"] for model in (Experiment, Trial))
    sections = {
        "Experiment spec": experiment["spec"],
        "Experiment status": experiment["status"],
        "Trial spec": trial["spec"],
        "Trial status": trial["status"],
    }
    lines = [
        "# Field reference",
        "",
        f"<!-- {NOTICE} -->",
        "",
        "`kubectl explain sweep.spec` prints the same. For completion in an editor, point it at",
        "[experiment.schema.json](experiment.schema.json). [Trials](trials.md) covers the placeholders.",
    ]
    for title, schema in sections.items():
        lines += ["", f"## {title}", "", "| Field | Type | Meaning |", "| --- | --- | --- |", *_rows(schema, "")]
    return "\n".join(lines) + "\n"


def _rows(schema: Json, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        if "description" not in field:
            continue
        required = ", required" if name in schema.get("required", ()) else ""
        meaning = " ".join(field["description"].split()).replace("$", "\\$")
        yield f"| `{prefix}{name}` | {_type(field)}{required} | {meaning} |"
        yield from _rows(field.get("items", field), f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def _type(field: Json) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if limit := field.get("maxItems"):
        return f"list of up to {limit:,}"
    kind = str(field.get("type", "value")).replace("array", "list")
    return f"{kind} up to {field['maximum']:,}" if field.get("maximum", 1e9) < 1e9 else kind


if __name__ == "__main__":
    for path, text in generated_files():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
