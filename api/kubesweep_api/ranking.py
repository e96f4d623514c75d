"""Ranks trials. The operator, the command and the report all use this ranking."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from operator import itemgetter

from kubesweep_api.names import TrialPhase, TrialReason, trial_number
from kubesweep_api.search import KnownResult, Objective
from kubesweep_api.suggestion import TrialRecord
from kubesweep_api.trial import Curve, Trial

# On a rerun: the names of all leaders that were being confirmed when it was made.
LEADERS_NOTE = "leaders"
# Sorts best first: fully trained before the rest, then the higher rung, the lower loss, the earlier trial.
Rank = tuple[bool, float, float, int]


def scores(curve: Curve, objective: Objective) -> Curve:
    """The trial's score at each step of its curve, with `objective.aggregate` applied."""
    if objective.aggregate == "last":
        return curve

    def better(best: float | None, value: float | None) -> float | None:
        return min((v for v in (best, value) if v is not None), key=objective.loss, default=None)

    running_best = accumulate((value for _, value in curve), better)
    return tuple(
        (step, None if value is None else best) for (step, value), best in zip(curve, running_best, strict=True)
    )


def rank(trial: Trial, objective: Objective) -> Rank | None:
    """A trial's place in the search, or None if it has no result that can be compared."""
    status = trial.status
    if status.objective is None or trial.spec.confirms:
        return None
    if status.phase is TrialPhase.SUCCEEDED:
        return False, 0, objective.loss(status.objective), trial.spec.number
    # Steps that a trial ran past its allotted step, before its pause took effect, do not count towards a higher rung.
    reached = min(status.step or 0, trial.allotted_steps or math.inf)
    rung = max((step for step in trial.spec.rungs if step <= reached), default=None)
    if rung is None:
        return None if status.phase.active else (True, 0, objective.loss(status.objective), trial.spec.number)
    at_rung = next((score for step, score in scores(status.curve, objective) if step >= rung), None)
    return None if at_rung is None else (True, -rung, objective.loss(at_rung), trial.spec.number)


def leaders(trials: Iterable[Trial], objective: Objective) -> list[Trial]:
    """The search's trials that have a result, best first."""
    ranked = [(place, trial) for trial in trials if (place := rank(trial, objective)) is not None]
    return [trial for _, trial in sorted(ranked, key=lambda pair: pair[0])]


def paired_reruns(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    """Each confirmed leader's reruns, in order of seed, on the seeds that every leader finished.

    A leader that failed on a fresh seed is left out, unless every one did. One whose reruns are unfinished or not yet
    started stays in: the quickest leader would otherwise win.
    """
    by_leader: dict[str, dict[int, Trial]] = {}
    failed, latest = set(), (0, "")
    for trial in trials:
        if leader := trial.spec.confirms:
            runs = by_leader.setdefault(leader, {})
            latest = max(latest, (trial.spec.number, str(trial.spec.notes.get(LEADERS_NOTE, ""))))
            if trial.status.phase is TrialPhase.SUCCEEDED:
                runs[trial.spec.seed] = trial
            elif trial.status.phase is TrialPhase.FAILED:
                failed.add(leader)
    # A search that went on with a larger budget may have found other leaders.
    by_leader = {leader: by_leader.get(leader, {}) for leader in latest[1].split() or by_leader}
    sound = {leader: runs for leader, runs in by_leader.items() if leader not in failed}
    by_leader = sound or {leader: runs for leader, runs in by_leader.items() if runs}
    seeds = sorted(set.intersection(*map(set, by_leader.values()))) if by_leader else []
    return {leader: [runs[seed] for seed in seeds] for leader, runs in by_leader.items() if seeds}


def record_of(trial: Trial, objective: Objective) -> TrialRecord:
    """The trial as a search sees it. That leaves out its holdout, and the steps that it ran before a pause took effect.

    How many those are depends on timing, and a search must give the same trials whatever the timing.
    """
    status, parent, allotted = trial.status, trial.spec.parent, trial.allotted_steps
    curve, at_rung = scores(status.curve, objective), trial.is_running_past_rung
    if allotted and status.phase is not TrialPhase.SUCCEEDED:
        curve = curve[: bisect_left(curve, allotted, key=itemgetter(0)) + 1]
    goes_on_elsewhere = curve and not status.phase.ended and trial.next_start_step != curve[-1][0]
    timed = [attempt.timed_stretch for attempt in status.attempts]
    timed_steps = sum(steps for _, steps in timed)
    return TrialRecord.model_construct(
        number=trial.spec.number,
        parameters=trial.spec.parameters,
        phase=TrialPhase.PAUSED if at_rung else status.phase,
        reason=TrialReason.REACHED_RUNG if at_rung else status.reason,
        steps=allotted,
        curve=curve,
        resume_from=trial.next_start_step if goes_on_elsewhere else None,
        step_seconds=sum(seconds for seconds, _ in timed) / timed_steps if timed_steps else None,
        notes=trial.spec.notes,
        parent=trial_number(parent.trial) if parent else None,
    )


def known_results(trials: Iterable[Trial], extra: str | None = None) -> tuple[KnownResult, ...]:
    """What a later sweep can learn from these trials, about their objective or else about that one of `metrics.extra`.

    Forks are left out, because their scores also depend on their ancestors' parameters.
    """
    return tuple(
        KnownResult(
            parameters=trial.spec.parameters,
            objective=score,
            step=None if trial.status.phase is TrialPhase.SUCCEEDED else trial.status.step,
        )
        for trial in trials
        if trial.status.objective is not None
        and (score := trial.status.metrics.get(extra) if extra else trial.status.objective) is not None
        and not (trial.status.phase.active or trial.spec.confirms or trial.spec.parent)
    )
