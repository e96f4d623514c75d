"""`retry`. Everything is checked before the one request that changes the sweep."""

from os import PathLike

from kubesweep.errors import InputError
from kubesweep.sweep import Sweep
from kubesweep.targets import Target, as_target
from kubesweep.targets.base import trial_named
from kubesweep_api.names import ExperimentReason, TrialPhase
from kubesweep_api.requests import MAX_RETRIED, NO_RETRY_UNDER_PBT, Requests
from kubesweep_api.trial import Trial

_ADD_INSTEAD = "`kubesweep add TARGET --like TRIAL` trains one trial's configuration again"


def retry(target: Target | str | PathLike[str], *trials: str | int) -> list[str]:
    """Runs these failed trials again, or else all failed trials. Returns their names."""
    opened = as_target(target)
    sweep = opened.load(cached=True)
    spec = sweep.experiment.spec
    if spec.scheduler.forks:
        raise InputError(f"{NO_RETRY_UNDER_PBT}; {_ADD_INSTEAD}")
    failed = [trial for trial in sweep.trials if trial.status.phase is TrialPhase.FAILED]
    chosen = [_retriable(trial_named(sweep, str(name))) for name in trials] or [t for t in failed if not t.spec.stop]
    if not (counts := {trial.name: trial.status.retried + 1 for trial in chosen}):
        return []
    if len((spec.requests.retry or {}) | counts) > MAX_RETRIED:
        raise InputError(f"at most {MAX_RETRIED:,} trials of a sweep can be retried; name fewer")
    _check_can_go_on(sweep, still_failed=sum(not (trial.spec.added or trial.name in counts) for trial in failed))
    opened.request(sweep.experiment, Requests(retry=counts))
    return list(counts)


def _retriable(trial: Trial) -> Trial:
    if trial.status.phase is not TrialPhase.FAILED:
        raise InputError(f"{trial.name} is {trial.status.phase}, and only a Failed trial is retried; {_ADD_INSTEAD}")
    if trial.spec.stop:
        raise InputError(f"{trial.name} was stopped on request, so it cannot run again; {_ADD_INSTEAD}")
    return trial


def _check_can_go_on(sweep: Sweep, *, still_failed: int) -> None:
    status, tolerated = sweep.experiment.status, sweep.experiment.spec.budget.failures
    if sweep.ended and status.reason in (ExperimentReason.BUDGET_SPENT, ExperimentReason.TARGET_REACHED):
        raise InputError(f"nothing is retried, since {status.message}; raise or remove that limit, or {_ADD_INSTEAD}")
    if tolerated is not None and still_failed > tolerated:
        problem = f"{still_failed} other trials have failed, and budget.failures is {tolerated}"
        raise InputError(f"nothing is retried, since {problem}; retry more of them, or raise that limit")
