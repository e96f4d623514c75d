"""Tables and a plot of regret. Every interval is a 90% bootstrap over sweeps."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.search.contests import OUR_BUDGETS, Contest, Results
from benchmarks.search.problems import REGRET_CEILING
from benchmarks.search.sweeps import SAMPLES_PER_TRAINING

_RESAMPLES = 1000


def _curves(regrets: np.ndarray) -> np.ndarray:
    """The geometric mean over tasks and seeds, first of the sweeps themselves and then of resamples.

    Seeds are drawn within each task. With a single seed the tasks are drawn, which gives a wider interval.
    """
    rng, (tasks, seeds, _) = np.random.default_rng(list(regrets.shape)), regrets.shape
    if seeds > 1:
        counts = rng.multinomial(seeds, [1 / seeds] * seeds, (1 + _RESAMPLES, tasks))
    else:
        counts = rng.multinomial(tasks, [1 / tasks] * tasks, 1 + _RESAMPLES)[..., None]
    counts[0] = 1
    return np.exp(np.tensordot(counts, np.log(np.minimum(regrets, REGRET_CEILING))) / (tasks * seeds))


def _compute_to_reach(curves: np.ndarray, goals: np.ndarray) -> np.ndarray:
    reached = curves <= goals[:, None] * (1 + 1e-9)
    return np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf)


def _speed_ups(ours: np.ndarray, theirs: np.ndarray, at: int) -> np.ndarray:
    """Their compute over ours, to reach their lowest regret up to `at`. If we never do, to reach our lowest."""
    goals = np.maximum(theirs[:, : at + 1].min(axis=1), ours.min(axis=1))
    return _compute_to_reach(theirs, goals) / _compute_to_reach(ours, goals)


def _with_interval(values: np.ndarray, form: str) -> str:
    low, high = np.quantile(values[1:], [0.05, 0.95])
    return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"


def table(contest: Contest, ours: np.ndarray, peers: Results, suites: list[str]) -> Iterator[str]:
    """`suites` names the suite of each task."""
    columns = [budget * SAMPLES_PER_TRAINING - 1 for budget in contest.budgets]
    yield f"| Regret after this many full trainings | Seeds | {' | '.join(map(str, contest.budgets))} |"
    yield "| --- " * (len(columns) + 2) + "|"
    for name, regrets in ({contest.our_name: ours} | peers).items():
        cells = (_with_interval(_curves(regrets[..., [at]])[:, 0], ".3f") for at in columns)
        yield f"| {name} | {regrets.shape[1]} | {' | '.join(cells)} |"

    def row(title: str, rivals: list[str], tasks: np.ndarray | slice) -> str:
        theirs = [_curves(peers[rival][tasks]) for rival in rivals]
        best = (min(theirs, key=lambda curves: curves[0, : at + 1].min()) for at in columns)
        ratios = (_speed_ups(_curves(ours[tasks]), curves, at) for curves, at in zip(best, columns, strict=True))
        return f"| **Speed-up over {title}** | | {' | '.join(_with_interval(ratio, '.1f') for ratio in ratios)} |"

    groups = {name: [name] for name in peers} if contest.setting.counts_trials else {"the best peer": list(peers)}
    for title, rivals in groups.items():
        yield row(title, rivals, slice(None))
        yield from (row(f"{title}, {suite} alone", rivals, np.array(suites) == suite) for suite in contest.suites)


def plot(contests: dict[Contest, tuple[np.ndarray, Results]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, ScalarFormatter

    figure = Figure((4.4 * len(contests), 5.4), layout="constrained")
    for axes, (contest, (ours, peers)) in zip(figure.subplots(1, len(contests)), contests.items(), strict=True):
        shown = contest.setting.budgets >= OUR_BUDGETS[0]
        for name, regrets in ({contest.our_name: ours} | peers).items():
            style = {"linewidth": 1.1} if name in peers else {"color": "black", "linewidth": 2.4}
            axes.plot(contest.setting.budgets[shown], _curves(regrets)[0, shown], label=name, **style)
        axes.set(xscale="log", yscale="log", xlabel="compute, in full trainings", ylabel="regret of the winner")
        axes.set_title(contest.title, fontsize=10)
        axes.set_xticks(sorted({5, 10, *contest.budgets}))
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.legend(fontsize=7, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2)
    figure.savefig(path, dpi=100)
