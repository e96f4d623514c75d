"""The steps of one pass over a loaded experiment, in order."""

from collections.abc import Callable
from itertools import islice

from kubesweep_api.base import Mistake
from kubesweep_api.experiment import Experiment
from kubesweep_api.names import ExperimentReason, TrialReason
from kubesweep_api.search import KnownResult
from kubesweep_api.status import ExperimentStatus
from kubesweep_operator.interface import Backend
from kubesweep_operator.policy import limits, summary, transitions
from kubesweep_operator.policy.confirmation import missing_reruns, with_confirmation
from kubesweep_operator.policy.limits import Spending, Verdict
from kubesweep_operator.specs.manifest_warnings import manifest_warnings
from kubesweep_operator.specs.render import revision_of
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.trials import Save
from kubesweep_operator.steps import assign_slots
from kubesweep_operator.steps.apply_suggestions import carry_out
from kubesweep_operator.steps.describe_progress import describe
from kubesweep_operator.steps.load_warm_start import load_priors
from kubesweep_operator.steps.pause_trials import pause_trials
from kubesweep_operator.steps.prune_checkpoints import CheckpointPruner
from kubesweep_operator.steps.request_suggestions import Suggest, SuggestionRequester
from kubesweep_operator.steps.store_trials import TrialWriter
from kubesweep_operator.steps.sync_workers import WorkerSync
from kubesweep_operator.steps.track_attempts import track_attempts
from kubesweep_operator.steps.write_status import METER_SECONDS

# A last review is worth a short wait, but not a sweep that never ends while the suggestion service is down.
REVIEW_SECONDS = 10
DECISION_SECONDS = 10


