"""Parallel coordinates: each trial as a line through its parameters and its score."""

import numpy as np

from kubesweep.results.model.analysis import Analysis
from kubesweep.results.model.axes import STEP_AXIS, Axis, Floats
from kubesweep.results.model.observations import capped, representative_rows
from kubesweep.results.plots import style
from kubesweep.results.plots.style import NothingToPlot, Plot
from kubesweep_api.base import Json

MAX_AXES = 12
_INACTIVE = -0.15
_TICKS = 21


def parallel_coordinates(analysis: Analysis) -> Plot:
    observed, objective = analysis.observations, analysis.objective
    last_rows = np.array(observed.last_rows, dtype=int)
    if len(last_rows) < 2 or not observed.axes:
        raise NothingToPlot("This needs two trials with a score.")
    scores = capped(observed.scores[last_rows], objective)
    chosen = representative_rows(scores * objective.loss(1), style.MAX_MARKS)
    caption = "Drag along an axis to keep only the trials in that range."
    names = [axis.name for axis in observed.axes]
    if len(names) > MAX_AXES:
        names = [*list(analysis.surrogate.importance if analysis.surrogate else names)[: MAX_AXES - 1], STEP_AXIS]
        caption += " Only the most important parameters have an axis."
    dimensions = [
        _dimension(axis, positions)
        for axis, positions in zip(observed.axes, observed.positions[last_rows[chosen]].T, strict=True)
        if axis.name in names
    ]
    is_log = style.suits_a_log_axis(scores, objective)
    axis = Axis(name=objective.metric, parameter="", low=scores.min().item(), high=scores.max().item(), log=is_log)
    positions = axis.positions(scores[chosen].tolist())
    dimensions.append(_dimension(axis, positions))
    # plotly draws the highest colour values on top, so those go to the best trials.
    merit = 1 - positions if objective.direction == "minimize" else positions
    colours = style.colours(analysis, np.arange(2.0)) | {"reversescale": True, "showscale": False}
    line = colours | {"color": merit.round(4).tolist()}
    lines = {"type": "parcoords", "dimensions": dimensions, "line": line}
    return Plot(
        caption=caption + style.sampled(len(chosen), len(last_rows)),
        data=[lines | {"labelfont": {"size": 12}, "tickfont": {"size": 11}}],
        layout={"height": 420, "margin": {"l": 70, "r": 60, "t": 50, "b": 20}},
    )


def _dimension(axis: Axis, positions: Floats) -> Json:
    values = style.tick_values(axis, 12 if axis.choices else 6)
    # Not escaped: plotly reads no markup in these labels, unlike all its others.
    ticks = dict(zip(axis.positions(values).round(4).tolist(), map(style.tick_label, values), strict=True))
    # A drag along an axis with labels of its own snaps to ticks, so there are more of them, without labels.
    ticks = dict.fromkeys(axis.positions(axis.grid(_TICKS)).round(4).tolist(), "") | ticks
    if np.isnan(positions).any():
        ticks[_INACTIVE] = "inactive"
    return {
        "label": style.text(axis.name, 20),
        "values": np.nan_to_num(positions, nan=_INACTIVE).round(4).tolist(),
        "range": [min(0, *ticks), 1],
        "tickvals": sorted(ticks),
        # plotly would merge ticks whose labels are equal, and so move all the others.
        "ticktext": [ticks[place] + "\N{ZERO WIDTH SPACE}" * index for index, place in enumerate(sorted(ticks))],
    }
