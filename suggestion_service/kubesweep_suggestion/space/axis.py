"""One dimension of a space, and the map between its values and positions from 0 to 1."""

import math
from fractions import Fraction

from kubesweep_api.parameters import Parameter
from kubesweep_api.values import Value, canonical, identity

_SIGNIFICANT_DIGITS = 6


class Axis:
    """Listed values are numbered from 0, so that every axis is a range of numbers, with or without a step."""

    def __init__(self, name: str, parameter: Parameter) -> None:
        self.name = name
        self.parameter = parameter
        self.log = parameter.scale == "log"
        self.unordered = parameter.type == "categorical"
        self._choices = parameter.values or ()
        self._indices = {identity(value): index for index, value in enumerate(self._choices)}
        self.first = parameter.min or 0.0
        self.last = len(self._choices) - 1.0 if parameter.max is None else parameter.max
        continuous = parameter.type == "float" and parameter.step is None and self.first < self.last
        self.step = 0.0 if continuous else parameter.step or 1.0
        # In binary, 0.1 + 2 * 0.1 is not 0.3. In the decimals that the user wrote, it is.
        self._exact_first, self._exact_step = Fraction(str(self.first)), Fraction(str(self.step))
        self.count = None if continuous else (Fraction(str(self.last)) - self._exact_first) // self._exact_step + 1
        """The number of values, or None if the axis is continuous."""

        # Half a step beyond each end gives the end values as wide a share of the positions as the others.
        low = self.first - self.step / 2
        high = self.last if self.count is None else self.first + (self.count - 0.5) * self.step
        if self.log:
            low, high = math.log(max(low, self.first / 2)), math.log(high)
        self.origin, self.span = low, max(high - low, math.ulp(low))

    def nth(self, index: int) -> Value:
        if self._choices:
            return self._choices[index]
        if self.parameter.type == "int":
            return int(self.first) + index * int(self.step)
        return canonical(float(self._exact_first + index * self._exact_step))

    def value_at(self, position: float) -> Value:
        number = self.origin + position * self.span
        number = math.exp(number) if self.log else number
        if self.count is not None:
            return self.nth(min(max(round((number - self.first) / self.step), 0), self.count - 1))
        # Short numbers are easier to read and to retype. A narrow range needs more digits to keep its values distinct.
        narrowness = max(abs(self.first), abs(self.last)) / (self.last - self.first)
        digits = _SIGNIFICANT_DIGITS + max(round(math.log10(narrowness)), 0)
        return canonical(min(max(float(f"{number:.{digits}g}"), self.first), self.last))

    def position_of(self, value: Value) -> float | None:
        """None for a value outside the range. One between two steps has a position: a model can learn from it."""
        if self._choices:
            index = self._indices.get(identity(value))
            return None if index is None else (index - self.origin) / self.span
        if isinstance(value, bool | str) or not self.first <= value <= self.last:
            return None
        return ((math.log(value) if self.log else value) - self.origin) / self.span

    def takes(self, value: Value) -> bool:
        position = self.position_of(value)
        return position is not None and (self.count is None or self.value_at(position) == value)