class PassRunner:
    def __init__(
        self, sweep: SweepState, backend: Backend, suggest: Suggest, wake: Callable[[], None], *, kept_workers: int
    ) -> None:
        self.sweep = sweep
        self._backend = backend
        self._suggest = suggest
        self._wake = wake
        self._trial_writer = TrialWriter(sweep, backend)
        self._worker_sync = WorkerSync(sweep, backend, kept_workers=kept_workers)
        self._pruner = CheckpointPruner(sweep, backend, wake)
        self._requester = SuggestionRequester(sweep, sweep.spec.search(), suggest, wake)
        self._adopted: Experiment | None = None
        self._warnings: list[str] = []
        # Each holds until the spec is edited. A halt stops all trials; a fault lets those that run finish.
        self._halt: Verdict | None = None
        self._fault: Verdict | None = None

    @property
    def drained(self) -> bool:
        trials = self.sweep.trials
        return not (trials.open or trials.unsaved or self.sweep.workers.any_alive)

    def close(self) -> None:
        self._requester.close()
        self._pruner.close()

    async def adopt(self, experiment: Experiment, rejection: Verdict | None) -> None:
        """Takes on a new generation of the spec."""
        if experiment is self._adopted:
            return
        sweep, spec = self.sweep, experiment.spec
        self._warnings, self._halt, self._fault = [], None, rejection
        sweep.experiment, sweep.trials.spec, sweep.revision = experiment, spec, revision_of(spec)
        priors: list[KnownResult] = []
        try:
            priors, self._warnings = await load_priors(spec, self._backend, begun=bool(sweep.trials.by_number))
        except Mistake as mistake:
            self._refuse(mistake)
        self._warnings[:0] = manifest_warnings(experiment)
        self._requester.close()
        self._requester = SuggestionRequester(sweep, spec.search(tuple(priors)), self._suggest, self._wake)
        self._adopted = experiment

    async def steer(
        self, status: ExperimentStatus, sightings: dict[int, bool | None], *, interrupted: bool
    ) -> ExperimentStatus:
        sweep = self.sweep
        await self._trial_writer.refresh(sightings)
        await track_attempts(sweep, self._backend)
        for number in list(sweep.trials.asked_to_stop):
            self._stop(number, TrialReason.STOPPED_BY_USER, "stopped on request")

        suspended = interrupted or sweep.spec.suspend
        status = summary.tick(status, sweep.trials.first_start, running=not suspended, now=sweep.now)
        spent = limits.spending(sweep.trials, status.clock, sweep.now)
        self._halt = self._halt or self._check_limits(spent)
        verdict = self._halt or self._fault
        if self._halt:
            for number in list(sweep.trials.unfinished):
                self._stop(number, TrialReason.SWEEP_ENDED, self._halt.message.partition(". ")[0])
        elif interrupted or (suspended and sweep.spec.checkpoints):
            assign_slots.withdraw_all(sweep, "the sweep was suspended")
        elif suspended or self._fault:
            assign_slots.withdraw_unstarted(sweep, allowed=0, why="the sweep starts nothing for now")
        else:
            verdict = await self._advance(spent)

        # A trial trains on while the service decides about it, but not for long.
        can_decide = not (verdict or suspended or self._trial_writer.blocked.problem)
        undecided = self._requester.undecided() if can_decide else set()
        waiting = {
            number for number in undecided if not sweep.timers.has_lasted(("undecided", number), DECISION_SECONDS)
        }
        pause_trials(sweep.trials, waiting)
        if waiting and not self._requester.thinking:
            self._wake()
        await self._trial_writer.save_due()
        await self._worker_sync.run_attempts()
        # A worker that ends later in this pass wakes another, which must still see to it.
        all_released = not sweep.workers.any_alive
        await self._worker_sync.release_workers(more_to_come=not (verdict or suspended))
        if mistake := self._worker_sync.mistake:
            self._worker_sync.mistake = None
            self._refuse(mistake)
        finished = verdict is not None and await self._wind_up(verdict) and all_released
        if not finished:
            self._pruner.work(last_call=False)
        if sweep.workers.news or Save.NOW in sweep.trials.unsaved.values():
            self._wake()
        return self._summarise(status, verdict, finished=finished, interrupted=interrupted)

    def _check_limits(self, spent: Spending) -> Verdict | None:
        sweep = self.sweep
        # Spending grows with nothing to wake us, so the next look at it is put on the timers.
        sweep.timers.reached(sweep.now, METER_SECONDS)
        if (left := limits.time_left(sweep.spec.budget, spent)) and spent.is_growing:
            sweep.timers.reached(sweep.now, max(left[0] - limits.STOPPING_SECONDS, 0) + 0.01)
        verdict = limits.too_many_failures(sweep.trials, sweep.revision)
        return verdict or limits.spent_budget(sweep.spec.budget, spent)

    async def _advance(self, spent: Spending) -> Verdict | None:
        """Starts what should run. Returns a verdict once there is nothing more to run."""
        sweep, trials = self.sweep, self.sweep.trials
        assign_slots.withdraw_unstarted(sweep, allowed=sweep.spec.parallelism, why="parallelism was lowered")
        verdict = limits.reached_target(trials) or limits.kept_for_confirmation(trials, spent)
        for number in list(trials.cut_short & trials.reruns if verdict else trials.cut_short):
            if number not in trials.open:
                trials.put(transitions.revive(trials.by_number[number], sweep.spec), Save.NOW)
        if verdict:
            for number in trials.unfinished - trials.reruns:
                self._stop(number, TrialReason.SWEEP_ENDED, verdict.message)
        else:
            verdict = await self._search(spent)
        rerun = None
        if verdict:
            for rerun in islice(missing_reruns(sweep.experiment, trials), sweep.free_slots + 1):
                if not (sweep.free_slots and await self._trial_writer.create(rerun)):
                    break
        assign_slots.fill_slots(sweep)
        return None if rerun or trials.unfinished else verdict

    async def _search(self, spent: Spending) -> Verdict | None:
        sweep, trials, requester = self.sweep, self.sweep.trials, self._requester
        if self._trial_writer.blocked.ready(sweep.timers):
            requester.ask_for_work(limits.steps_left(sweep.spec.budget, spent))
        # The service thinks while results are stored.
        await self._trial_writer.save_due()
        try:
            if exchange := await requester.answer():
                question, answer = exchange
                if await carry_out(sweep, self._trial_writer, question, answer) or not answer.decisions:
                    self._wake()
                elif not self._trial_writer.blocked.problem:
                    requester.outage.fail("none of its decisions could be carried out", sweep.timers)
        except Mistake as mistake:
            self._refuse(mistake)
        if not requester.has_nothing_to_start or (trials.open.keys() | trials.queued) - trials.reruns:
            return None
        if leftovers := trials.unfinished - trials.reruns:
            for number in leftovers:
                self._stop(number, TrialReason.OUTPERFORMED, "it was not promoted")
            self._wake()
        if sweep.spec.budget.trials is not None and trials.configurations >= sweep.spec.budget.trials:
            return Verdict(ExperimentReason.TRIALS_COMPLETED, f"all {trials.configurations} trials are done")
        message = "every configuration has been tried" if requester.exhausted else "the search has nothing more to try"
        return Verdict(ExperimentReason.SEARCH_EXHAUSTED, message)

    async def _wind_up(self, verdict: Verdict) -> bool:
        """The last duties of a sweep that is over. Returns whether they are done."""
        requester, timers = self._requester, self.sweep.timers
        if self.sweep.trials.open:
            return False
        reviewed = verdict.reason is ExperimentReason.INVALID_SPEC or not any(self.sweep.trials.leaders())
        if not reviewed:
            requester.ask_for_review()
            try:
                await requester.answer()
            except Mistake:
                reviewed = True
            if not (requester.review_is_current or requester.thinking or requester.outage.problem):
                self._wake()
        reviewed = reviewed or requester.review_is_current or timers.has_lasted("review", REVIEW_SECONDS)
        self._pruner.work(last_call=True)
        return reviewed and self.drained and not self._pruner.busy

    def _summarise(
        self, status: ExperimentStatus, verdict: Verdict | None, *, finished: bool, interrupted: bool
    ) -> ExperimentStatus:
        sweep = self.sweep
        findings = with_confirmation(self._requester.warnings, sweep.experiment, sweep.trials) if finished else None
        warnings = [*self._warnings, *(self._requester.warnings if findings is None else findings).values()]
        warnings += filter(None, [self._pruner.warning])
        status = summary.with_totals(status, sweep.trials, warnings, ended=finished, now=sweep.now)
        status = status.replace(observed_generation=sweep.experiment.metadata.generation)
        if verdict and finished:
            return summary.concluded(status, summary.judge_result(verdict, sweep.trials), sweep.now)
        slow = self._requester.thinking and sweep.timers.has_lasted("thinking", 2)
        outage = self._requester.outage.problem
        obstacles = (
            f"ending: {verdict.message}" if verdict else None,
            "interrupted; run it again to resume" if interrupted else None,
            "suspended; set suspend to false to resume" if sweep.spec.suspend else None,
            self._worker_sync.blocked.problem,
            self._trial_writer.blocked.problem,
            outage and f"waiting for the suggestion service: {outage}",
            "waiting for the suggestion service to answer" if slow else None,
        )
        return summary.in_progress(
            status, suspended=interrupted or sweep.spec.suspend, message=describe(sweep, obstacles)
        )

    def _stop(self, number: int, reason: TrialReason, message: str) -> None:
        trials = self.sweep.trials
        trial = trials.by_number[number]
        if (stopped := transitions.stop(trial, reason, message, self.sweep.now)) is not trial:
            trials.put(stopped, Save.NOW)

    def _refuse(self, mistake: Mistake) -> None:
        self._fault = Verdict(ExperimentReason.INVALID_SPEC, f"spec.{mistake}")
        self._wake()
