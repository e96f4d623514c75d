"""Makes the workers match the stored attempts: starts them, gives them orders, ends them and deletes them."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from kubesweep_api.base import Mistake
from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.trial import Attempt, Trial
from kubesweep_operator.concurrency import together
from kubesweep_operator.interface import Backend, Blocked, Crowded, Worker
from kubesweep_operator.policy import transitions
from kubesweep_operator.specs.assignments import assignment_for, grace_of
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.timers import Backoff
from kubesweep_operator.state.trials import Save
from kubesweep_operator.steps.assign_slots import idle_workers
from kubesweep_operator.steps.track_attempts import is_overdue
from kubesweep_sidecar.protocol import FINISH_SECONDS, MAX_SAVE_PATTERNS, Order

# A reusable worker waits this long for work, about what a new pod would cost, before it gives its GPU back.
IDLE_SECONDS = 2
# How long a worker has, beyond the trainer's grace period, to follow an order before it is ended by force.
OBEDIENCE_SECONDS = 10

_IDLE = Order(id="idle")
_QUIT = Order(id="quit", quit=True)


class WorkerSync:
    def __init__(self, sweep: SweepState, backend: Backend, *, kept_workers: int) -> None:
        self.blocked = Backoff(longest=10)
        self.mistake: Mistake | None = None
        self._sweep = sweep
        self._backend = backend
        self._kept_workers = kept_workers
        self._crowded = False
        self._orders: dict[str, str] = {}
        self._ended: set[str] = set()
        self._deleted: set[str] = set()

    async def run_attempts(self) -> None:
        """Acts only on what is stored: a process that takes over must find a record of every order."""
        trials, workers = self._sweep.trials, self._sweep.workers
        unborn, stopping = [], []
        for number, attempt in trials.open.items():
            if trials.unsaved.get(number) is Save.NOW:
                continue
            worker = workers.by_name.get(attempt.worker)
            can_pause = worker is not None and worker.takes_orders
            if attempt.reason is None or (attempt.reason is TrialReason.REACHED_RUNG and can_pause):
                self._order_to_run(trials.by_number[number], attempt)
                if attempt.worker in workers.unborn:
                    unborn.append(trials.by_number[number])
            elif worker is not None:
                stopping.append(self._stop(worker, number, attempt))
        if not unborn:
            self.blocked.clear()
        elif not self.blocked.ready(self._sweep.timers):
            unborn = []
        elif self.blocked.problem:
            # One try tells whether the way is clear again.
            await self._start(unborn.pop(0))
            unborn = [] if self.blocked.problem else unborn
        await together([*map(self._start, unborn), *stopping])

    async def release_workers(self, *, more_to_come: bool) -> None:
        """Deals with the workers that no attempt needs."""
        sweep = self._sweep
        claimed = sweep.claimed_workers()
        waiting = {worker.name for worker in idle_workers(sweep)} if sweep.reuses_workers and more_to_come else set()
        calls, finished = [], []
        for name, worker in list(sweep.workers.by_name.items()):
            if name in claimed:
                continue
            if worker.gone or is_overdue(sweep, worker):
                self._forget(name)
            elif not worker.alive:
                finished.append(worker)
            elif name in waiting and not sweep.timers.has_lasted(
                ("idle", name, self._last_trial(worker)), IDLE_SECONDS
            ):
                self._send(name, _IDLE)
            else:
                calls.append(self._dismiss(worker))
        finished = [worker for worker in finished if worker.name not in self._deleted and not worker.leaves_at]
        # Logs give way to trials, one at a time, where a quota counts finished pods.
        keep, self._crowded = min(self._kept_workers, len(finished) - self._crowded), False
        if len(finished) > keep:
            finished.sort(key=self._worth_of_log(), reverse=True)
            calls += map(self._delete, finished[keep:])
        await together(calls)

    def _order_to_run(self, trial: Trial, attempt: Attempt) -> None:
        pause = attempt.reason is TrialReason.REACHED_RUNG
        order_id = f"{trial.name}/{attempt.number}{'/pause' if pause else ''}"
        if self._orders.get(attempt.worker) != order_id:
            assignment = assignment_for(self._sweep.spec, trial, attempt, self._sweep.layout)
            patterns = tuple(self._sweep.trials.save_patterns)[-MAX_SAVE_PATTERNS:]
            self._send(attempt.worker, Order(id=order_id, run=assignment, pause=pause, save_patterns=patterns))

    def _send(self, worker: str, order: Order) -> None:
        if self._orders.get(worker) != order.id:
            self._orders[worker] = order.id
            self._backend.send(worker, order)

    async def _start(self, trial: Trial) -> None:
        sweep = self._sweep
        assignment = assignment_for(sweep.spec, trial, trial.status.attempts[-1], sweep.layout)
        try:
            sweep.workers.observe(await self._backend.start_worker(sweep.experiment, trial, assignment))
        except Blocked as refusal:
            self.blocked.fail(str(refusal), sweep.timers)
            self._crowded = isinstance(refusal, Crowded)
        except Mistake as mistake:
            self.mistake = mistake
        else:
            self.blocked.clear()

    async def _stop(self, worker: Worker, number: int, attempt: Attempt) -> None:
        order, let_finish = _QUIT if worker.trial else _IDLE, attempt.reason is TrialReason.SWEEP_ENDED
        self._send(worker.name, replace(order, id=f"{order.id}/finish", let_finish=True) if let_finish else order)
        workers = self._sweep.workers
        heard = workers.report_on(worker.name, number, attempt.number) is not None
        if not workers.has_started(worker.name) or (worker.trial is None and not heard):
            # It may be starting this very moment; only its end proves that it does not train.
            await self._delete(worker)
        elif let_finish and transitions.is_finishing(attempt):
            if self._is_disobeying(worker, attempt.number, extra_seconds=FINISH_SECONDS):
                await self._end(worker)
        elif not (heard and worker.takes_orders) or self._is_disobeying(worker, attempt.number):
            await self._end(worker)

    async def _dismiss(self, worker: Worker) -> None:
        self._send(worker.name, _QUIT)
        if worker.name not in self._sweep.workers.dismissed:
            self._sweep.workers.dismissed.add(worker.name)
            self._charge_idle_time(worker)
        orphaned = worker.trial is not None and worker.trial not in self._sweep.trials.by_number
        if orphaned or not self._sweep.workers.has_started(worker.name):
            await self._delete(worker)
        elif (worker.ending and worker.has_companions) or self._is_disobeying(worker, "dismissal"):
            await self._end(worker)

    def _is_disobeying(self, worker: Worker, order: object, extra_seconds: float = 0) -> bool:
        # One grace period for a save that is under way, and one after SIGTERM.
        patience = 2 * grace_of(self._sweep.spec) + OBEDIENCE_SECONDS + extra_seconds
        return self._sweep.timers.has_lasted(("ordered", worker.name, order), patience)

    def _charge_idle_time(self, worker: Worker) -> None:
        number, since = self._sweep.workers.free_since.get(worker.name, (0, self._sweep.now))
        trial = self._sweep.trials.by_number.get(number)
        if trial and (idle := (self._sweep.now - since).total_seconds() * trial.status.attempts[-1].gpus) > 0:
            usage = trial.status.usage.replace(gpu_seconds=round(trial.status.usage.gpu_seconds + idle, 3))
            self._sweep.trials.put(transitions.with_status(trial, usage=usage), Save.NOW)

    def _last_trial(self, worker: Worker) -> int | None:
        return worker.trial or self._sweep.workers.free_since.get(worker.name, (None,))[0]

    def _worth_of_log(self) -> Callable[[Worker], tuple[bool, bool, datetime]]:
        trials = self._sweep.trials
        best = next(trials.leaders(), None)
        of_the_best = {attempt.worker for attempt in best.status.attempts[-1:]} if best else set()

        def worth(worker: Worker) -> tuple[bool, bool, datetime]:
            trial = trials.by_number.get(self._last_trial(worker) or 0)
            failed = trial is not None and trial.status.phase is TrialPhase.FAILED
            return (
                worker.name in of_the_best,
                failed,
                worker.ending.at if worker.ending else datetime.fromtimestamp(0, UTC),
            )

        return worth

    async def _end(self, worker: Worker) -> None:
        if worker.name not in self._ended and not worker.leaves_at:
            await self._backend.end_worker(worker)
            self._ended.add(worker.name)

    async def _delete(self, worker: Worker) -> None:
        if worker.name not in self._deleted and not worker.leaves_at:
            await self._backend.delete_worker(worker)
            self._deleted.add(worker.name)

    def _forget(self, name: str) -> None:
        self._sweep.workers.forget(name)
        self._orders.pop(name, None)
        self._ended.discard(name)
        self._deleted.discard(name)
