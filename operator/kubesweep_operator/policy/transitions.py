"""Makes Trials and moves them between phases at the operator's own will."""

from datetime import datetime
from hashlib import blake2b
from typing import Any

from kubesweep_api.experiment import Experiment, ExperimentSpec
from kubesweep_api.meta import Metadata
from kubesweep_api.names import EXPERIMENT_LABEL, EXPERIMENT_UID_LABEL, TrialPhase, TrialReason, trial_name
from kubesweep_api.suggestion import Start
from kubesweep_api.trial import Attempt, Parent, Trial, TrialSpec
from kubesweep_api.values import as_text
from kubesweep_operator.specs.render import gpus_for

MAX_ATTEMPTS_KEPT = 32


def derive_seed(*parts: object) -> int:
    """Below 2^31, which every library takes as a seed."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=4).digest()) >> 1


def labels_of(experiment: Experiment) -> dict[str, str]:
    return {EXPERIMENT_LABEL: experiment.name, EXPERIMENT_UID_LABEL: experiment.metadata.uid or ""}


def new_trial(experiment: Experiment, number: int, start: Start, **overrides: Any) -> Trial:
    spec = TrialSpec(
        number=number,
        parameters=start.parameters,
        seed=derive_seed(experiment.spec.algorithm.seed, number),
        steps=start.steps,
        rungs=start.rungs,
        notes=start.notes,
    )
    name = trial_name(experiment.name, number)
    metadata = Metadata(name=name, namespace=experiment.metadata.namespace, labels=labels_of(experiment))
    return Trial(metadata=metadata, spec=spec.replace(**overrides))


def fork_point(parent: Trial, step: float | None) -> Parent | None:
    """The pause of `parent` at or next after `step`, or its latest pause."""
    pauses = [
        Parent(trial=parent.name, attempt=attempt.number, step=attempt.to_step or 0)
        for attempt in parent.status.attempts
        if attempt.reason is TrialReason.REACHED_RUNG
    ]
    if step is None:
        return pauses[-1] if pauses else None
    return next((pause for pause in pauses if pause.step >= step), None)


def with_status(trial: Trial, **changes: Any) -> Trial:
    return trial.replace(status=trial.status.replace(**changes))


def with_attempt(trial: Trial, **changes: Any) -> Trial:
    """Changes the latest attempt."""
    *earlier, latest = trial.status.attempts
    return with_status(trial, attempts=(*earlier, latest.replace(**changes)))


def next_attempt_number(trial: Trial) -> int:
    return trial.status.attempts[-1].number + 1 if trial.status.attempts else 1


def worker_name(experiment: Experiment, trial: Trial) -> str:
    """The name of a worker made for the trial's next attempt. The hash sets a recreated Experiment's pods apart."""
    incarnation = blake2b((experiment.metadata.uid or "").encode(), digest_size=2).hexdigest()
    return f"{trial.name}-{next_attempt_number(trial)}-{incarnation}"


def open_attempt(trial: Trial, spec: ExperimentSpec, *, worker: str, revision: str, now: datetime) -> Trial:
    status, parent = trial.status, trial.spec.parent
    inherited = parent.step if parent else 0
    attempt = Attempt(
        number=next_attempt_number(trial),
        worker=worker,
        revision=revision,
        gpus=gpus_for(spec, trial),
        from_step=(status.step or inherited) if status.checkpoint else inherited,
        created_at=now,
    )
    return with_status(trial, attempts=(*status.attempts, attempt)[-MAX_ATTEMPTS_KEPT:])


def stop(trial: Trial, reason: TrialReason, message: str, now: datetime) -> Trial:
    """The trial ends now. Its attempt stays open, and keeps its slot, until the trainer is gone."""
    phase = TrialPhase.STOPPED
    if reason is TrialReason.OUTPERFORMED and trial.status.curve and trial.status.objective is None:
        phase, reason, message = TrialPhase.FAILED, TrialReason.DIVERGED, divergence_of(trial)
    if trial.open_attempt:
        trial = with_attempt(trial, reason=reason)
    return with_status(trial, phase=phase, reason=reason, message=message, completion_time=now)


def divergence_of(trial: Trial) -> str:
    return f"its objective was NaN or infinite at step {as_text(trial.status.step or 0)}"


def withdraw(trial: Trial, message: str) -> Trial:
    """Ends the open attempt through no fault of the trial, which will run again."""
    return with_status(with_attempt(trial, reason=TrialReason.WITHDRAWN), message=message)


def resume(trial: Trial, steps: int) -> Trial:
    return with_status(trial, phase=TrialPhase.PENDING, reason=None, message=None, allotted_steps=steps)


def revive(trial: Trial) -> Trial:
    """Puts a trial that the end of the sweep stopped back where it was."""
    attempts = trial.status.attempts
    paused = (
        bool(attempts)
        and attempts[-1].reason is TrialReason.REACHED_RUNG
        and (trial.status.step or 0) >= (trial.allotted_steps or 0)
    )
    phase, reason = (TrialPhase.PAUSED, TrialReason.REACHED_RUNG) if paused else (TrialPhase.PENDING, None)
    return with_status(trial, phase=phase, reason=reason, message=None, completion_time=None)
