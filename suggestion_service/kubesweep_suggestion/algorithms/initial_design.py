"""The first trials of a model-based search, before there is anything to model."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from kubesweep_api.values import Parameters, Positive
from kubesweep_suggestion.algorithms.base import Ask, Context
from kubesweep_suggestion.space.space import Floats

InitialPoints = Annotated[Positive, Field(le=1000)]
"""Trials of a Latin hypercube before a model takes over."""

_DESIGNS = 32
_FEWEST_RESULTS = 3


def is_initial(context: Context, ask: Ask, size: int) -> bool:
    """Trials that are running count toward the initial design, and so do a warm start's results."""
    observations = context.observations
    awaited = sum(number not in observations.results for number, _ in ask.pending)
    return len(observations.results) + awaited < size or observations.scored < min(_FEWEST_RESULTS, size)


def latin_hypercube(context: Context, ask: Ask, size: int, margin: float = 0) -> Iterator[Parameters]:
    """Each run of `size` trials has one in every `size`th of each range. Of several such designs, the widest apart.

    The first run leaves out `margin`, as a share, at both ends of each continuous range.
    """
    block, index = divmod(ask.number - 1, size)
    rng = np.random.default_rng([context.spec.algorithm.seed, block, size])
    shape = (_DESIGNS if size <= _DESIGNS else 1, size, len(context.space))
    designs = (rng.random(shape).argsort(axis=1) + rng.random(shape)) / size
    design = designs[_narrowest_gaps(designs).argmax() if len(designs) > 1 else 0]
    if block == 0:
        design += margin * (context.space.cells == 0) * (1 - 2 * design)
    yield context.space.decode(context.space.spread(design[index : index + 1])[0])


def _narrowest_gaps(designs: Floats) -> Floats:
    squares = (designs**2).sum(axis=2)
    distances = squares[:, :, None] + squares[:, None] - 2 * designs @ designs.transpose(0, 2, 1)
    return np.asarray((distances + np.diag(np.full(designs.shape[1], np.inf))).min(axis=(1, 2)))
