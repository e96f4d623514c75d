"""Trials in the states that tests start from."""

from datetime import UTC, datetime

from kubesweep_api.names import TrialPhase
from kubesweep_api.suggestion import Start
from kubesweep_operator.policy import transitions
from kubesweep_operator.specs.render import revision_of
from tests.manifests import experiment

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def pending(number=1, parameters=None, **spec):
    return transitions.new_trial(experiment(), number, Start(parameters=parameters or {"x": 1}), **spec)


def begun(trial, spec):
    trial = transitions.open_attempt(trial, spec, worker="worker", revision=revision_of(spec), now=NOW)
    return transitions.with_attempt(trial, started_at=NOW)


def finished(number, curve, phase="Succeeded", **spec):
    step, objective = curve[-1] if curve else (None, None)
    status = {"phase": TrialPhase(phase), "curve": tuple(curve), "step": step, "objective": objective}
    return transitions.with_status(pending(number, **spec), **status)
