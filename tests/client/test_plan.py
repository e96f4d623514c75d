import json
import os
import subprocess
import sys

import pytest

from tests.client.support import MANIFEST, examples, kubesweep, rows_of, start, sweep_over, write

GPU = "          resources: {limits: {nvidia.com/gpu: 2}}\n"


def test_the_first_trials_are_those_that_a_run_makes():
    manifest = write(MANIFEST.replace("random", "bayesian"))
    plan = kubesweep("plan", manifest).stdout
    kubesweep("run", manifest)
    rows = rows_of(kubesweep("export", "sweeps/toy", "--format", "csv").stdout)
    assert len(rows) == 4
    for row in rows:
        assert f"{row['trial']} lr={row['lr']} layers={row['layers']}" in " ".join(plan.split())
    assert f"Command     echo loss={rows[0]['lr']}\n" in plan
    assert f"- loss={rows[0]['lr']}\n" in kubesweep("plan", manifest, "--pod").stdout


def test_a_plan_fits_on_a_screen_and_shows_what_is_filled_in():
    config = "".join(f"key{number}: {number}\n" for number in range(200)) + "x: ${params.x}\n"
    manifest = write(sweep_over([0.5, 2], "echo step\n" * 100, trial={"files": {"a.yaml": config}}))
    plan, whole = kubesweep("plan", manifest).stdout, kubesweep("plan", manifest, "--pod").stdout

    assert len(plan.splitlines()) <= 24
    assert "x: 0.5" in plan
    assert "key199: 199\nx: 0.5" in whole
    assert "kind: Pod" in whole


def test_hyperbands_rungs_and_cost():
    manifest = MANIFEST.replace("trials: 4", "trials: 49") + "  scheduler: {name: hyperband, maxSteps: 27}\n"
    plan = kubesweep("plan", write(manifest + "  confirm: {top: 3, seeds: 5}\n")).stdout
    rows = [line.split() for line in plan.partition("Rung at step")[2].splitlines()[1:5]]
    assert rows == [["1", "27"], ["3", "9", "12"], ["9", "3", "4", "6"], ["27", "1", "1", "2", "4"]]
    assert "at most 49 trials, 423 steps" in plan
    assert "3 leaders x 5 seeds = 15 full trainings, for 64 trials in all: 1.96 times the cost" in plan


@pytest.mark.parametrize(
    ("budget", "extra", "cost"),
    [
        ("trials: 4", "", "GPU time has no limit"),
        ("trials: 4", "  trial: {timeout: 30m, retries: 1}\n", "at most 8 GPU-hours"),
        ("duration: 2h", "", "at most 12 GPU-hours"),
        ("duration: 2h, gpuHours: 5", "", "at most 5 GPU-hours"),
    ],
)
def test_gpu_cost(budget, extra, cost):
    manifest = MANIFEST.replace("trials: 4", budget) + GPU + "  parallelism: 3\n" + extra
    assert f"6 GPUs at once, 2 a trial; {cost}" in kubesweep("plan", write(manifest)).stdout


def test_the_worst_case_takes_the_most_gpus_that_a_parameter_can_ask_for():
    manifest = MANIFEST.replace("max: 4", "max: 64") + GPU.replace("2", '"${params.layers}"')
    assert "64 GPUs at once" in kubesweep("plan", write(manifest)).stdout


def test_an_administrators_algorithm_is_planned_with_a_stand_in():
    result = kubesweep("plan", write(MANIFEST.replace("random", "example.com/mine")))
    assert result.exit_code == 0
    assert "These are random samples; example.com/mine runs in the cluster" in result.stdout


def test_an_ascii_locale_does_not_end_the_command():
    manifest = write(sweep_over(["学"], "true"))
    with start("plan", manifest, env=os.environ | {"PYTHONIOENCODING": "ascii"}) as process:
        assert "x=\\u5b66" in process.stdout.read()
    assert process.returncode == 0


def test_warnings():
    manifest = MANIFEST.replace("metric: loss", "metric: test_loss").replace("type: int", "type: float")
    warnings = [line for line in kubesweep("plan", write(manifest)).stdout.splitlines() if line.startswith("Warning")]
    assert ["test_loss" in line for line in warnings] == [True, False]
    assert "layers" in warnings[1]
    assert "Warning" not in kubesweep("plan", write(MANIFEST)).stdout


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"pydantic", "rich", "numpy"}), (["plan", "sweep.yaml"], {"scipy", "kubernetes", "kopf", "pandas"})],
)
def test_a_quick_command_loads_no_slow_library(arguments, unwanted):
    write(MANIFEST.replace("random", "bayesian"))
    command = [sys.executable, "-X", "importtime", "-m", "kubesweep", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "typer" in loaded
    assert not loaded & unwanted


def read_log(log, **metrics):
    result = kubesweep("read-log", write(sweep_over([1], "", metrics=metrics)), write(log, "train.log"))
    assert result.exit_code == 0
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_read_log_prints_a_json_line_for_each_step():
    steps, warnings = read_log("\ufeffepoch=1 loss=0.5 acc=0.1\r\nepoch=2 loss=nan", step="epoch", extra=["acc"])
    assert steps == [{"step": 1, "metrics": {"loss": 0.5, "acc": 0.1}}, {"step": 2, "metrics": {"loss": None}}]
    assert not warnings


def test_read_log_takes_the_format_of_the_metrics_file():
    steps, _ = read_log("epoch,loss\n3,0.5\n", step="epoch", file="${trial.dir}/metrics.csv")
    assert steps == [{"step": 3, "metrics": {"loss": 0.5}}]


@pytest.mark.parametrize(("log", "hint"), [("Loss is 0.7\n", "Loss is 0.7"), ("", "'loss' was not read")])
def test_read_log_says_when_the_objective_is_missing(log, hint):
    steps, warnings = read_log(log)
    assert steps == []
    assert hint in warnings


def test_read_log_takes_standard_input_as_documented_and_explains_a_missing_file():
    manifest = write(MANIFEST.replace("metric: loss", "metric: val_loss"))
    command, _, output = examples("command.md", "console")[0].partition("\n")
    assert kubesweep("read-log", manifest, "-", stdin=command.split("'")[1].replace("\\n", "\n")).stdout == output
    assert kubesweep("read-log", manifest, "absent.log").exit_code == 2
