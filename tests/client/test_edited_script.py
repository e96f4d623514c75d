"""Results from two versions of a script are never ranked together without a warning."""

import sys
from pathlib import Path

import pytest

from kubesweep import load
from tests.client.support import kubesweep, sweep_over, write


def run(command, trials, *, values=range(4)):
    manifest = sweep_over(values, "", budget={"trials": trials})
    manifest["spec"]["template"]["spec"]["containers"][0]["command"] = [*command, "${params.x}"]
    output = kubesweep("run", write(manifest)).stdout
    changed = [warning for warning in load("sweeps/toy").experiment.status.warnings if "changed after" in warning]
    assert all(f"Warning: {warning}" in output and "--dir" in warning for warning in changed)
    return [warning.partition(" changed")[0] for warning in changed]


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        (["sh", "my train.sh"], "my train.sh", "echo loss=1"),
        (["sh", "-c", "cd . && sh train.sh;"], "train.sh", "echo loss=1"),
        (["sh", "-c", "cat ${0#*=}", "--config=base.yaml"], "base.yaml", "loss: 1"),
        ([sys.executable, "-B", "-m", "models.train"], "models/train.py", "print('loss=1')"),
    ],
)
def test_an_edit_between_runs_is_named_from_then_on(command, name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    assert run(command, 1) == []
    Path(name).write_text(text.replace("1", "2"))

    assert run(command, 2) == [name]
    assert run(command, 3) == [name]


def test_an_edit_during_a_run_is_named():
    Path("train.sh").write_text("echo loss=1; echo 'echo loss=2' > new; mv new train.sh")

    assert run(["sh", "train.sh"], 3) == ["train.sh"]


def test_an_edit_that_no_trial_ran_with_is_named_until_it_is_undone():
    warned = []
    for text in ("echo loss=1", "echo loss=2", "echo loss=1"):
        Path("train.sh").write_text(text)
        warned.append(run(["sh", "train.sh"], 1))

    assert warned == [[], ["train.sh"], []]


def test_a_file_that_the_trainer_writes_is_no_edit():
    Path("all.log").write_text("earlier\n")
    command = ["sh", "-c", "echo loss=$0 | tee -a all.log new.log"]

    assert [run(command, 1), run(command, 3)] == [[], []]


def test_a_script_that_always_crashed_is_fixed_without_a_warning():
    Path("train.sh").write_text("echo loss=1; exit 1")
    run(["sh", "train.sh"], 2)
    Path("train.sh").write_text("echo loss=2")

    assert run(["sh", "train.sh"], 2) == []
    assert [trial.status.objective for trial in load("sweeps/toy").trials] == [2, 2]
