"""All that the back end knows about one worker: its pod, or a pod for each node, its order and its log."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from kubesweep_api.names import TrialReason
from kubesweep_operator.backends.kubernetes.pod_state import PodState
from kubesweep_operator.interface import Ending, Worker
from kubesweep_operator.policy.outcomes import INFRASTRUCTURE_REASONS
from kubesweep_sidecar.protocol import Order, Report


@dataclass(slots=True)
class WorkerRecord:
    # By lane.
    orders: dict[int, Order] = field(default_factory=dict)
    # True while its pods are being created, when missing ones do not yet mean that it has failed.
    is_forming: bool = False
    # The task that follows its log, if it has no sidecar, and that task's latest report.
    follower: asyncio.Task[None] | None = None
    followed: Report | None = None
    _by_rank: dict[int, PodState] = field(default_factory=dict)
    _order_changed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def pods(self) -> list[PodState]:
        """In order of rank."""
        return [pod for _, pod in sorted(self._by_rank.items())]

    def observe(self, pod: PodState) -> PodState | None:
        """Returns what was known of the pod before."""
        known = self._by_rank.get(pod.rank)
        if known is None or (known.view.version <= pod.view.version and not known.view.gone):
            self._by_rank[pod.rank] = pod
        return known

    def observe_deletion(self, pod: PodState, now: datetime) -> None:
        self.observe(pod)
        last = self._by_rank[pod.rank]
        if last.view.uid == pod.view.uid:
            ending = last.view.ending or Ending(at=now, reason=TrialReason.INTERRUPTED, message="its pod was deleted")
            view = replace(last.view, ending=ending, is_ending_known=True, alive=False, gone=True)
            self._by_rank[pod.rank] = replace(last, view=view)

    def post(self, order: Order) -> None:
        self.orders[order.lane] = order
        self._order_changed.set()
        self._order_changed.clear()

    async def next_order(self, lane: int, known: str | None, wait_seconds: float) -> Order | None:
        """The lane's order, as soon as its id is not `known`, or after `wait_seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_seconds):
                while known is not None and (lane not in self.orders or self.orders[lane].id == known):
                    await self._order_changed.wait()
        return self.orders.get(lane)

    def stop_following(self) -> None:
        if self.follower:
            self.follower.cancel()
        self.follower = None

    def view(self, now: datetime, *, why_incomplete: str = "some of its pods are missing") -> Worker:
        pods = self.pods
        if pods[0].nodes == 1:
            return pods[0].view
        views = [pod.view for pod in pods]
        held = [view.held_since for view in views if view.held_since]
        starts = [view.trainer_started_at for view in views if view.trainer_started_at]
        failed = self.first_failed_pod()
        ending = failed.view.ending if failed else views[0].ending
        if len(pods) < pods[0].nodes:
            ending = Ending(at=now, reason=TrialReason.NOT_STARTED, message=why_incomplete)
        succeeded = ending is not None and ending.exit_code == 0 and ending.reason is None
        return replace(
            views[0],
            version=max(view.version for view in views),
            held_since=min(held, default=None),
            trainer_started_at=min(starts, default=None),
            waiting_for=next(filter(None, (view.waiting_for for view in views)), None),
            preparing=next(filter(None, (view.preparing for view in views)), None),
            stuck_on=next(filter(None, (view.stuck_on for view in views)), None),
            ending=ending,
            is_ending_known=views[0].is_ending_known and (not succeeded or all(view.ending for view in views)),
            is_single_node=False,
            partly_scheduled=ending is None and 0 < len(held) < len(views),
            alive=any(view.alive for view in views),
            has_other_containers=True,
            deletion_deadline=max(view.deletion_deadline or now for view in views)
            if all(v.deletion_deadline or v.gone for v in views)
            else None,
            gone=all(view.gone for view in views),
        )

    def first_failed_pod(self) -> PodState | None:
        """The pod whose failure ended its group. The others only lost their connection to it."""
        failures = [
            (ending.reason not in INFRASTRUCTURE_REASONS and not pod.view.deletion_deadline, ending.at, pod.rank, pod)
            for pod in map(_with_eviction_as_ending, self.pods)
            if (ending := pod.view.ending) and (ending.reason or ending.exit_code)
        ]
        return min(failures)[-1] if failures else None


def _with_eviction_as_ending(pod: PodState) -> PodState:
    """A group has ended as soon as one of its pods is being deleted, however long the deletion takes."""
    if pod.view.ending or pod.view.deletion_deadline is None:
        return pod
    ending = Ending(
        at=pod.view.deletion_deadline, reason=TrialReason.INTERRUPTED, message=f"its pod {pod.name} was deleted"
    )
    return replace(pod, view=replace(pod.view, ending=ending))
