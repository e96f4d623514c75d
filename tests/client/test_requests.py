"""`retry` and `add` on a run folder."""

from pathlib import Path

import numpy as np
import pytest

import kubesweep as ks
from kubesweep.targets.folder import FolderTarget
from tests.client.support import EXPORT, kubesweep, rows_of, start, sweep_over, wait_until, write

FOLDER = "sweeps/toy"
FAILS_UNTIL_FIXED = "[ $1 = 3 ] || [ -e fixed ] || exit 1; echo loss=$1"
SPACE = [
    {"name": "lr", "type": "float", "min": 1e-5, "max": 1, "scale": "log"},
    {"name": "decay", "type": "float", "min": 0.1, "max": 0.9, "step": 0.1},
    {"name": "optimizer", "type": "categorical", "values": ["no", "007", "sgd"]},
    {
        "name": "nesterov",
        "type": "categorical",
        "values": [True, False],
        "when": {"parameter": "optimizer", "in": ["sgd"]},
    },
    {"name": "width", "type": "int", "min": 1, "max": 8, "shape": 2},
    {"name": "fixed", "type": "ordinal", "values": [0]},
]
RIGHT = {"lr": "1e-3", "decay": "0.3", "optimizer": "007", "width": "2,4"}
PARSED = {"lr": 0.001, "decay": 0.3, "optimizer": "007", "width[0]": 2, "width[1]": 4, "fixed": 0}


def phases():
    return [trial.status.phase for trial in ks.load(FOLDER).trials]


def words(values):
    return [f"{name}={text}" for name, text in values.items() if text is not None]


def files():
    return {path: path.read_bytes() for path in Path(FOLDER).rglob("*") if path.is_file()}


@pytest.fixture
def finished():
    manifest = sweep_over([], "", parameters=SPACE, algorithm={"name": "random"}, budget={"trials": 1})
    manifest["spec"]["template"]["spec"]["containers"][0]["command"] = ["echo", "loss=${params.lr}"]
    manifest["spec"]["constraints"] = ["width[0] <= width[1]"]
    assert kubesweep("run", write(manifest)).exit_code == 0


def test_requests_wait_for_the_next_run_and_are_carried_out_once():
    file = write(sweep_over([1, 2, 3, 4], FAILS_UNTIL_FIXED, budget={"trials": 3}))
    kubesweep("run", file)
    Path("fixed").touch()

    assert "toy-2. No run is using this folder" in kubesweep("retry", FOLDER, "2", "toy-2").stdout
    assert "x=4 as baseline" in kubesweep("add", FOLDER, "x=4", "--name", "baseline").stdout
    assert "already added" in kubesweep("add", FOLDER, "x=1", "--name", "baseline").stderr
    assert "the next `kubesweep run`" in kubesweep("status", FOLDER).stdout
    assert phases() == ["Failed", "Failed", "Succeeded"]
    assert "toy-4 (baseline)" in kubesweep("run", file).stdout
    assert phases() == ["Failed", "Succeeded", "Succeeded", "Succeeded"]

    assert ks.retry(FOLDER) == ["toy-1"]
    kubesweep("run", file)
    assert "It had already ended" in kubesweep("run", file).stdout
    rows = rows_of(Path(FOLDER, "trials.csv").read_text())
    assert [(row["objective"], row["added"]) for row in rows] == [("1", ""), ("2", ""), ("3", ""), ("4", "baseline")]
    assert "no failed trial" in kubesweep("retry", FOLDER).stdout


def test_a_run_in_which_every_trial_failed_is_retried_in_place():
    file = write(sweep_over([1, 2], FAILS_UNTIL_FIXED))
    assert kubesweep("run", file).exit_code == 1
    Path("fixed").touch()
    kubesweep("retry", FOLDER)

    assert kubesweep("run", file).exit_code == 0
    assert [len(trial.status.attempts) for trial in ks.load(FOLDER).trials] == [2, 2]


def test_a_trial_that_diverged_starts_again_without_its_checkpoint():
    script = "ls ${trial.checkpointDir} | grep -q . && exit 1; touch ${trial.checkpointDir}/a; "
    script += "[ $1 = 3 ] || [ -e fixed ] && echo loss=$1 || { echo loss=0; echo loss=nan; }"
    file = write(sweep_over([1, 3], script, checkpoints={"claimName": "c"}))
    kubesweep("run", file)
    Path("fixed").touch()
    kubesweep("retry", FOLDER)
    kubesweep("run", file)

    status = ks.load(FOLDER).trials[0].status
    assert (status.curve, status.warnings) == (((1, 1),), {})


