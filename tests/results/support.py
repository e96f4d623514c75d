"""Small sweeps for the tests of results."""

from functools import cache

from benchmarks.results.problems import NETWORK, PROBLEMS, floats
from benchmarks.results.simulation import concluded, experiment_of, simulate
from kubesweep.exports.destinations import write_lines
from kubesweep.exports.json_list import json_lines
from kubesweep.sweep import Sweep
from kubesweep_api.names import ExperimentPhase, TrialPhase, TrialReason
from kubesweep_api.trial import Trial

HOSTILE = '</script><img src=x onerror="window.ran=1"><a href="//a.invalid">$x$ %{y}</a><!--'
HOLDOUT = 0.731313


def trial(number, parameters, score, *, spec=None, **status):
    status = {"phase": "Succeeded", "objective": score, "step": 1, "curve": [[1, score]]} | status
    spec = {"number": number, "parameters": parameters, "seed": number} | (spec or {})
    return Trial.model_validate({"metadata": {"name": f"sim-{number}"}, "spec": spec, "status": status})


def sweep_of(parameters, results, **spec):
    """From (parameters, score) pairs."""
    trials = [trial(number, *result) for number, result in enumerate(results, 1)]
    return concluded(experiment_of(parameters, **spec), trials)


def with_status(sweep, **changes):
    return Sweep(sweep.experiment.replace(status=sweep.experiment.status.replace(**changes)), sweep.trials)


def still_running(sweep):
    return with_status(sweep, phase=ExperimentPhase.RUNNING)


def exported(sweep, folder):
    file = folder / f"{sweep.experiment.name}.json"
    write_lines(file, json_lines(sweep))
    return str(file)


def with_reruns(scores, direction="minimize"):
    """A sweep whose leaders sim-1, sim-2 and so on had these scores on fresh seeds."""
    searched = [trial(number, {"x": number / 10}, 0.5) for number in range(1, len(scores) + 1)]
    runs = [
        (leader, seed, score) for leader, row in zip(searched, scores, strict=True) for seed, score in enumerate(row)
    ]
    reruns = [
        trial(number, leader.spec.parameters, score, spec={"confirms": leader.name, "seed": seed})
        for number, (leader, seed, score) in enumerate(runs, len(searched) + 1)
    ]
    return concluded(experiment_of(floats("x"), objective={"metric": "m", "direction": direction}), searched + reruns)


@cache
def network():
    """Conditional, categorical and logarithmic parameters under a scheduler."""
    return PROBLEMS["network"].sweep(trials=40, parallelism=3, scheduler={"name": "asha", "maxSteps": 9})


@cache
def population():
    scheduler = {"name": "pbt", "maxSteps": 12, "population": 6, "interval": 3}
    return PROBLEMS["bowl"].sweep(trials=40, parallelism=6, scheduler=scheduler)


@cache
def hostile():
    """Markup in every place that a user or a script can write to, and a holdout on every trial."""
    experiment = experiment_of(
        [*floats("x"), {"name": "kind", "type": "categorical", "values": [HOSTILE, "<b>b</b>", True]}],
        trials=12,
        objective={"metric": "<i>loss</i>", "direction": "minimize", "holdout": "test_loss"},
        metrics={"step": "<u>epoch</u>"},
        scheduler={"name": "none", "maxSteps": 2},
    )
    trials = simulate(experiment, lambda p: (p["x"] - 0.4) ** 2 + (p["kind"] != HOSTILE)).trials
    trials = [each.replace(status=each.status.replace(holdout=HOLDOUT)) for each in trials]
    failure = {"phase": TrialPhase.FAILED, "reason": TrialReason.NO_OBJECTIVE, "message": HOSTILE, "logTail": HOSTILE}
    sweep = concluded(experiment, [*trials, trial(13, {"x": 0.1, "kind": True}, None, curve=[], **failure)])
    return with_status(sweep, message=HOSTILE, warnings=(HOSTILE,), best=sweep.best.replace(holdout=0.654321))


ODD_SWEEPS = {
    "no trials": lambda: Sweep(experiment_of(NETWORK), ()),
    "one trial": lambda: PROBLEMS["network"].sweep(trials=1),
    "all failed": lambda: simulate(experiment_of(NETWORK, trials=5), lambda _: float("nan")),
    "constant objective": lambda: simulate(experiment_of(NETWORK, trials=8), lambda _: 0.5),
    "constant parameter": lambda: sweep_of(floats("x", low=1, high=1), [({"x": 1}, n / 7) for n in range(6)]),
    "one parameter": lambda: PROBLEMS["one parameter"].sweep(trials=8),
    "huge scores": lambda: sweep_of(floats("x"), [({"x": n / 9}, (-1) ** n * 10.0 ** (n * 38)) for n in range(9)]),
    "narrowed range": lambda: sweep_of(floats("x", high=0.2), [({"x": n / 9}, n / 7) for n in range(9)]),
    "diverging curve": lambda: concluded(
        experiment_of(floats("x")),
        [
            trial(1, {"x": 0}, None, phase="Failed", curve=[[0, 1], [1, None]]),
            trial(2, {"x": 1}, None, phase="Pending", curve=[]),
        ],
    ),
}
