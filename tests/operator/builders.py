"""Trials in the states that tests start from."""

from datetime import UTC, datetime

from kubesweep_api.names import TrialPhase
from kubesweep_api.suggestion import Start
from kubesweep_operator import trials
from kubesweep_operator.render import revision_of
from tests.manifests import experiment

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def pending(number=1, parameters=None, **spec):
    return trials.new_trial(experiment(), number, Start(parameters=parameters or {"x": 1}), **spec)


def begun(trial, spec):
    trial = trials.open_attempt(trial, spec, worker="worker", revision=revision_of(spec), now=NOW)
    return trials.with_attempt(trial, started_at=NOW)


def finished(number, curve, phase="Succeeded", **spec):
    step, objective = curve[-1] if curve else (None, None)
    status = {"phase": TrialPhase(phase), "curve": tuple(curve), "step": step, "objective": objective}
    return trials.with_status(pending(number, **spec), **status)
