"""Each dimension as an axis from 0 to 1, wide enough for every value that was tried on it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kubesweep_api.parameters import Parameter
from kubesweep_api.values import Value, as_text, canonical

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# With a space in it, so that no parameter can have this name.
STEP_AXIS = "training step"


@dataclass(frozen=True, kw_only=True)
class Axis:
    name: str
    parameter: str
    """The parameter that this is an element of: dropout, for dropout[0]."""
    choices: tuple[Value, ...] = ()
    """Of an ordinal or a categorical. They are evenly spaced, in this order."""
    ordered: bool = True
    low: float = 0
    high: float = 1
    log: bool = False
    step: float | None = None

    @property
    def constant(self) -> bool:
        return len(self.choices) == 1 or self.low == self.high

    def positions(self, values: Iterable[Value | None]) -> Floats:
        """NaN where a value is absent or has no place on this axis."""
        if self.choices:
            return np.array([np.nan if v is None else self._places.get(as_text(v), np.nan) for v in values])
        numbers = self._scaled(_numbers(values, positive=self.log))
        low, high = self._scaled(np.array([self.low, self.high]))
        return np.asarray((numbers - low) / (high - low or 1))

    def values(self, positions: Floats) -> list[Value]:
        """The nearest value that the parameter can take, at each position."""
        if self.choices:
            return [self.choices[round(position * (len(self.choices) - 1))] for position in positions]
        low, high = self._scaled(np.array([self.low, self.high]))
        numbers = low + positions * (high - low)
        numbers = 10**numbers if self.log else numbers
        if self.step:
            last = math.floor((self.high - self.low) / self.step + 1e-9)
            numbers = self.low + np.round((numbers - self.low) / self.step).clip(0, last) * self.step
        return [canonical(min(max(float(f"{number:.14g}"), self.low), self.high)) for number in numbers]

    def grid(self, points: int) -> list[Value]:
        """Every choice, or up to `points` evenly spread values."""
        return list(self.choices or dict.fromkeys(self.values(np.linspace(0, 1, points))))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Positions of `count` values that cover the axis evenly, in random order."""
        shares = (rng.permutation(count) + 0.5) / max(count, 1)
        if self.choices:
            return self.positions(self.choices[int(share * len(self.choices))] for share in shares)
        return self.positions(self.values(shares)) if self.step else shares

    @cached_property
    def _places(self) -> dict[str, float]:
        return {as_text(choice): index / max(len(self.choices) - 1, 1) for index, choice in enumerate(self.choices)}

    def _scaled(self, numbers: Floats) -> Floats:
        return np.log10(numbers) if self.log else numbers


def axis_for(parameter: Parameter, name: str, tried: Sequence[Value | None]) -> Axis:
    """An edit may have narrowed the parameter, and an ancestor may have had another range: `tried` widens it."""
    axis = Axis(name=name, parameter=parameter.name, ordered=parameter.type != "categorical")
    if parameter.min is None or parameter.max is None:
        listed = parameter.values or ()
        choices = list({as_text(value): value for value in (*listed, *tried) if value is not None}.values())
        if axis.ordered and len(choices) > len(listed) and not any(isinstance(choice, str) for choice in choices):
            choices.sort(key=float)
        return replace(axis, choices=tuple(choices))
    log = parameter.scale == "log"
    numbers = _numbers([parameter.min, parameter.max, *tried], positive=log)
    low, high = float(np.nanmin(numbers)), float(np.nanmax(numbers))
    step = parameter.step or (1 if parameter.type == "int" else None)
    return replace(axis, low=low, high=high, log=log, step=step)


def step_axis(steps: Sequence[float]) -> Axis:
    whole = all(float(step).is_integer() for step in steps)
    return Axis(name=STEP_AXIS, parameter="step", low=min(steps), high=max(steps), log=True, step=1 if whole else None)


def _numbers(values: Iterable[Value | None], *, positive: bool) -> Floats:
    numbers = np.array([np.nan if value is None or isinstance(value, str) else value for value in values], dtype=float)
    return np.where(numbers > 0, numbers, np.nan) if positive else numbers
