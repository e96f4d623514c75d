"""Learning curves, with where the scheduler stopped or promoted each trial."""

from collections.abc import Sequence

import numpy as np

from kubesweep.results.model.analysis import Analysis
from kubesweep.results.model.observations import representative_rows
from kubesweep.results.plots import style
from kubesweep.results.plots.style import NothingToPlot, Plot
from kubesweep_api.base import Json
from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.trial import Curve, Trial

MAX_CURVES = 300
_GEOMETRIC_SCHEDULERS = ("asha", "hyperband", "freeze-thaw")


def learning_curves(analysis: Analysis) -> Plot:
    spec = analysis.sweep.experiment.spec
    reported = [trial for trial in analysis.searched if _finite(trial.status.curve)]
    if len({step for trial in reported for step, _ in trial.status.curve}) < 2:
        raise NothingToPlot("No trial has reported more than one step.")
    # Running trials come first, since users watch those.
    places = {trial.name: place for place, trial in enumerate(analysis.leaders)}
    order = np.array([-1 if t.status.phase.active else places.get(t.name, len(places)) for t in reported], dtype=float)
    shown = [reported[row] for row in representative_rows(order, MAX_CURVES)]
    data = [
        _lines(str(phase), [t for t in shown if t.status.phase is phase], {"color": colour, "width": 1}, opacity=0.55)
        for phase, colour in reversed(style.PHASE_COLOURS.items())
    ]
    ends = {
        phase: [(t, _finite(t.status.curve)[-1:]) for t in shown if t.status.phase is phase] for phase in TrialPhase
    }
    data += [
        _marks("Stopped here", ends[TrialPhase.STOPPED], {"symbol": "x", "color": style.MUTED}),
        _marks("Paused here", ends[TrialPhase.PAUSED], {"color": style.PHASE_COLOURS[TrialPhase.PAUSED]}),
        _marks("Promoted", [(t, _promotions(t)) for t in shown], {"symbol": "triangle-right", "color": style.INK}),
        _lines("Best", [analysis.best] if analysis.best else [], {"color": style.WINNER, "width": 3}, opacity=1),
    ]
    steps = [step for trial in shown for step, _ in trial.status.curve]
    x_axis: Json = {"title": {"text": style.text(spec.metrics.step or "step")}}
    if spec.scheduler.name in _GEOMETRIC_SCHEDULERS and min(steps) > 0:
        rungs = {rung for trial in shown for rung in (*trial.spec.rungs, trial.allotted_steps) if rung}
        x_axis |= {"type": "log", "tickvals": sorted(rungs)}
    values = [value for trial in shown for _, value in trial.status.curve if value is not None]
    return Plot(
        caption="The objective as each trial reported it." + style.sampled(len(shown), len(reported)),
        data=[trace for trace in data if trace["x"]],
        layout={"height": 440, "xaxis": x_axis, "yaxis": style.objective_axis(values, analysis.objective)},
    )


def _finite(curve: Curve) -> Curve:
    return tuple(point for point in curve if point[1] is not None)


def _promotions(trial: Trial) -> Curve:
    """The reports at the rungs that the trial was promoted past."""
    curve = trial.status.curve
    pauses = [run.to_step for run in trial.status.attempts if run.reason is TrialReason.REACHED_RUNG and run.to_step]
    rungs = [
        rung for rung in (*trial.spec.rungs, *pauses) if rung > (trial.spec.parent.step if trial.spec.parent else 0)
    ]
    reports = (next((point for point in curve if point[0] >= rung), None) for rung in rungs)
    judged = sorted({point for point in reports if point})
    # A stopped trainer may report a few more steps before the signal reaches it.
    passed = judged[:-1] if trial.status.reason is TrialReason.OUTPERFORMED else judged
    return tuple(point for point in passed if point != curve[-1])


def _trace(name: str, parts: Sequence[tuple[Trial, Curve]]) -> Json:
    return {
        "type": "scatter",
        "name": name,
        "x": style.joined([[step for step, _ in points] for _, points in parts if points]),
        "y": style.joined([[value for _, value in points] for _, points in parts if points]),
        "text": style.joined([[style.text(trial.name, 63)] * len(points) for trial, points in parts if points]),
        "hovertemplate": "<b>%{text}</b><br>%{y:.6~g} at step %{x}<extra></extra>",
    }


def _lines(name: str, trials: Sequence[Trial], line: Json, *, opacity: float) -> Json:
    parts = [(trial, trial.status.curve) for trial in trials]
    return _trace(name, parts) | {"mode": "lines", "line": line, "opacity": opacity}


def _marks(name: str, parts: Sequence[tuple[Trial, Curve]], marker: Json) -> Json:
    return _trace(name, parts) | {"mode": "markers", "marker": marker | {"size": 6}}
