"""Every configuration, in order."""

from collections.abc import Iterable

from kubesweep_api.base import FieldError
from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Algorithm, Ask, Context, NoSettings
from kubesweep_suggestion.space.feasible import MAX_GRID, Untried


class Grid(Algorithm[NoSettings]):
    settings_model = NoSettings

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        size = self.space.size()
        if size is None:
            raise FieldError(("parameters",), "a grid cannot cover a float with no step; add step, or use an ordinal")
        if size > MAX_GRID:
            remedy = "use fewer values, larger steps, or algorithm sobol"
            shown = f"{size:,}" if size < 10**15 else "over 10^15"
            raise FieldError(("parameters",), f"this grid has {shown} points and the limit is {MAX_GRID:,}; {remedy}")
        self._untried = Untried(self.space, context.history.tried)

    def propose(self, ask: Ask) -> Iterable[Parameters]:
        return self._untried


ALGORITHM = Grid
