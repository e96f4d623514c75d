"""Katib's finished Trials, as results that inform the new search."""

import math
from collections.abc import Sequence

from kubesweep.katib import models
from kubesweep.katib.draft import Draft
from kubesweep.katib.space import listed_value
from kubesweep_api.base import Json
from kubesweep_api.values import canonical

MAX_RESULTS = 5000


def add_history(draft: Draft, trials: Sequence[models.Trial]) -> None:
    """Without its Trials, an exported Experiment still holds its best one."""
    own = [trial for trial in trials if _belongs(trial, draft.katib.metadata)]
    outcomes = [
        models.Outcome(parameter_assignments=trial.spec.parameter_assignments, observation=trial.status.observation)
        for trial in own
        # Katib does not record how far a trial that it stopped had come, so that score compares with no other.
        if trial.status.conditions and trial.status.conditions[-1].type == "Succeeded"
    ]
    outcomes = outcomes if own else [draft.katib.status.current_optimal_trial]
    results = [result for outcome in outcomes if (result := _result(draft, outcome))][-MAX_RESULTS:]
    if results and draft.checkpoint_dir is not None:
        draft.note((), "earlier Trials are left out, since a pbt trial's score is not its parameters' alone")
    elif results:
        draft.spec["warmStart"]["results"] = results
        source = f"{len(results)} of {len(own)} Trials, those that succeeded," if own else "the best trial so far"
        draft.note((), f"warmStart.results has {source} to inform the search; they use no budget")
    elif own:
        draft.note((), f"none of the {len(own)} Trials succeeded with a number, so there is no warm start")


def _belongs(trial: models.Trial, experiment: models.Metadata) -> bool:
    namespaces = {trial.metadata.namespace, experiment.namespace} - {None}
    return (
        trial.metadata.labels.get(models.EXPERIMENT_LABEL, experiment.name) == experiment.name and len(namespaces) < 2
    )


def _result(draft: Draft, outcome: models.Outcome) -> Json | None:
    objective = draft.katib.spec.objective
    scores = {metric.name: metric for metric in outcome.observation.metrics}
    field = objective.best if draft.spec["objective"]["aggregate"] == "best" else "latest"
    assigned = {pair.name: pair.value for pair in outcome.parameter_assignments}
    try:
        result: Json = {
            "parameters": {
                ours["name"]: listed_value(assigned[name]) if "values" in ours else _number(assigned[name])
                for name, ours in draft.parameters.items()
            },
            "objective": _number(getattr(scores[objective.objective_metric_name], field)),
        }
        if draft.resource and (step := _number(assigned[draft.resource])) < draft.spec["scheduler"]["maxSteps"]:
            result["step"] = step
    except (KeyError, ValueError):
        return None
    return result


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return int(number) if isinstance(canonical(number), int) else number
