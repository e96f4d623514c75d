"""Where a trial's score came from: its label, its line, and the holdout printed with it."""

from kubesweep_api.search import Objective
from kubesweep_api.trial import Source, Trial
from kubesweep_operator.policy.transitions import with_status
from kubesweep_sidecar.protocol import AMBIGUOUS_NAME, Progress


def is_ambiguous(progress: Progress) -> bool:
    return not progress.curve and AMBIGUOUS_NAME in progress.warnings


def with_label(trial: Trial, progress: Progress) -> Trial:
    """Drops the scores so far if the reader has found that they belong to another metric."""
    status = trial.status
    if progress.curve and AMBIGUOUS_NAME in status.warnings and AMBIGUOUS_NAME not in progress.warnings:
        trial = with_status(trial, warnings={k: text for k, text in status.warnings.items() if k != AMBIGUOUS_NAME})
    relabelled = progress.label and status.label and words_of(progress.label) != words_of(status.label)
    if relabelled or is_ambiguous(progress):
        trial = with_status(trial, curve=(), step=None, objective=None, source=None, label=None)
    return with_status(trial, label=progress.label) if progress.label not in (None, trial.status.label) else trial


def with_source(trial: Trial, progress: Progress, objective: Objective) -> Trial:
    """Call this before the attempt's curve is spliced into the trial's."""
    status = trial.status
    scores = [score for _, score in progress.curve if score is not None]
    holdout = status.holdout if progress.holdout is None else progress.holdout
    if not scores:
        keeps_holdout = objective.aggregate == "best" and status.source and status.source.holdout_paired
        return trial if keeps_holdout else with_status(trial, holdout=holdout)
    if objective.aggregate == "last":
        return with_status(trial, holdout=holdout, source=Source(objective=scores[-1], line=progress.line))
    best, first, last = min(scores, key=objective.loss), progress.curve[0][0], progress.curve[-1][0]
    others = [score for step, score in status.curve if score is not None and not first <= step <= last]
    earlier_best = min(others, key=objective.loss, default=None)
    if earlier_best is None or objective.loss(best) < objective.loss(earlier_best):
        source = Source(objective=best, line=progress.line, holdout_paired=progress.holdout_paired)
        return with_status(trial, holdout=progress.holdout, source=source)
    if status.source and status.source.objective != earlier_best:
        # This attempt repeated the step that gave the score, and scored worse.
        return with_status(trial, holdout=None, source=None)
    if status.source and status.source.holdout_paired:
        return trial
    return with_status(trial, holdout=holdout)


def words_of(label: str) -> frozenset[str]:
    return frozenset(label.lower().split())
