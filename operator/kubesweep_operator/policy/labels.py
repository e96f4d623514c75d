"""Makes sure that all trials of a sweep read their score from the same printed label."""

from collections.abc import Iterator

from kubesweep_api.names import ExperimentReason, TrialPhase, TrialReason
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.end_cause import EndCause
from kubesweep_operator.policy.failures import failure_of
from kubesweep_operator.policy.sources import words_of
from kubesweep_operator.policy.transitions import with_status
from kubesweep_operator.state.trials import Trials
from kubesweep_sidecar.protocol import AMBIGUOUS_NAME

_FAILURES_CHECKED = 20


def with_sweep_label(trial: Trial, trials: Trials) -> Trial:
    """Gives a trial that has no score yet the label that the other trials' scores were read from."""
    if trial.status.objective is not None:
        return trial
    leader = next(trials.leaders(), None)
    # Do not copy a label that contains the best trial's name or parameter values: this trial prints its own.
    label = leader.status.label if leader and leader.label_words == words_of(leader.status.label or "") else None
    return trial if label == trial.status.label else with_status(trial, label=label)


def fail_other_labels(trials: Trials) -> Iterator[Trial]:
    """Parallel trials may have been scored by different labels. Fails all but those with the closest match."""
    if len(trials.labels) < 2:
        return
    kept = min(trials.labels, key=lambda words: (len(words), min(trials.labels[words])))
    example, metric = trials.by_number[min(trials.labels[kept])], trials.spec.objective.metric
    for trial in [trials.by_number[n] for words, numbers in trials.labels.items() if words != kept for n in numbers]:
        message = f"it printed {metric!r} as {trial.status.label!r}, and {example.name} as {example.status.label!r}"
        warnings = trial.status.warnings
        if not kept < trial.label_words:
            message += "; set objective.metric to one of these, or set metrics.patterns"
            warnings = warnings | {AMBIGUOUS_NAME: message}
        failed = {"phase": TrialPhase.FAILED, "reason": TrialReason.NO_OBJECTIVE, "objective": None}
        yield with_status(trial, message=message, warnings=warnings, **failed)


def ambiguous_objective(trials: Trials, revision: str) -> EndCause | None:
    """Ends the sweep if objective.metric matched several labels in one trial, since it would in all the others."""
    spec = trials.spec
    for number in trials.failed[-_FAILURES_CHECKED:]:
        trial = trials.by_number[number]
        status = trial.status
        if status.reason is not TrialReason.NO_OBJECTIVE or spec.metrics.patterns:
            continue
        # An edit of the name or of the template may have fixed it.
        is_current = all(attempt.revision == revision for attempt in status.attempts[-1:])
        if is_current and repr(spec.objective.metric) in status.warnings.get(AMBIGUOUS_NAME, ""):
            return EndCause(ExperimentReason.NO_RESULT, f"objective.metric is ambiguous. {failure_of(trial)}")
    return None
