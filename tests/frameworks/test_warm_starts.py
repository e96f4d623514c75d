"""Real libraries are preloaded whole, and a forked trial gets the score of a fresh one."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.preload import PreloadServer
from kubesweep_operator.backends.local.reaper import Reaper
from kubesweep_operator.backends.local.worker import LocalWorker
from kubesweep_sidecar.pod import Preloader
from kubesweep_sidecar.protocol import Assignment, Folders, Reading
from tests.frameworks.environment import VARIABLES, VENV

SCRIPTS = Path(__file__).parents[2] / "benchmarks/starts/scripts"
PYTHON = str(VENV / "bin/python")
COST = "\nimport time\nprint(f'seconds={time.process_time()}')\n"


async def run(python, script, server):
    reports, folder = [], script.parent / "trial"
    reading = Reading(objective="score", extra=("seconds",))
    assignment = Assignment(trial="tune-1", attempt=1, reading=reading, folders=Folders(trial=str(folder)))
    command = Command([python, str(script), "0.05"], VARIABLES | {"KUBESWEEP_TRIAL_DIR": str(folder)})
    with closing(Reaper()) as reaper:
        record = await LocalWorker(assignment, script.parent / "log", reaper, reports.append).run([command], server)
    assert (record.code, reports[-1].progress.warnings.get("ColdStart")) == (0, None), reports[-1].progress.tail
    return reports[-1].progress


@pytest.mark.parametrize("library", ["torch", "transformers", "lightning", "sklearn"])
async def test_a_forked_trial_has_the_same_score_for_a_fraction_of_the_processor_time(library, tmp_path):
    python, script = sys.executable if library == "sklearn" else PYTHON, tmp_path / "train.py"
    script.write_text((SCRIPTS / f"with_{library}.py").read_text() + COST)
    fresh = await run(python, script, None)
    with closing(PreloadServer(Preloader((python,), "auto"))) as server:
        first, second = await run(python, script, server), await run(python, script, server)

    assert first.curve == second.curve == fresh.curve
    assert 3 * second.metrics["seconds"] < fresh.metrics["seconds"]


async def test_unseeded_torch_trials_differ(tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import torch\nprint(f'score={torch.rand(1, dtype=torch.float64).item()}')")
    with closing(PreloadServer(Preloader((PYTHON,), "auto"))) as server:
        assert (await run(PYTHON, script, server)).curve != (await run(PYTHON, script, server)).curve
