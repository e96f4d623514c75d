"""What a sweep has spent, and whether that or its target ends it."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

from kubesweep_api.names import ExperimentReason, TrialPhase
from kubesweep_api.search import Budget
from kubesweep_api.status import Clock
from kubesweep_api.template import gpus_of
from kubesweep_api.values import as_text, seconds
from kubesweep_operator.policy.outcomes import NOT_ITS_FAULT, gpu_seconds, steps_trained
from kubesweep_operator.policy.verdict import Verdict
from kubesweep_operator.state.trials import Trials

# Trials are told to stop this long before a budget runs out, which is about what stopping takes.
STOPPING_SECONDS = 0.5
RESERVE_MARGIN = 1.25


@dataclass(frozen=True, slots=True, kw_only=True)
class Spending:
    gpu_seconds: float
    steps: float
    seconds: float
    # GPUs held now or soon: how fast `gpu_seconds` may grow.
    gpus: float
    is_growing: bool


def elapsed(clock: Clock, now: datetime) -> float:
    return clock.elapsed_seconds + ((now - clock.running_since).total_seconds() if clock.running_since else 0)


def spending(trials: Trials, clock: Clock, now: datetime) -> Spending:
    attempts = trials.open.values()
    return Spending(
        gpu_seconds=trials.totals.gpu_seconds + sum(gpu_seconds(attempt, now) for attempt in attempts),
        steps=trials.totals.steps + sum(map(steps_trained, attempts)),
        seconds=elapsed(clock, now),
        gpus=sum(attempt.gpus for attempt in attempts) or gpus_of(trials.spec.template["spec"]),
        is_growing=bool(attempts or clock.running_since),
    )


def time_left(budget: Budget, spent: Spending) -> tuple[float, str] | None:
    """The least time in which a budget can run out, and that budget."""
    limits = []
    if budget.duration is not None:
        limits.append((seconds(budget.duration) - spent.seconds, f"budget.duration ({budget.duration})"))
    if budget.gpu_hours is not None and spent.gpus:
        left = (budget.gpu_hours * 3600 - spent.gpu_seconds) / spent.gpus
        limits.append((left, f"budget.gpuHours ({as_text(budget.gpu_hours)})"))
    return min(limits, default=None)


def steps_left(budget: Budget, spent: Spending) -> float | None:
    """The steps that the budget still covers. `duration` has no say: holding one trial back gives another no time."""
    limits = []
    if budget.steps is not None:
        limits.append(budget.steps - spent.steps)
    if budget.gpu_hours is not None and spent.steps and spent.gpu_seconds:
        limits.append((budget.gpu_hours * 3600 / spent.gpu_seconds - 1) * spent.steps)
    return max(min(limits), 0) if limits else None


def spent_budget(budget: Budget, spent: Spending) -> Verdict | None:
    if budget.steps is not None and spent.steps >= budget.steps:
        return Verdict(ExperimentReason.BUDGET_SPENT, f"budget.steps ({budget.steps}) is spent")
    if (left := time_left(budget, spent)) and left[0] <= STOPPING_SECONDS:
        return Verdict(ExperimentReason.BUDGET_SPENT, f"{left[1]} is spent")
    return None


def kept_for_confirmation(trials: Trials, spent: Spending) -> Verdict | None:
    """Ends the search while the budget still covers `confirm`, at the leader's cost, but keeps at most half of it."""
    spec, best = trials.spec, next(trials.leaders(), None)
    if spec.confirm is None or best is None or best.status.phase is not TrialPhase.SUCCEEDED:
        return None
    reruns, usage = spec.confirm.top * spec.confirm.seeds, best.status.usage
    runs = (attempt for attempt in best.status.attempts if attempt.reason not in NOT_ITS_FAULT)
    run_seconds = sum((run.finished_at - run.created_at).total_seconds() for run in runs if run.finished_at)
    rounds = math.ceil(reruns / spec.parallelism)

    def with_reserve(used: float, needed: float) -> float:
        return used + min(used, RESERVE_MARGIN * needed)

    foreseen = replace(
        spent,
        steps=with_reserve(spent.steps, reruns * (spec.scheduler.max_steps or best.status.step or 0)),
        gpu_seconds=with_reserve(spent.gpu_seconds, reruns * (usage.gpu_seconds - usage.lost_gpu_seconds)),
        seconds=with_reserve(spent.seconds, rounds * run_seconds),
    )
    verdict = spent_budget(spec.budget, foreseen)
    return verdict and replace(verdict, message=f"{verdict.message}, but for what was kept for confirm")


def reached_target(trials: Trials) -> Verdict | None:
    objective, best = trials.spec.objective, next(trials.leaders(), None)
    if objective.target is None or best is None or best.status.phase is not TrialPhase.SUCCEEDED:
        return None
    if best.status.objective is None or objective.loss(best.status.objective) > objective.loss(objective.target):
        return None
    return Verdict(ExperimentReason.TARGET_REACHED, f"objective.target ({as_text(objective.target)}) is reached")
