"""Parameters whose values always give exactly the same score, as true and false do under argparse's `type=bool`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from kubesweep_api.suggestion import TrialRecord
from kubesweep_api.values import identity
from kubesweep_suggestion.review.cohorts import loss_at
from kubesweep_suggestion.space.axis import Axis
from kubesweep_suggestion.space.space import Space

_MAX_TRIALS = 1000


def always_tied(space: Space, trials: Sequence[TrialRecord], late_step: float) -> list[Axis]:
    """The axes on which any two trials that differ in nothing else have tied. This needs no model, and few trials."""
    scored = [trial for trial in trials if trial.curve and loss_at(trial, trial.curve[-1][0], 1) is not None]
    scored = scored[:_MAX_TRIALS]
    rows = [tuple(identity(trial.parameters.get(name, "")) for name in space.columns) for trial in scored]
    tied = []
    for column, axis in enumerate(space.axes):
        groups: dict[object, list[TrialRecord]] = {}
        for trial, row in zip(scored, rows, strict=True) if axis.count else ():
            if axis.name in trial.parameters:
                groups.setdefault(row[:column] + row[column + 1 :], []).append(trial)
        if _always_ties(axis, [group for group in groups.values() if len(group) > 1], late_step):
            tied.append(axis)
    return tied


def is_boolean(axis: Axis) -> bool:
    values = axis.parameter.values or ()
    return len(values) == 2 and {str(value).lower() for value in values} in ({"true", "false"}, {"0", "1"})


def _always_ties(axis: Axis, groups: list[list[TrialRecord]], late_step: float) -> bool:
    comparisons = list(_comparisons(groups))
    if not comparisons or any(first != second for first, second in comparisons):
        return False
    # The first steps do not show what acts later, such as regularisation.
    late = [[trial for trial in group if loss_at(trial, late_step, 1) is not None] for group in groups]
    compared = {identity(trial.parameters[axis.name]) for group in late if len(group) > 1 for trial in group}
    if len(compared) < min(axis.count or 0, 1000 if axis.unordered else 3):
        return False
    # One score can repeat by chance, as an accuracy of 1 does. For a boolean, a misread flag is more likely.
    return len(set(comparisons)) > 1 or is_boolean(axis)


def _comparisons(groups: list[list[TrialRecord]]) -> Iterator[tuple[float | None, float | None]]:
    """The scores of pairs of trials, at the furthest step that both reached, or at the end if both finished."""
    for group in groups:
        for first, second in pairwise(sorted(group, key=lambda trial: trial.curve[-1][0])):
            step = first.curve[-1][0] if loss_at(first, float("inf"), 1) is None else float("inf")
            step = second.curve[-1][0] if loss_at(second, step, 1) is None else step
            yield loss_at(first, step, 1), loss_at(second, step, 1)
