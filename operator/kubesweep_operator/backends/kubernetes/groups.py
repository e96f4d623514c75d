"""Gathers an experiment's pods into workers: one pod each, or one for each node of a multi-node trial."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from kubesweep_api.names import TrialReason
from kubesweep_operator.backends.kubernetes.pod_state import PodState
from kubesweep_operator.interface import Ending, Worker
from kubesweep_operator.policy.outcomes import NOT_ITS_FAULT


class PodGroups:
    def __init__(self) -> None:
        self._groups: dict[str, dict[int, PodState]] = {}

    def __iter__(self) -> Iterator[PodState]:
        return (pod for group in self._groups.values() for pod in group.values() if not pod.view.gone)

    def pods_of(self, worker: str) -> list[PodState]:
        """In order of rank."""
        return [pod for _, pod in sorted(self._groups.get(worker, {}).items())]

    def observe(self, pod: PodState) -> PodState | None:
        """Returns what was known of the pod before."""
        group = self._groups.setdefault(pod.view.name, {})
        known = group.get(pod.rank)
        if known is None or (known.view.version <= pod.view.version and not known.view.gone):
            group[pod.rank] = pod
        return known

    def observe_deletion(self, pod: PodState, now: datetime) -> None:
        self.observe(pod)
        group = self._groups[pod.view.name]
        last = group[pod.rank]
        if last.view.uid == pod.view.uid:
            ending = last.view.ending or Ending(at=now, reason=TrialReason.INTERRUPTED, message="its pod was deleted")
            group[pod.rank] = replace(
                last, view=replace(last.view, ending=ending, settled=True, alive=False, gone=True)
            )

    def forget(self, worker: str) -> None:
        self._groups.pop(worker, None)

    def view(self, worker: str, now: datetime, *, why_incomplete: str = "some of its pods are missing") -> Worker:
        pods = self.pods_of(worker)
        if pods[0].nodes == 1:
            return pods[0].view
        views = [pod.view for pod in pods]
        held = [view.held_since for view in views if view.held_since]
        starts = [view.trainer_started_at for view in views if view.trainer_started_at]
        culprit = self.culprit(worker)
        ending = culprit.view.ending if culprit else views[0].ending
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
            ending=ending,
            settled=views[0].settled and (not succeeded or all(view.ending for view in views)),
            alone=False,
            half_placed=ending is None and 0 < len(held) < len(views),
            alive=any(view.alive for view in views),
            has_companions=True,
            leaves_at=max(view.leaves_at or now for view in views)
            if all(v.leaves_at or v.gone for v in views)
            else None,
            gone=all(view.gone for view in views),
        )

    def culprit(self, worker: str) -> PodState | None:
        """The pod that brought its group down. The others only lost their connection to it."""
        failures = [
            (ending.reason not in NOT_ITS_FAULT and not pod.view.leaves_at, ending.at, pod.rank, pod)
            for pod in map(_with_eviction_as_ending, self.pods_of(worker))
            if (ending := pod.view.ending) and (ending.reason or ending.exit_code)
        ]
        return min(failures)[-1] if failures else None


def _with_eviction_as_ending(pod: PodState) -> PodState:
    """A group is lost as soon as one of its pods is told to leave, however long that one takes to go."""
    if pod.view.ending or pod.view.leaves_at is None:
        return pod
    ending = Ending(at=pod.view.leaves_at, reason=TrialReason.INTERRUPTED, message=f"its pod {pod.name} was deleted")
    return replace(pod, view=replace(pod.view, ending=ending))
