"""Counts the process starts that promotions cost, in a whole sweep under `kubesweep run`."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

from kubesweep_operator.backends.local.folder import read_folder
from kubesweep_operator.backends.local.run import run_locally
from kubesweep_operator.backends.local.suggestions import InProcessSuggestions
from tests.manifests import choices, experiment

# Each learns faster than those before it, so most lead at the rungs that they reach.
RATES = [0.002, 0.003, 0.004, 0.005, 0.006, 0.007, 0.008, 0.009, 0.01]


async def count_promotions(case, folder):
    """Returns how many promotions were granted at once, and how many of those started a process."""
    seen_at_rung, granted = set(), []
    ask = InProcessSuggestions.__call__

    async def ask_and_note(suggestions, algorithm, request):
        """A promotion is granted at once if it is in the first answer after the trial's arrival at the rung."""
        response = await ask(suggestions, algorithm, request)
        arrived = {(trial.number, trial.steps) for trial in request.trials if trial.phase == "Paused"} - seen_at_rung
        seen_at_rung.update(arrived)
        resumed = {
            decision.trial: decision.steps for decision in response.answer.decisions if decision.action == "resume"
        }
        granted.extend((number, rung, resumed[number]) for number, rung in arrived if number in resumed)
        return response

    silent = SimpleNamespace(notice=print, trial_changed=lambda _: None, status_changed=lambda _: None)
    with patch.object(InProcessSuggestions, "__call__", ask_and_note):
        await run_locally(_experiment(case), folder, observer=silent, interrupt=asyncio.Event())
    attempts = {trial.spec.number: trial.status.attempts for trial in read_folder(folder)[1]}
    restarted = [any(rung <= each.to_step < goal for each in attempts[number]) for number, rung, goal in granted]
    return len(granted), sum(restarted)


def _experiment(case):
    argv = replace(case, wait_seconds=0.5).argv("${trial.checkpointDir}", "${trial.dir}")
    metrics = {"step": case.step, "firstStep": case.first_step}
    return experiment(
        container={"command": [*argv, "--lr=${params.lr}", "--epochs=${trial.steps}"]},
        objective={"metric": case.objective, "direction": "minimize"},
        parameters=[choices("lr", *RATES)],
        warmStart={"points": [{"lr": rate} for rate in RATES]},
        scheduler={"name": "asha", "maxSteps": 9, "minSteps": 1},
        checkpoints={"claimName": "unused", "resumeArgs": list(case.resume_arguments)},
        metrics=metrics | ({"file": f"${{trial.dir}}/{case.file}"} if case.file else {}),
    )
