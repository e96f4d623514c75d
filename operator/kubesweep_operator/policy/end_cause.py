"""Why a sweep, or its search, is over."""

from dataclasses import dataclass

from kubesweep_api.names import ExperimentReason


@dataclass(frozen=True, slots=True)
class EndCause:
    reason: ExperimentReason
    message: str
