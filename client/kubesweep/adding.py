"""`add`. Everything is checked before the one request that changes the sweep."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from kubesweep.errors import InputError
from kubesweep.targets import Target, as_target
from kubesweep_api.base import field_errors_in
from kubesweep_api.experiment import NAME_PATTERN, Experiment, ExperimentSpec
from kubesweep_api.names import TrialPhase
from kubesweep_api.parameters import Parameter, by_element, is_active
from kubesweep_api.requests import MAX_ADDED, Requests, configuration_problem
from kubesweep_api.trial import Trial
from kubesweep_api.values import Parameters, Value, as_text, canonical

_MAX_NAME_LENGTH = 63


def add(
    target: Target | str | PathLike[str],
    parameters: Mapping[str, object],
    *,
    like: str | int | None = None,
    name: str | None = None,
) -> tuple[str, Parameters]:
    """Trains one configuration to the end. Returns its Trial's spec.added, and the whole configuration.

    Values that are not given are copied from the trial `like`, which may be "best".
    """
    opened = as_target(target)
    experiment = opened.experiment()
    spec, name = experiment.spec, f"added-{uuid4().hex[:6]}" if name is None else name
    _check_name(name, spec.requests.add or {})
    others = {} if like is None else _trial_like(opened, experiment, str(like)).spec.parameters
    configuration = _completed(_given_values(spec, parameters), others, spec.parameters)
    if problem := configuration_problem(configuration, spec.parameters, spec.constraints):
        hint = ", or copy the rest with --like best or --like TRIAL" if problem.startswith("there is no value") else ""
        raise InputError(problem + hint)
    _check_gpu_hours(opened, experiment)
    opened.request(experiment, Requests(add={name: configuration}))
    return name, configuration


def parse_assignments(words: Iterable[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise InputError(f"got {word!r:.80}; write NAME=VALUE, with no spaces around the =")
        if name in values:
            raise InputError(f"{name} is given twice; remove one")
        values[name] = text
    return values


def _check_name(name: str, taken: Mapping[str, Parameters]) -> None:
    if len(name) > _MAX_NAME_LENGTH or not re.fullmatch(NAME_PATTERN, name):
        remedy = f"use at most {_MAX_NAME_LENGTH} lower-case letters, digits and inner hyphens"
        raise InputError(f"got the name {name!r:.80}; {remedy}")
    if name in taken:
        raise InputError(f"a configuration named {name!r} was already added; choose another name")
    if len(taken) >= MAX_ADDED:
        raise InputError(f"{MAX_ADDED:,} configurations were added, which is the limit; start a new sweep")


def _check_gpu_hours(target: Target, experiment: Experiment) -> None:
    """The trial would be stopped part of the way, and its GPU time wasted."""
    spec = experiment.spec
    if (limit := spec.budget.gpu_hours) is None:
        return
    trials = target.load().trials
    finished = [trial.status.usage.gpu_seconds for trial in trials if trial.status.phase is TrialPhase.SUCCEEDED]
    left = max(limit - experiment.status.gpu_hours, 0)
    if left < spec.trial.repeats * min(finished, default=1) / 3600:
        tried = sum(not (trial.spec.confirms or trial.spec.added) for trial in trials)
        raise InputError(
            f"{left:.3g} of budget.gpuHours ({as_text(limit)}) is left, which is too little for a full training; raise "
            f"it first. So that the search starts nothing new with it, also set budget.trials to {max(tried, 1)}"
        )


def _trial_like(target: Target, experiment: Experiment, name: str) -> Trial:
    if name != "best":
        return target.trial(name)
    if experiment.status.best is None:
        raise InputError(f"{experiment.name} has no best trial yet; name a trial, or give every value")
    return target.trial(experiment.status.best.trial)


def _given_values(spec: ExperimentSpec, given: Mapping[str, object]) -> Parameters:
    """A shaped parameter may be given whole: as a list, or as text with commas."""
    by_name = {name: parameter for parameter in spec.parameters for name in (parameter.name, *parameter.element_names)}
    values: dict[str, object] = {}
    for name, value in given.items():
        parameter = by_name.get(name)
        if parameter is None or name in parameter.element_names:
            values[name] = _typed(parameter, value)
            continue
        items = [item.strip() for item in value.strip("[]").split(",")] if isinstance(value, str) else value
        if not isinstance(items, list | tuple) or len(items) != parameter.shape:
            raise InputError(f"{name} has {parameter.shape} elements, got {value!r:.80}; list that many")
        values |= {each: _typed(parameter, item) for each, item in zip(parameter.element_names, items, strict=True)}
    try:
        return TypeAdapter(Parameters).validate_python(values)
    except ValidationError as error:
        raise InputError(str(field_errors_in(error)[0])) from None


def _typed(parameter: Parameter | None, value: object) -> object:
    """Text is read as the parameter's own type, so that the choice "no" or "007" stays text."""
    # A cell of a data frame is one of numpy's scalars.
    value = value.item() if hasattr(value, "item") else value
    if parameter is None or not isinstance(value, str):
        return value
    choices = {as_text(choice): choice for choice in parameter.values or ()}
    if value in choices:
        return choices[value]
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(value)
    return value


def _completed(given: Parameters, others: Parameters, parameters: Iterable[Parameter]) -> Parameters:
    """Adds the other values, and that of a parameter which has only one, where the parameter is active."""
    configuration, by_name = dict(given), by_element(parameters)
    defaults = {name: only for name, each in by_name.items() if (only := _only_value(each)) is not None} | others
    # A value that is added may make another parameter active.
    while new := [
        n for n in defaults if n in by_name and n not in configuration and is_active(by_name[n], configuration)
    ]:
        configuration |= {name: defaults[name] for name in new}
    return {name: configuration[name] for name in (*by_name, *configuration) if name in configuration}


def _only_value(parameter: Parameter) -> Value | None:
    values = parameter.values or {parameter.min, parameter.max}
    return canonical(only) if len(values) == 1 and (only := next(iter(values))) is not None else None
