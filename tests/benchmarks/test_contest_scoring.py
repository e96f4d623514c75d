import json
import math

import pytest

from benchmarks.contest.scoring import Epoch, Score, median_error_at, read_epochs, seconds_to_reach


def finishing(*results):
    """A run whose trials reach their last epoch at these (second, error)."""
    return Score([Epoch(str(second), 3, error, second - 1, second) for second, error in results], full_training=3)


def test_only_a_last_epoch_that_ended_in_time_is_judged(tmp_path):
    rows = [("a", 2, 0.01, 1005), ("b", 3, 0.3, 1020), ("c", 3, 0.2, 1060), ("d", 3, 0.1, 1060.1)]
    (log := tmp_path / "epochs.jsonl").write_text(
        "".join(
            json.dumps({"config": {"x": x}, "epoch": epoch, "error": error, "began": ended - 1, "ended": ended}) + "\n"
            for x, epoch, error, ended in rows
        )
    )

    score = Score(read_epochs(log, began=1000, seconds=60), full_training=3)

    assert [score.error_at(second) for second in (19, 20, 59, math.inf)] == [math.inf, 0.3, 0.3, 0.2]
    assert score.configurations == 3


def test_a_run_with_no_fully_trained_model_counts_as_the_worst():
    assert median_error_at([finishing((10, 0.1)), finishing((10, 0.2)), finishing()]) == 0.2
    assert median_error_at([finishing((10, 0.1)), finishing(), finishing()]) == math.inf


@pytest.mark.parametrize(("error", "seconds"), [(0.3, 20), (0.2, 40), (0.1, math.inf), (math.inf, math.inf)])
def test_an_error_is_reached_when_the_median_run_has_it(error, seconds):
    scores = [finishing((10, 0.1)), finishing((20, 0.3), (40, 0.2)), finishing((30, 0.25))]
    assert seconds_to_reach(scores, error) == seconds


def test_training_time_leaves_out_the_first_start_and_gaps_and_counts_overlaps_once():
    spans = [("a", 1, 5, 6), ("b", 1, 8, 9), ("c", 1, 7, 10), ("a", 1, 9.5, 11)]
    score = Score([Epoch(config, number, 0.5, began, ended) for config, number, began, ended in spans], 3)

    assert (score.training_seconds, score.held_seconds, score.repeated_epochs) == (5, 6, 1)
