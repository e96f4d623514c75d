"""The part of Kubernetes' object metadata that kubesweep reads."""

from datetime import datetime

from kubesweep_api.base import Model


class Metadata(Model):
    name: str
    namespace: str | None = None
    uid: str | None = None
    generation: int | None = None
    resource_version: str | None = None
    creation_timestamp: datetime | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
