"""The `checkpoints` section of a manifest."""

from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema, field_validator

from kubesweep_api.base import ManifestModel


class Checkpoints(ManifestModel):
    claim_name: Annotated[str, Field(min_length=1, max_length=253)]
    """A PersistentVolumeClaim that every trial pod can mount. `kubesweep run` uses a folder instead."""
    keep: Annotated[Literal["all"] | int, WithJsonSchema({"x-kubernetes-int-or-string": True})] = "all"
    """all, or a number: then only that many of the best finished trials keep their checkpoints."""
    resume_args: Annotated[tuple[Annotated[str, Field(max_length=4096)], ...], Field(max_length=32)] = ()
    """Added to the trainer's arguments only when there is a checkpoint, which ${trial.lastCheckpoint} names."""

    @field_validator("keep", mode="plain")
    @classmethod
    def _check_keep(cls, keep: object) -> object:
        if keep != "all" and not (type(keep) is int and keep >= 1):
            raise ValueError(f"got {keep!r:.80}; write all, or how many of the best to keep, 1 or more")
        return keep
