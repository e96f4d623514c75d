"""Trains the leaders again on fresh seeds, and names the winner."""

from collections.abc import Iterator
from itertools import islice, takewhile
from statistics import fmean

from kubesweep_api.experiment import Experiment
from kubesweep_api.names import TrialPhase, trial_number
from kubesweep_api.ranking import paired_reruns
from kubesweep_api.reruns import confirmation
from kubesweep_api.status import Best
from kubesweep_api.suggestion import Start
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.transitions import derive_seed, new_trial
from kubesweep_operator.state.trials import Trials


def missing_reruns(experiment: Experiment, trials: Trials) -> Iterator[Trial]:
    """Seed by seed, so that a budget which runs out midway still leaves pairs to compare."""
    spec = experiment.spec
    if spec.confirm is None:
        return
    fully_trained = takewhile(lambda trial: trial.status.phase is TrialPhase.SUCCEEDED, trials.leaders())
    contenders = list(islice(fully_trained, spec.confirm.top))
    made = {(trials.by_number[number].spec.confirms, trials.by_number[number].spec.seed) for number in trials.reruns}
    for index in range(spec.confirm.seeds):
        seed = derive_seed(spec.algorithm.seed, "confirm", index)
        for leader in contenders:
            if (leader.name, seed) not in made:
                start = Start(parameters=leader.spec.parameters, steps=spec.scheduler.max_steps)
                yield new_trial(experiment, trials.next_number, start, seed=seed, confirms=leader.name)


def with_confirmation(findings: dict[str, str], experiment: Experiment, trials: Trials) -> dict[str, str]:
    """The warnings of an ended sweep. Reruns measure the noise that the search's review can only estimate."""
    findings = dict(findings)
    if found := confirmation((trials.by_number[number] for number in trials.reruns), trials.spec.objective):
        findings.pop("WithinNoise", None)
        findings |= {"WithinNoise": found.warning} if found.warning else {}
    if trials.stopped_by_sweep_end & trials.reruns or any(missing_reruns(experiment, trials)):
        findings["Unconfirmed"] = "the sweep ended before confirm had run on all its seeds; raise the budget to finish"
    return findings


def choose_best(trials: Trials, *, ended: bool) -> Best | None:
    objective = trials.spec.objective
    reruns = paired_reruns(trials.by_number[number] for number in sorted(trials.reruns)) if ended else {}
    means = {
        name: fmean(run.status.objective or 0 for run in runs)
        for name, runs in reruns.items()
        if trial_number(name) in trials.by_number
    }
    if means:
        name = min(means, key=lambda name: objective.loss(means[name]))
        winner, score, judged = trials.by_number[trial_number(name)], means[name], reruns[name]
    elif (leader := next(trials.leaders(), None)) and leader.status.objective is not None:
        winner, score, judged = leader, leader.status.objective, [leader]
    else:
        return None
    holdouts = [run.status.holdout for run in judged if run.status.holdout is not None]
    return Best(
        trial=winner.name,
        objective=score,
        parameters=winner.spec.parameters,
        step=winner.status.step,
        checkpoint=winner.status.checkpoint,
        holdout=fmean(holdouts) if ended and holdouts else None,
    )
