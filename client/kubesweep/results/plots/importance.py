"""Which parameters matter."""

from kubesweep.results.model.analysis import Analysis
from kubesweep.results.model.surrogate import MIN_TRIALS, Surrogate
from kubesweep.results.plots import style
from kubesweep.results.plots.style import NothingToPlot, Plot


def required_model(analysis: Analysis) -> Surrogate:
    if analysis.surrogate is None:
        raise NothingToPlot(f"This needs {MIN_TRIALS} trials that differ in their parameters and in their scores.")
    return analysis.surrogate


def importance(analysis: Analysis) -> Plot:
    shares = required_model(analysis).importance
    names = [style.text(name, 63) for name in shares]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(shares.values()),
        "y": names,
        "texttemplate": "%{x:.0%}",
        "textposition": "outside",
        "cliponaxis": False,
        "hovertemplate": "%{y}: %{x:.1%}<extra></extra>",
        "marker": {"color": style.ACCENT},
    }
    layout = {
        "height": 60 + 26 * len(names),
        "margin": {"r": 50, "t": 10},
        "xaxis": {"tickformat": ".0%", "rangemode": "tozero"},
        "yaxis": {"type": "category", "autorange": "reversed", "ticklabelstandoff": 8},
    }
    caption = (
        "Each parameter's share of the variation in the score, its interactions included, in a model "
        f"({analysis.options.regressor}) of {len(analysis.observations.last_rows):,} trials."
    )
    return Plot(caption=caption, data=[bars], layout=layout)
