"""Carries out what the suggestion service decided, as far as it still applies."""

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.suggestion import Answer, Question, Resume, Start, Stop
from kubesweep_api.trial import Trial
from kubesweep_operator.concurrency import together
from kubesweep_operator.policy import transitions
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.trials import Save
from kubesweep_operator.steps.store_trials import TrialWriter


async def carry_out(sweep: SweepState, trial_writer: TrialWriter, question: Question, answer: Answer) -> bool:
    """Returns whether any of it applied."""
    trials = sweep.trials
    before = trials.turning_points, trials.next_number
    for decision in answer.decisions:
        trial = None if isinstance(decision, Start) else trials.by_number.get(decision.trial)
        if isinstance(decision, Stop) and trial and not trial.status.phase.ended:
            trials.put(transitions.stop(trial, TrialReason.OUTPERFORMED, decision.message, sweep.now), Save.NOW)
        elif isinstance(decision, Resume) and trial and _can_resume(trial):
            trials.put(transitions.resume(trial, decision.steps, sweep.spec), Save.NOW)
    starts = [decision for decision in answer.decisions if isinstance(decision, Start)]
    # A trial that has turned up since the question was asked may be one of these very configurations.
    if question.next_number == trials.next_number:
        numbered = enumerate(starts[: min(question.slots, question.new_trials)], question.next_number)
        await together(map(trial_writer.create, filter(None, (_trial_for(sweep, *pair) for pair in numbered))))
    return before != (trials.turning_points, trials.next_number)


def _can_resume(trial: Trial) -> bool:
    status = trial.status
    return status.phase is TrialPhase.PAUSED or trial.is_running_past_rung or status.reason is TrialReason.OUTPERFORMED


def _trial_for(sweep: SweepState, number: int, start: Start) -> Trial | None:
    if start.parent is None:
        return transitions.new_trial(sweep.experiment, number, start)
    parent = sweep.trials.by_number.get(start.parent)
    pause = transitions.fork_point(parent, start.parent_step) if parent else None
    return transitions.new_trial(sweep.experiment, number, start, parent=pause) if pause else None
