"""Watches Experiments and pods with kopf. The handlers only pass each event to the controller."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any, cast

import kopf

from kubesweep_api.names import EXPERIMENT_UID_LABEL, GROUP, VERSION
from kubesweep_operator.backends.kubernetes.controller import Controller


class NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """kopf copies each object twice for change handlers, though we have none. docs/architecture.md has the cost."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


async def start_watching(controller: Controller, namespaces: tuple[str, ...]) -> Collection[asyncio.Task[Any]]:
    """Returns kopf's tasks, none of which should ever end. It takes over SIGINT and SIGTERM."""
    registry = kopf.OperatorRegistry()
    _register(registry, (GROUP, VERSION, "experiments"), controller.on_experiment)
    _register(registry, ("", "v1", "pods"), controller.on_pod)

    # It runs again on a 401, which is how a rotated token is picked up.
    @kopf.on.login(registry=registry)
    def login(**context: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_with_service_account(**context) or kopf.login_with_kubeconfig(**context)

    settings = kopf.OperatorSettings()
    settings.persistence.diffbase_storage = NoDiffs()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.chunk_size = 500
    settings.watching.label_selectors["v1", "pods"] = EXPERIMENT_UID_LABEL
    settings.networking.error_backoffs = [0.2, *[1] * 60]
    settings.queueing.idle_timeout = 1
    return await kopf.spawn_tasks(
        registry=registry,
        settings=settings,
        # kopf's peering is not needed: only the holder of the Lease gets here.
        standalone=True,
        # By default, kopf looks up the user's name, and our user has none.
        identity=cast(Any, "kubesweep"),
        clusterwide=not namespaces,
        namespaces=namespaces,
    )


def _register(registry: kopf.OperatorRegistry, resource: tuple[str, str, str], observe: Callable[..., None]) -> None:
    # The handler returns None because kopf patches any result into the object's status.
    @kopf.on.event(*resource, id=resource[2], registry=registry)
    async def on_event(*, event: kopf.RawEvent, **_: Any) -> None:
        observe(event["object"], deleted=event["type"] == "DELETED")
