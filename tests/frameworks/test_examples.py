"""Pauses change nothing that the examples learn."""

import os

import pytest

import kubesweep
from kubesweep_api.experiment import Experiment
from tests.cluster.namespace import ROOT
from tests.frameworks.environment import VENV
from tests.frameworks.examples import POINTS, check_resumed_winner, small_example


@pytest.mark.parametrize("name", POINTS)
def test_a_winner_that_was_paused_scores_the_same_as_a_straight_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("PATH", str(VENV / "bin"), prepend=os.pathsep)
    manifest = small_example(name, tmp_path / "model")

    sweep = kubesweep.run(Experiment.model_validate(manifest), tmp_path / "sweep", progress=False)

    check_resumed_winner(manifest, sweep.trials, sweep.best, tmp_path / "straight")
