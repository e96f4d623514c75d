"""Fills a trial's values into the pod template."""

import json
from collections.abc import Mapping
from hashlib import blake2b

from kubesweep_api.base import Json, Path
from kubesweep_api.experiment import Experiment, ExperimentSpec
from kubesweep_api.placeholders import PARAMS_VARIABLE, TRIAL_VARIABLES, map_strings, removable_arguments, substitute
from kubesweep_api.template import argv_of, gpus_of
from kubesweep_api.trial import Trial
from kubesweep_api.values import as_text
from kubesweep_sidecar.protocol import Folders

# Raise it when a reused pod from before an upgrade could not run a new assignment. Such pods are then replaced.
_WORKER_PROTOCOL = 2
UNBUFFERED = {"name": "PYTHONUNBUFFERED", "value": "1"}


def training_steps(spec: ExperimentSpec, trial: Trial) -> int | None:
    """The length of the training, from which the script computes its schedule. Less only if it has to exit sooner."""
    full, allotted = spec.scheduler.max_steps, trial.allotted_steps
    is_full = allotted in (None, full) or spec.pauses_from_outside or spec.uses_pause_at
    return (full or allotted) if is_full else allotted


def placeholder_values(spec: ExperimentSpec, trial: Trial, folders: Folders) -> dict[str, str]:
    """The text of each placeholder, by the name between its braces. An inactive parameter may have none."""
    given = trial.spec.parameters
    values = {
        "trial.name": trial.name,
        "trial.seed": str(trial.spec.seed),
        "trial.steps": (steps := training_steps(spec, trial)) and str(steps),
        "trial.pauseAt": (rung := trial.allotted_steps or steps) and str(rung),
        "trial.checkpointDir": folders.checkpoint,
        "trial.dir": folders.trial,
    }
    texts = {name: text for name, text in values.items() if text}
    for parameter in spec.parameters:
        elements = parameter.element_names
        if elements[0] in given:
            if parameter.shape is not None:
                texts[f"params.{parameter.name}"] = _compact([given[name] for name in elements])
            texts |= {f"params.{name}": as_text(given[name]) for name in elements}
        elif parameter.inactive_value is not None:
            texts |= {f"params.{name}": as_text(parameter.inactive_value) for name in (parameter.name, *elements)}
    return texts


def environment(trial: Trial, values: Mapping[str, str]) -> dict[str, str]:
    variables = {variable: values[name] for name, variable in TRIAL_VARIABLES.items() if name in values}
    return variables | {PARAMS_VARIABLE: _compact(trial.spec.parameters)}


def dropped_arguments(container: Json, values: Mapping[str, str]) -> tuple[int, ...]:
    """Where in the container's argv the inactive parameters and their flags are."""
    removable = removable_arguments(argv_of(container))
    return tuple(index for name, indices in removable if name not in values for index in indices)


def render_template(spec: ExperimentSpec, trial: Trial, folders: Folders) -> Json:
    """The template as this trial runs it, with the trainer's environment. Its `$(VAR)` are yet to be expanded."""
    values = placeholder_values(spec, trial, folders)
    escaped = {name: escape(text) for name, text in values.items()}
    template: Json = map_strings(
        spec.template, lambda path, text: substitute(text, escaped if _is_expanded(path) else values)
    )
    for group in ("containers", "initContainers"):
        for written, rendered in zip(
            spec.template["spec"].get(group, ()), template["spec"].get(group, ()), strict=True
        ):
            _drop_arguments(rendered, dropped_arguments(written, values))
    add_environment(template["spec"]["containers"][spec.trainer_index], environment(trial, values))
    return template


def standalone_template(experiment: Experiment, trial: Trial) -> Json:
    """The template for training this configuration in full outside a sweep, with its folders in the working one."""
    spec = experiment.spec
    in_full = trial.replace(status=trial.status.replace(allotted_steps=spec.scheduler.max_steps))
    return render_template(spec, in_full, Folders(trial=".", checkpoint="checkpoint" if spec.checkpoints else None))


def add_environment(container: Json, variables: Mapping[str, str]) -> None:
    # Ours come first, so that the template's own variables can refer to them or override them.
    own = container.get("env", [])
    taken = {variable["name"] for variable in own}
    ours = [{"name": name, "value": escape(value)} for name, value in variables.items()] + [UNBUFFERED]
    container["env"] = [variable for variable in ours if variable["name"] not in taken] + own


def escape(text: str) -> str:
    """Protects text from Kubernetes' expansion of `$(VAR)`."""
    return text.replace("$", "$$")


def gpus_for(spec: ExperimentSpec, trial: Trial) -> float:
    values = placeholder_values(spec, trial, Folders(trial=""))
    pod = spec.template["spec"]
    resources = [{"resources": container.get("resources", {})} for container in pod["containers"]]
    containers = map_strings(resources, lambda _, text: substitute(text, values))
    return gpus_of(pod | {"containers": containers}) * spec.trial.nodes


def revision_of(spec: ExperimentSpec) -> str:
    """A hash of what a pod is built from and cannot change in it later."""
    parts = spec.model_dump(
        mode="json",
        include={
            "template": True,
            "metrics": True,
            "objective": {"metric"},
            "checkpoints": {"claim_name"},
            "trial": {"container", "reuse_pods", "nodes"},
        },
    )
    return blake2b(json.dumps([_WORKER_PROTOCOL, parts], sort_keys=True).encode(), digest_size=5).hexdigest()


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _is_expanded(path: Path) -> bool:
    if path[:2] not in (("spec", "containers"), ("spec", "initContainers")):
        return False
    return path[3] in ("command", "args") or (path[3] == "env" and path[5:] == ("value",))


def _drop_arguments(container: Json, dropped: tuple[int, ...]) -> None:
    start = 0
    for field in ("command", "args"):
        if arguments := container.get(field):
            container[field] = [text for index, text in enumerate(arguments, start) if index not in dropped]
            start += len(arguments)
