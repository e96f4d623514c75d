"""What a back end may tell or ask the reconciler."""

from typing import Protocol

from kubesweep_operator.interface import Worker
from kubesweep_sidecar.protocol import Report


class Listener(Protocol):
    def observe_worker(self, worker: Worker, *, deleted: bool = False) -> None: ...

    def observe_trial(self, number: int, *, stop: bool | None) -> None:
        """`stop` is the trial's `spec.stop`, or None if the trial was deleted."""

    def on_report(self, worker: str, report: Report) -> None: ...

    def seconds_left(self) -> float | None:
        """How long workers may run on without another order before a budget is spent."""
