"""The JSON export: a Kubernetes `List` of an Experiment and its Trials."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from kubesweep.errors import InputError
from kubesweep.inputs import read_text
from kubesweep.sweep import Sweep
from kubesweep_api.base import FieldError, Model, field_errors_in
from kubesweep_api.experiment import Experiment
from kubesweep_api.names import EXPERIMENT_LABEL, GROUP
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.summary import update_clock

FORMAT_ANNOTATION = f"{GROUP}/export-format"
FORMAT_VERSION = "1"
MAX_MEBIBYTES = 512


class _ListMetadata(Model):
    annotations: dict[str, str] = Field(default_factory=dict)


class _Envelope(Model):
    api_version: str = "v1"
    kind: Literal["List"]
    metadata: _ListMetadata = Field(default_factory=_ListMetadata)


class _List(_Envelope):
    items: list[Annotated[Experiment | Trial, Field(discriminator="kind")]]


def json_lines(sweep: Sweep) -> Iterator[str]:
    """The file's text, with one object on each line. Only the winner of an ended sweep has its holdout."""
    envelope = _Envelope(kind="List", metadata=_ListMetadata(annotations={FORMAT_ANNOTATION: FORMAT_VERSION}))
    yield envelope.model_dump_json().removesuffix("}") + ',"items":[\n'
    # Stop the clock, or the elapsed time of an exported running sweep would keep growing.
    status = update_clock(sweep.experiment.status, None, running=False, now=datetime.now(UTC))
    yield sweep.experiment.replace(status=status).model_dump_json(exclude_none=True)
    winner = sweep.winner.trial if sweep.winner else None
    for trial in sweep.trials:
        hidden = None if (trial.spec.confirms or trial.name) == winner else {"status": {"holdout"}}
        yield ",\n" + trial.model_dump_json(exclude_none=True, exclude=hidden)
    yield "\n]}\n"


def read_json(file: Path) -> Sweep:
    """Reads an export, or what `kubectl get sweep,sweeptrial -o json` prints for one Experiment."""
    data = read_text(file, max_mebibytes=MAX_MEBIBYTES)
    try:
        content = _List.model_validate_json(data)
    except ValidationError as error:
        raise _refusal(file, data, error) from None
    _check_version(file, content)
    experiments = [item for item in content.items if isinstance(item, Experiment)]
    if len(experiments) != 1:
        raise InputError(f"{file}: holds {len(experiments)} Experiments; export exactly one, with its Trials")
    name = experiments[0].name
    trials = (item for item in content.items if isinstance(item, Trial))
    return Sweep.of(
        experiments[0], (t for t in trials if (t.metadata.labels or {}).get(EXPERIMENT_LABEL, name) == name)
    )


def _check_version(file: Path, envelope: _Envelope) -> None:
    version = envelope.metadata.annotations.get(FORMAT_ANNOTATION, FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(f"{file}: has export format {version:.20}, and this reads {FORMAT_VERSION}; upgrade kubesweep")


def _refusal(file: Path, data: str, error: ValidationError) -> InputError:
    try:
        _check_version(file, _Envelope.model_validate_json(data))
    except ValidationError as outer:
        first = outer.errors()[0]
        cause = first["msg"] if first["type"] == "json_invalid" else "it is no Kubernetes List"
        remedy = "give an experiment's name, a run folder such as sweeps/NAME, or a file from `kubesweep export`"
        return InputError(f"{file}: not an export ({cause}); {remedy}")
    field_error = field_errors_in(error)[0]
    # pydantic puts the item's kind in the path, where the file has no such field.
    return InputError(f"{file}: {FieldError(field_error.path[:2] + field_error.path[3:], field_error.message)}")
