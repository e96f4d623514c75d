"""What each figure holds. Building a `Figure` also has plotly validate every property."""

import numpy as np
import pytest

from benchmarks.results.problems import floats
from benchmarks.results.simulation import concluded, experiment_of
from kubesweep.errors import InputError
from kubesweep.results.frame import data_frame
from kubesweep.results.plots.catalogue import figure
from kubesweep.results.plots.spans import pack
from kubesweep.results.winner import ancestry, best_trial
from tests.results.support import ODD_SWEEPS, network, population, sweep_of, trial


def traces(sweep, name, **options):
    return {trace.name: trace for trace in figure(sweep, name, **options).data}


def present(values):
    return [value for value in values if value is not None]


def run(start, end):
    times = {"createdAt": start * 3600, "startedAt": start * 3600, "finishedAt": end * 3600}
    return [{"number": 1, "worker": f"pod-{start}-{end}", "reason": "Completed"} | times]


def test_only_a_full_training_moves_the_best_so_far():
    scores = [(0.5, "Succeeded"), (0.9, "Stopped"), (0.4, "Succeeded"), (0.7, "Succeeded"), (0.6, "Succeeded")]
    trials = [trial(n, {"x": 0}, score, phase=phase) for n, (score, phase) in enumerate(scores, 1)]
    sweep = concluded(experiment_of(floats("x"), objective={"metric": "acc", "direction": "maximize"}), trials)
    line = traces(sweep, "progress")["Best so far"]
    assert (line.x, line.y) == ((1, 4, 5), (0.5, 0.7, 0.7))


def test_the_cost_of_a_result_includes_the_trials_that_ran_beside_it():
    trials = [
        trial(1, {"x": 0}, 0.2, attempts=run(0, 3), usage={"gpuSeconds": 2 * 3 * 3600}),
        trial(2, {"x": 1}, 0.5, attempts=run(1, 2), usage={"gpuSeconds": 3600}),
    ]
    plot = figure(concluded(experiment_of(floats("x")), trials), "cost")
    assert plot.layout.xaxis.title.text == "GPU-hours"
    assert (plot.data[0].x, plot.data[0].y) == ((5, 7, 7), (0.5, 0.2, 0.2))


def test_curves_mark_each_stop_and_each_promotion():
    found, trials = traces(network(), "curves"), network().trials
    stops = [each.status.step for each in trials if each.status.phase == "Stopped"]
    promotions = [attempt.from_step for each in trials for attempt in each.status.attempts[1:]]
    assert sorted(present(found["Stopped here"].x)) == sorted(stops)
    assert sorted(present(found["Promoted"].x)) == sorted(promotions)
    assert present(found["Best"].y)[-1] == network().best.objective


def test_a_trial_that_ran_a_little_past_the_rung_that_stopped_it_was_not_promoted():
    curve = [[step, 1 / step] for step in range(1, 5)]
    stopped = trial(
        1, {"x": 0}, 0.25, spec={"rungs": [1, 3, 9]}, phase="Stopped", reason="Outperformed", curve=curve, step=4
    )
    assert present(traces(concluded(experiment_of(floats("x")), [stopped]), "curves")["Promoted"].x) == [1]


def test_the_matrix_has_contours_heat_maps_and_log_axes():
    plot = figure(network(), "dependence", parameters=["lr", "layers", "optimizer", "step"], colorscale="Magma_r")
    kinds = {trace.name: trace.type for trace in plot.data if trace.name and "," in trace.name}
    assert len(kinds) == 6
    assert (kinds["lr, layers"], kinds["lr, optimizer"]) == ("contour", "heatmap")
    scales = {axis.title.text: axis.type for axis in plot.select_xaxes()}
    assert scales == {"lr": "log", "layers": None, "optimizer": None, "training step": "log"}
    assert plot.layout.coloraxis.colorscale[0][1] == "#fcfdbf"
    dots = next(trace for trace in plot.data if trace.type == "scatter" and trace.hovertext)
    assert sorted(dots.x) == pytest.approx(sorted(each.spec.parameters["lr"] for each in network().trials))


def test_parallel_coordinates_give_inactive_parameters_a_place():
    dimensions = {each.label: each for each in figure(network(), "parallel").data[0].dimensions}
    momentum = dimensions["momentum"]
    assert momentum.ticktext[0] == "inactive"
    assert len(set(momentum.ticktext)) == len(momentum.tickvals)
    assert momentum.values.count(momentum.tickvals[0]) == dimensions["optimizer"].values.count(0) > 0


def test_coverage_counts_the_trials_at_each_value():
    space = [{"name": "n", "type": "int", "min": 1, "max": 16, "scale": "log"}]
    sweep = sweep_of(space, [({"n": n}, 1) for n in (1, 1, 14, 16, 16, 16)])
    hovers = traces(sweep, "coverage")["Succeeded"].hovertext
    assert hovers == ("1: 2 Succeeded", "14: 1 Succeeded", "16: 3 Succeeded")


def test_the_timeline_has_a_row_for_each_slot_and_a_bar_for_each_run():
    rows = np.concatenate([trace.y for trace in figure(network(), "timeline").data])
    assert set(rows) == {1, 2, 3}
    assert len(rows) == sum(len(each.status.attempts) for each in network().trials)


def test_intervals_share_a_row_unless_they_overlap():
    assert pack([(2, 3), (0, 2), (1, 5), (3, 4)]) == [1, 1, 2, 1]


def test_the_lineage_follows_the_best_trial_from_the_start_to_its_end():
    line = ancestry(population(), best_trial(population()))
    assert [each.spec.parent and each.spec.parent.trial for each in line] == [None, *(each.name for each in line[:-1])]
    steps = present(traces(population(), "lineage")["The best trial's line"].x)
    assert (steps[0], steps[-1]) == (0, 12)
    assert steps == sorted(steps)


@pytest.mark.parametrize(
    ("sweep", "name", "options", "message"),
    [
        (network, "curve", {}, "did you mean 'curves'"),
        (network, "lineage", {}, "No trial has started from"),
        (network, "parallel", {"colorscale": "virids"}, "did you mean 'viridis'"),
        (network, "dependence", {"grid_points": 1}, "grid points: got 1; use a number from 2 to 200"),
        (network, "dependence", {"regressor": "svm"}, "use one of: random-forest"),
        (ODD_SWEEPS["constant objective"], "importance", {}, "differ"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(sweep, name, options, message):
    with pytest.raises(InputError, match=message):
        figure(sweep(), name, **options)


def test_the_data_frame_has_typed_columns_with_inactive_values_missing():
    frame = data_frame(network())
    assert frame["trial"].tolist() == [each.name for each in network().trials]
    assert (frame["lr"].dtype, frame["layers"].dtype) == (float, int)
    assert frame["momentum"].isna().tolist() == (frame["optimizer"] == "adam").tolist()
