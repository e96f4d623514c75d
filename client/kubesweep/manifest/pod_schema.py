"""`python -m kubesweep.manifest.pod_schema` copies a pod template's field names from Kubernetes' client.

The client's own models take half as long to import as all of `plan` takes to run.
"""

import json
import re

from kubernetes import client

from kubesweep.manifest.pod_fields import ROOT, SCHEMA_FILE, Schema


def schema_from_client() -> Schema:
    schema: Schema = {}
    waiting = {ROOT}
    while waiting:
        model = getattr(client, name := waiting.pop())
        inner = {field: re.fullmatch(r"(?:List\[)?(\w*V1\w+)\]?", kind) for field, kind in model.openapi_types.items()}
        schema[name] = {model.attribute_map[field]: match and match[1] for field, match in inner.items()}
        waiting |= set(filter(None, schema[name].values())) - schema.keys()
    return schema


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in sorted(schema_from_client().items()))
    SCHEMA_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
