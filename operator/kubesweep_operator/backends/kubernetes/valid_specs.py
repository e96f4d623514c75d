"""Stores each valid spec of a running Experiment, as a ControllerRevision that is deleted with it.

After an invalid edit, running trials are tracked under the last valid spec. A new leader finds it here.
"""

from kubesweep_api.base import Json
from kubesweep_api.experiment import Experiment
from kubesweep_api.meta import Metadata
from kubesweep_api.names import EXPERIMENT_UID_LABEL
from kubesweep_operator.backends.kubernetes.api import Api, GroupResource
from kubesweep_operator.backends.kubernetes.pods import owned_by
from kubesweep_operator.backends.kubernetes.responses import ignoring


async def save_valid_spec(api: Api, experiment: Experiment) -> None:
    metadata = experiment.metadata
    revision = {
        "apiVersion": "apps/v1",
        "kind": "ControllerRevision",
        "metadata": owned_by(experiment) | {"name": f"sweep-{metadata.uid}-{metadata.generation}"},
        "revision": metadata.generation,
        "data": {"spec": experiment.spec.model_dump(mode="json", exclude_unset=True)},
    }
    # A quota may forbid it. The sweep runs without it, so that is no reason to keep trying.
    with ignoring("AlreadyExists", "Forbidden"):
        await _revisions(api, metadata).create(revision)


async def load_valid_spec(api: Api, metadata: Metadata) -> Json | None:
    stored = [item async for item in _revisions(api, metadata).items(f"{EXPERIMENT_UID_LABEL}={metadata.uid}")]
    return max(stored, key=lambda item: item["revision"])["data"].get("spec") if stored else None


def _revisions(api: Api, metadata: Metadata) -> GroupResource:
    return api.group("apps/v1", "controllerrevisions", metadata.namespace)
