"""Run folders that an earlier release left with paused trials."""

import json
import shutil
from pathlib import Path

import pytest

import kubesweep
from tests.upgrade.stored import STORED, check_continued


@pytest.mark.parametrize("name", ["asha", "pbt"])
def test_a_copy_of_a_stored_run_folder_goes_on_from_its_checkpoints(name, tmp_path):
    stored, manifest = STORED / "local" / name, STORED / "local" / f"{name}.json"
    folder = shutil.copytree(stored, tmp_path / "moved")
    before = kubesweep.load(folder).trials

    sweep = kubesweep.run(kubesweep.load_manifest(manifest), folder=folder, progress=False)

    assert sweep.best.step == json.loads(manifest.read_text())["spec"]["scheduler"]["maxSteps"]
    assert Path(sweep.best.checkpoint).is_relative_to(folder)
    check_continued(
        before,
        sweep.trials,
        stored_checkpoints=stored / "checkpoints",
        checkpoint_of=lambda trial: Path(trial.status.checkpoint),
    )
