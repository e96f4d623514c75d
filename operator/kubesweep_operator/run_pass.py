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
from kubesweep_operator.specs.render import revision_of
from kubesweep_operator.state.sweep import Books
from kubesweep_operator.state.trials import Save
from kubesweep_operator.steps import assign_slots
from kubesweep_operator.steps.apply_suggestions import carry_out
from kubesweep_operator.steps.describe_progress import describe
from kubesweep_operator.steps.load_warm_start import load_priors
from kubesweep_operator.steps.prune_checkpoints import Janitor
from kubesweep_operator.steps.request_suggestions import Consultant, Suggest
from kubesweep_operator.steps.store_trials import Bookkeeper
from kubesweep_operator.steps.sync_workers import Dispatcher
from kubesweep_operator.steps.track_attempts import track_attempts
from kubesweep_operator.steps.write_status import METER_SECONDS

# A last review is worth a short wait, but not a sweep that never ends while the suggestion service is down.
REVIEW_SECONDS = 10


class Steering:
    def __init__(
        self, books: Books, backend: Backend, suggest: Suggest, wake: Callable[[], None], *, kept_workers: int
    ) -> None:
        self.books = books
        self._backend = backend
        self._suggest = suggest
        self._wake = wake
        self._bookkeeper = Bookkeeper(books, backend)
        self._dispatcher = Dispatcher(books, backend, kept_workers=kept_workers)
        self._janitor = Janitor(books, backend, wake)
        self._consultant = Consultant(books, books.spec.search(), suggest, wake)
        self._adopted: Experiment | None = None
        self._warnings: list[str] = []
        # Each holds until the spec is edited. A halt stops all trials; a fault lets those that run finish.
        self._halt: Verdict | None = None
        self._fault: Verdict | None = None

    @property
    def drained(self) -> bool:
        ledger = self.books.ledger
        return not (ledger.open or ledger.unsaved or self.books.fleet.any_alive)

    def close(self) -> None:
        self._consultant.close()
        self._janitor.close()

    async def adopt(self, experiment: Experiment, rejection: Verdict | None) -> None:
        """Takes on a new generation of the spec."""
        if experiment is self._adopted:
            return
        books, spec = self.books, experiment.spec
        self._warnings, self._halt, self._fault = [], None, rejection
        books.experiment, books.ledger.spec, books.revision = experiment, spec, revision_of(spec)
        priors: list[KnownResult] = []
        try:
            priors, self._warnings = await load_priors(spec, self._backend, begun=bool(books.ledger.trials))
        except Mistake as mistake:
            self._refuse(mistake)
        self._warnings[:0] = summary.spec_warnings(spec)
        self._consultant.close()
        self._consultant = Consultant(books, spec.search(tuple(priors)), self._suggest, self._wake)
        self._adopted = experiment

    async def steer(
        self, status: ExperimentStatus, sightings: dict[int, bool | None], *, interrupted: bool
    ) -> ExperimentStatus:
        books = self.books
        await self._bookkeeper.refresh(sightings)
        await track_attempts(books, self._backend)
        for number in list(books.ledger.asked_to_stop):
            self._stop(number, TrialReason.STOPPED_BY_USER, "stopped on request")

        suspended = interrupted or books.spec.suspend
        status = summary.tick(status, books.ledger.first_start, running=not suspended, now=books.now)
        spent = limits.spending(books.ledger, status.clock, books.now)
        self._halt = self._halt or self._check_limits(spent)
        verdict = self._halt or self._fault
        if self._halt:
            for number in list(books.ledger.unfinished):
                self._stop(number, TrialReason.SWEEP_ENDED, self._halt.message.partition(". ")[0])
        elif interrupted or (suspended and books.spec.checkpoints):
            assign_slots.withdraw_all(books, "the sweep was suspended")
        elif suspended or self._fault:
            assign_slots.withdraw_unstarted(books, allowed=0, why="the sweep starts nothing for now")
        else:
            verdict = await self._advance(spent)

        await self._bookkeeper.save_due()
        await self._dispatcher.run_attempts()
        # A worker that ends later in this pass wakes another, which must still see to it.
        all_released = not books.fleet.any_alive
        await self._dispatcher.release_workers(more_to_come=not (verdict or suspended))
        if mistake := self._dispatcher.mistake:
            self._dispatcher.mistake = None
            self._refuse(mistake)
        finished = verdict is not None and await self._wind_up(verdict) and all_released
        if not finished:
            self._janitor.work(last_call=False)
        if books.fleet.news or Save.NOW in books.ledger.unsaved.values():
            self._wake()
        return self._summarise(status, verdict, finished=finished, interrupted=interrupted)

    def _check_limits(self, spent: Spending) -> Verdict | None:
        books = self.books
        # Spending grows with nothing to wake us, so the next look at it is put on the timers.
        books.timers.reached(books.now, METER_SECONDS)
        if (left := limits.time_left(books.spec.budget, spent)) and spent.is_growing:
            books.timers.reached(books.now, max(left[0] - limits.STOPPING_SECONDS, 0) + 0.01)
        verdict = limits.too_many_failures(books.ledger, books.revision)
        return verdict or limits.spent_budget(books.spec.budget, spent)

    async def _advance(self, spent: Spending) -> Verdict | None:
        """Starts what should run. Returns a verdict once there is nothing more to run."""
        books, ledger = self.books, self.books.ledger
        assign_slots.withdraw_unstarted(books, allowed=books.spec.parallelism, why="parallelism was lowered")
        verdict = limits.reached_target(ledger) or limits.kept_for_confirmation(ledger, spent)
        for number in list(ledger.cut_short & ledger.reruns if verdict else ledger.cut_short):
            if number not in ledger.open:
                ledger.put(transitions.revive(ledger.trials[number]), Save.NOW)
        if verdict:
            for number in ledger.unfinished - ledger.reruns:
                self._stop(number, TrialReason.SWEEP_ENDED, verdict.message)
        else:
            verdict = await self._search(spent)
        rerun = None
        if verdict:
            for rerun in islice(missing_reruns(books.experiment, ledger), books.free_slots + 1):
                if not (books.free_slots and await self._bookkeeper.create(rerun)):
                    break
        assign_slots.fill_slots(books)
        return None if rerun or ledger.unfinished else verdict

    async def _search(self, spent: Spending) -> Verdict | None:
        books, ledger, consultant = self.books, self.books.ledger, self._consultant
        if self._bookkeeper.blocked.ready(books.timers):
            consultant.ask_for_work(limits.steps_left(books.spec.budget, spent))
        # The service thinks while results are stored.
        await self._bookkeeper.save_due()
        try:
            if exchange := await consultant.answer():
                question, answer = exchange
                if await carry_out(books, self._bookkeeper, question, answer) or not answer.decisions:
                    self._wake()
                elif not self._bookkeeper.blocked.problem:
                    consultant.outage.fail("none of its decisions could be carried out", books.timers)
        except Mistake as mistake:
            self._refuse(mistake)
        if not consultant.has_nothing_to_start or (ledger.open.keys() | ledger.queued) - ledger.reruns:
            return None
        if leftovers := ledger.unfinished - ledger.reruns:
            for number in leftovers:
                self._stop(number, TrialReason.OUTPERFORMED, "it was not promoted")
            self._wake()
        if books.spec.budget.trials is not None and ledger.configurations >= books.spec.budget.trials:
            return Verdict(ExperimentReason.TRIALS_COMPLETED, f"all {ledger.configurations} trials are done")
        message = "every configuration has been tried" if consultant.exhausted else "the search has nothing more to try"
        return Verdict(ExperimentReason.SEARCH_EXHAUSTED, message)

    async def _wind_up(self, verdict: Verdict) -> bool:
        """The last duties of a sweep that is over. Returns whether they are done."""
        consultant, timers = self._consultant, self.books.timers
        if self.books.ledger.open:
            return False
        reviewed = verdict.reason is ExperimentReason.INVALID_SPEC or not any(self.books.ledger.leaders())
        if not reviewed:
            consultant.ask_for_review()
            try:
                await consultant.answer()
            except Mistake:
                reviewed = True
            if not (consultant.review_is_current or consultant.thinking or consultant.outage.problem):
                self._wake()
        reviewed = reviewed or consultant.review_is_current or timers.has_lasted("review", REVIEW_SECONDS)
        self._janitor.work(last_call=True)
        return reviewed and self.drained and not self._janitor.busy

    def _summarise(
        self, status: ExperimentStatus, verdict: Verdict | None, *, finished: bool, interrupted: bool
    ) -> ExperimentStatus:
        books = self.books
        findings = with_confirmation(self._consultant.warnings, books.experiment, books.ledger) if finished else None
        warnings = [*self._warnings, *(self._consultant.warnings if findings is None else findings).values()]
        warnings += filter(None, [self._janitor.warning])
        status = summary.with_totals(status, books.ledger, warnings, ended=finished, now=books.now)
        status = status.but(observed_generation=books.experiment.metadata.generation)
        if verdict and finished:
            return summary.concluded(status, summary.judge_result(verdict, books.ledger), books.now)
        slow = self._consultant.thinking and books.timers.has_lasted("thinking", 2)
        outage = self._consultant.outage.problem
        obstacles = (
            f"ending: {verdict.message}" if verdict else None,
            "interrupted; run it again to resume" if interrupted else None,
            "suspended; set suspend to false to resume" if books.spec.suspend else None,
            self._dispatcher.blocked.problem,
            self._bookkeeper.blocked.problem,
            outage and f"waiting for the suggestion service: {outage}",
            "waiting for the suggestion service to answer" if slow else None,
        )
        return summary.in_progress(
            status, suspended=interrupted or books.spec.suspend, message=describe(books, obstacles)
        )

    def _stop(self, number: int, reason: TrialReason, message: str) -> None:
        ledger = self.books.ledger
        ledger.put(transitions.stop(ledger.trials[number], reason, message, self.books.now), Save.NOW)

    def _refuse(self, mistake: Mistake) -> None:
        self._fault = Verdict(ExperimentReason.INVALID_SPEC, f"spec.{mistake}")
        self._wake()
