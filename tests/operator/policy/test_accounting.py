"""Where an attempt's time went."""

from datetime import timedelta

import pytest

from kubesweep_api.trial import Attempt, TimeAccount
from kubesweep_operator.policy import transitions
from kubesweep_operator.policy.accounting import split_time
from kubesweep_operator.policy.result_warnings import waste_warnings
from kubesweep_operator.state.totals import Pace
from kubesweep_operator.state.trials import Save, Trials
from tests.manifests import experiment
from tests.operator.builders import NOW, finished


def attempt(*, created=0, started=0, trainer=None, first=None, last=None, **steps):
    times = {"created_at": created, "started_at": started, "trainer_started_at": trainer}
    times |= {"first_report_at": first, "last_report_at": last}
    moments = {name: NOW + timedelta(seconds=at) for name, at in times.items() if at is not None}
    return Attempt(number=1, worker="worker", **moments, **steps)


# The attempt, which ends after 20 s; the sweep's usual pace; and the seconds starting, training and idle.
SPLITS = {
    "the first step lasts as long as the later ones": (
        attempt(trainer=3, first=12, last=20, first_step=1, to_step=5),
        None,
        (10, 10, 0),
    ),
    "after a resume, with a report every other step": (
        attempt(trainer=3, first=12, last=20, from_step=4, first_step=6, to_step=10),
        None,
        (8, 12, 0),
    ),
    "one report is divided as in the sweep's usual attempt": (
        attempt(trainer=3, first=19, last=19, first_step=1, to_step=1),
        Pace(start=12, step=4),
        (15, 5, 0),
    ),
    "a step that is slower than the usual one is not a start": (
        attempt(trainer=3, first=19, last=19, first_step=1, to_step=1),
        Pace(start=0.25, step=7.75),
        (3.5, 16.5, 0),
    ),
    "a warm start is not charged the cold start before it": (
        attempt(trainer=3, first=19, last=19, first_step=1, to_step=1),
        Pace(start=40, step=15),
        (4, 16, 0),
    ),
    "a script that reports once trains from its start": (
        attempt(trainer=3, first=19, last=19, first_step=1, to_step=1),
        None,
        (3, 17, 0),
    ),
    "a trainer that never started": (attempt(), Pace(start=1, step=4), (20, 0, 0)),
    "a reused worker waited for it": (attempt(created=2, trainer=3), None, (1, 17, 2)),
    "time in a queue is free": (attempt(started=None), None, (0, 0, 0)),
}


@pytest.mark.parametrize(("run", "usual", "expected"), SPLITS.values(), ids=SPLITS)
def test_split(run, usual, expected):
    time = split_time(run, NOW + timedelta(seconds=20), usual)

    assert (time.starting, time.training, time.idle) == expected


@pytest.mark.parametrize(("starts", "usual"), [([5.5], 5.5), ([5.5, 0.25], 0.25), ([5.5, 0.25, 0.5, 0.75, 0.25], 0.5)])
def test_the_usual_start_leaves_out_a_slow_first_one(starts, usual):
    trials = Trials(experiment().spec)
    for number, start in enumerate(starts, 1):
        run = attempt(trainer=0, first=start + 2, last=start + 4, first_step=1, to_step=2)
        trials.put(transitions.with_status(finished(number, [(1, 1)]), attempts=(run,)), Save.ALREADY)

    assert trials.totals.pace == Pace(start=usual, step=2)


@pytest.mark.parametrize(
    ("starting", "reuse", "advice"), [(21, False, "reusePods"), (21, True, "perWorker"), (19, False, None)]
)
def test_slow_starts_name_the_setting_that_would_help(starting, reuse, advice):
    trials = Trials(experiment(trial={"reusePods": reuse}).spec)
    for trial in (finished(number, [(1, 1)]) for number in (1, 2, 3)):
        usage = trial.status.usage.replace(seconds=TimeAccount(starting=starting, training=100 - starting))
        trials.put(transitions.with_status(trial, usage=usage), Save.ALREADY)

    assert [advice in warning for warning in waste_warnings(trials, can_reuse_pods=True)] == ([True] if advice else [])