def test_a_running_sweep_takes_requests_at_once():
    script = f"[ $1 != 3 ] || while [ ! -e go ]; do sleep 0.05; done; {FAILS_UNTIL_FIXED}"
    with start("run", write(sweep_over([1, 3, 5], script, parallelism=2, budget={"trials": 2}))) as run:
        try:
            wait_until(lambda: Path(FOLDER, "trials.csv").exists() and phases() == ["Failed", "Running"])
            Path("fixed").touch()
            assert kubesweep("retry", FOLDER).stdout == "Retrying 1 trial: toy-1.\n"
            ks.add(ks.open_target(FOLDER), {"x": np.int64(5)})
            wait_until(lambda: phases() == ["Succeeded", "Running", "Succeeded"])
        finally:
            Path("go").touch()
        assert run.wait() == 0


def test_values_are_read_as_the_parameters_own_types(finished):
    assert kubesweep("add", FOLDER, *words(RIGHT), "--name", "a").exit_code == 0
    assert kubesweep("add", FOLDER, "optimizer=sgd", "nesterov=False", "--like", "best", "--name", "b").exit_code == 0
    kubesweep("run", "sweep.yaml")
    _, without_nesterov = ks.add(FOLDER, {"optimizer": "no"}, like=3)

    first, a, b = (trial.spec.parameters for trial in ks.load(FOLDER).trials)
    assert repr(a) == repr(PARSED)
    assert b == first | {"optimizer": "sgd", "nesterov": False}
    assert without_nesterov.keys() == PARSED.keys()


def test_a_wrong_request_names_its_cause_and_changes_nothing(finished):
    before = files()
    wrong_values = {
        "did you mean 'lr'": {"lrr": "1"},
        "lr must be from 1e-05 to 1, got 2": {"lr": "2"},
        "lr must be from 1e-05 to 1, got fast": {"lr": "fast"},
        "lr: got nan": {"lr": "nan"},
        "in steps of 0.1, got 0.35": {"decay": "0.35"},
        "one of 'no', '007', 'sgd', got 7": {"optimizer": "7"},
        "no value for nesterov": {"optimizer": "sgd"},
        "active only if optimizer is sgd": {"nesterov": "true"},
        "--like best": {"lr": None},
        "width has 2 elements": {"width": "1"},
        "break the constraint": {"width": "4,2"},
    }
    wrong = {message: ["add", FOLDER, *words(RIGHT | change)] for message, change in wrong_values.items()} | {
        "write NAME=VALUE": ["add", FOLDER, "lr", "0.1"],
        "given twice": ["add", FOLDER, "lr=1", "lr=0.1"],
        "no configuration": ["add", FOLDER],
        "lower-case letters": ["add", FOLDER, *words(RIGHT), "--name", "My try"],
        "no trial 'toy-9'": ["retry", FOLDER, "9"],
        "toy-1 is Succeeded": ["retry", FOLDER, "1"],
        "is an export": ["add", EXPORT, "--like", "1"],
    }
    for message, arguments in wrong.items():
        done = kubesweep(*arguments)
        assert (done.exit_code, message in done.stderr) == (2, True), (message, done.output)
    assert files() == before


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"budget": {"steps": 1}}, "since budget.steps (1) is spent"),
        ({"objective": {"metric": "loss", "direction": "minimize", "target": 3}}, "since objective.target (3)"),
        (
            {"scheduler": {"name": "pbt", "maxSteps": 1}, "checkpoints": {"claimName": "c"}},
            "pbt replaces a failed member",
        ),
    ],
    ids=["budget", "target", "pbt"],
)
def test_a_retry_that_could_not_run_is_refused(spec, message):
    kubesweep("run", write(sweep_over([1, 3], FAILS_UNTIL_FIXED, **spec)))

    assert message in kubesweep("retry", FOLDER).stderr
    assert kubesweep("add", FOLDER, "--like", "1").exit_code == 0


def test_an_add_that_the_gpu_hours_do_not_cover_is_refused():
    manifest = sweep_over([1, 2], "echo loss=1; sleep 30", budget={"gpuHours": 0.6 / 3600})
    manifest["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 1}}
    kubesweep("run", write(manifest))

    assert "too little for a full training; raise it first" in kubesweep("add", FOLDER, "x=2").stderr


def test_add_reads_only_the_trial_that_it_copies(monkeypatch):
    kubesweep("run", write(sweep_over([1, 2], "echo loss=$1")))
    monkeypatch.delattr(FolderTarget, "load")

    assert ks.add(FOLDER, {}, like="best", name="again") == ("again", {"x": 1})
