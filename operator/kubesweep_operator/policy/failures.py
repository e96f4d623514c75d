"""When failed trials end a sweep."""

from kubesweep_api.names import ExperimentReason
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.verdict import Verdict
from kubesweep_operator.state.trials import Trials

FAILURES_FROM_THE_START = 5
FAILURES_IN_A_ROW = 20


def too_many_failures(trials: Trials, revision: str) -> Verdict | None:
    tolerated = trials.spec.budget.failures
    if tolerated is None:
        summary = _find_failure_streak(trials, revision)
    else:
        exceeded = len(trials.failed) > tolerated
        summary = f"{len(trials.failed)} failed, and budget.failures is {tolerated}" if exceeded else None
    return Verdict(ExperimentReason.TOO_MANY_FAILURES, f"{summary}. {last_failure(trials)}") if summary else None


def last_failure(trials: Trials) -> str:
    return failure_of(trials.by_number[trials.failed[-1]])


def failure_of(trial: Trial) -> str:
    return f"{trial.name} failed ({trial.status.reason}): {trial.status.message}"


def _find_failure_streak(trials: Trials, revision: str) -> str | None:
    """Runs are counted in order of number, not of ending: crashes come back sooner than results do.

    Failures with another template are forgiven, so that a sweep can be mended in place.
    """

    def is_current(number: int) -> bool:
        trial = trials.by_number.get(number)
        return trial is not None and all(attempt.revision == revision for attempt in trial.status.attempts[-1:])

    if len(trials.failed) < FAILURES_FROM_THE_START:
        return None
    no_results = next(trials.leaders(), None) is None
    first = previous = -1
    for number in filter(is_current, trials.failed[-2 * FAILURES_IN_A_ROW :]):
        first, previous = (first if number == previous + 1 else number), number
        length = number - first + 1
        if length == FAILURES_FROM_THE_START and no_results and not is_current(first - 1):
            return f"the first {length} trials failed"
        if length == FAILURES_IN_A_ROW:
            return f"{length} trials in a row failed"
    return None
