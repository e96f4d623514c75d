"""Runs the parts of the translation over each Katib Experiment in some files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from kubesweep.errors import InputError
from kubesweep.katib import collectors, command, history, models, search, space, templates, workloads
from kubesweep.katib.draft import Draft
from kubesweep.manifest.documents import Document, read_documents
from kubesweep.manifest.loading import causes_of
from kubesweep_api.base import FieldError, Json
from kubesweep_api.experiment import Experiment
from kubesweep_api.names import API_VERSION
from kubesweep_suggestion.search import Search

# Katib copies the template into every Trial, so an export of thousands is far larger than a manifest.
MAX_MEBIBYTES = 16
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

ModelT = TypeVar("ModelT", bound=BaseModel)


@dataclass(slots=True)
class Conversion:
    manifests: list[Json] = field(default_factory=list)
    # Each of these starts with a file, a line and a field.
    changes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)


def convert_files(files: Sequence[Path]) -> Conversion:
    """The files together hold the Experiments, and any of their Trials and template ConfigMaps."""
    documents = [document for file in files for document in read_documents(file, max_mebibytes=MAX_MEBIBYTES)]
    experiments = [document for document in documents if document.data.get("kind") == "Experiment"]
    if not experiments:
        envelope = f"`apiVersion: {models.API_VERSION}` and `kind: Experiment`"
        raise InputError(f"{files[0]}:1: no Experiment here; give a file with {envelope}")
    trials = [_parsed(models.Trial, document) for document in documents if document.data.get("kind") == "Trial"]
    conversion = Conversion()
    for document in documents:
        if (kind := document.data.get("kind")) not in ("Experiment", "Trial", "Suggestion"):
            conversion.changes += document.placed(
                [FieldError((), f"this {kind} is not copied; apply it yourself if needed")]
            )
    for document in experiments:
        try:
            draft = _translate(document, documents, trials)
            conversion.manifests.append(_manifest(draft, document))
            conversion.changes += document.placed(draft.changes)
        except InputError as error:
            conversion.obstacles.append(str(error))
    return conversion


def _parsed(model: type[ModelT], document: Document) -> ModelT:
    if (version := document.data.get("apiVersion")) != models.API_VERSION:
        remedy = "this needs no converting" if version == API_VERSION else f"only {models.API_VERSION} can be converted"
        raise document.refusal([FieldError(("apiVersion",), f"got {version!r:.80}; {remedy}")])
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        raise document.refusal(causes_of(error)) from None


def _translate(document: Document, documents: Sequence[Document], trials: Sequence[models.Trial]) -> Draft:
    draft = Draft(_parsed(models.Experiment, document))
    try:
        search.add_objective(draft)
        search.add_budget(draft)
        search.add_algorithm(draft)
        search.add_early_stopping(draft)
        space.add_parameters(draft)
        workloads.add_template(draft, templates.workload_of(draft, documents))
        command.keep_shell_meaning(draft)
        # Before the metrics, whose folder may hold this one.
        collectors.use_checkpoint_dir(draft)
        collectors.add_metrics(draft)
        command.announce_steps(draft)
        history.add_history(draft, trials)
    except FieldError as field_error:
        raise document.refusal([field_error]) from None
    except ValidationError as error:
        raise document.refusal(
            FieldError(("spec", "trialTemplate"), str(cause)) for cause in causes_of(error)
        ) from None
    return draft


def _manifest(draft: Draft, document: Document) -> Json:
    metadata = draft.katib.metadata.model_dump()
    metadata["annotations"].pop(_LAST_APPLIED, None)
    manifest = {
        "apiVersion": API_VERSION,
        "kind": "Experiment",
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": {section: value for section, value in draft.spec.items() if value},
    }
    try:
        Search(Experiment.model_validate(manifest).spec.search())
    except FieldError as field_error:
        raise document.refusal(
            [_in_source(draft, FieldError(("spec", *field_error.path), field_error.message))]
        ) from None
    except ValidationError as error:
        raise document.refusal(_in_source(draft, cause) for cause in causes_of(error)) from None
    return manifest


def _in_source(draft: Draft, field_error: FieldError) -> FieldError:
    """A mistake in the new manifest, at the nearest field of the old one."""
    match field_error.path:
        case ("metadata", *_):
            return field_error
        case ("spec", "parameters", int(index), *_):
            names = [parameter.name for parameter in draft.katib.spec.parameters]
            return FieldError(("spec", "parameters", names.index(list(draft.parameters)[index])), field_error.message)
    return FieldError(("spec",), f"once converted, {field_error}")
