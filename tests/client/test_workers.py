"""Warm starts and shared GPUs under `kubesweep run`."""

import sys
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from kubesweep_operator.backends.local.folder import read_folder
from tests.client.support import kubesweep, start, sweep_over, write
from tests.sidecar.harness import is_running, until


def python_sweep(values, script, *, gpus=0, **spec):
    Path("site-packages").mkdir()
    write("import os\nMODE = os.environ.get('LIB_MODE', '0')\nopen('imports', 'a').write('x')", "site-packages/lib.py")
    write(dedent(script), "train.py")
    manifest = sweep_over(values, "", **spec)
    manifest["spec"]["template"]["spec"]["containers"][0] |= {
        "command": [sys.executable, "train.py", "${params.x}"],
        "env": [{"name": "PYTHONPATH", "value": "site-packages"}],
        "resources": {"limits": {"nvidia.com/gpu": gpus}},
    }
    return write(manifest)


def run(manifest):
    result = kubesweep("run", manifest)
    experiment, trials = read_folder(Path("sweeps/toy"))
    assert experiment.status.phase.ended, result.output
    return experiment.status, {trial.spec.parameters["x"]: trial.status for trial in trials}


def test_the_first_wave_imports_once_and_trial_files_are_there():
    script = "import os, lib\nprint('loss=' + open(os.environ['KUBESWEEP_TRIAL_DIR'] + '/x').read())"
    status, trials = run(python_sweep(range(6), script, parallelism=3, trial={"files": {"x": "${params.x}"}}))

    assert {x: trial.objective for x, trial in trials.items()} == {x: x for x in range(6)}
    assert (Path("imports").read_text(), any("preloaded" in warning for warning in status.warnings)) == ("x", False)


def test_a_trial_that_a_fork_would_change_runs_again_cold_and_status_says_why():
    script = """
        import os, sys
        if sys.argv[1] == "2":
            vars(os)["environ"]["LIB_MODE"] = "7"
        import lib
        print(f"loss={lib.MODE}")
    """
    status, trials = run(python_sweep([1, 2, 3], script))

    assert {x: (trial.objective, len(trial.attempts)) for x, trial in trials.items()} == {
        1: (0, 1),
        2: (7, 2),
        3: (0, 1),
    }
    assert any("LIB_MODE is set while the script runs" in warning for warning in status.warnings)


def test_no_process_and_no_temporary_file_outlives_a_run_that_is_killed(monkeypatch):
    script = """
        import os, signal, time, lib
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
            open("up", "w")
        time.sleep(600)
    """
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").resolve()))
    with start("run", python_sweep([1], script)) as process:
        until(Path("up").exists)
        below = psutil.Process(process.pid).children(recursive=True)
        process.kill()

    until(lambda: not any(is_running(each.pid) for each in below))
    assert list(Path("temporary").iterdir()) == []


SHARES = """
    import os, sys, time
    from pathlib import Path
    gpu = Path("gpu-" + os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    gpu.mkdir(exist_ok=True)
    (gpu / sys.argv[1]).touch()
"""


def test_trials_share_a_gpu_which_is_charged_once(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "a,b,c")
    script = (
        SHARES
        + """
    while len(list(Path().glob("gpu-*/*"))) < 4:
        time.sleep(0.01)
    time.sleep(int(sys.argv[1]) / 2)
    print(f"loss={os.environ['MASTER_PORT']}")
    """
    )
    _, trials = run(python_sweep(range(4), script, gpus=1, parallelism=4, trial={"perWorker": 2}))

    groups = [[trials[int(file.name)].attempts[0] for file in gpu.iterdir()] for gpu in Path().glob("gpu-*")]
    held = [max(each.finished_at for each in group) - min(each.started_at for each in group) for group in groups]
    assert (list(map(len, groups)), len({trial.objective for trial in trials.values()})) == ([2, 2], 4)
    charged = sum(trial.usage.gpu_seconds for trial in trials.values())
    assert charged == pytest.approx(sum(each.total_seconds() for each in held), rel=0.05)


def test_a_trial_that_runs_out_of_memory_beside_another_runs_again_alone():
    script = (
        SHARES
        + """
    while not Path("met").exists() and len(list(gpu.iterdir())) < 3:
        time.sleep(0.01)
    Path("met").touch()
    if sys.argv[1] == "small":
        while len(list(Path("sweeps/toy/logs").glob("*"))) < 2:
            time.sleep(0.01)
    is_full = sys.argv[1] == "huge" or (sys.argv[1] == "large" and len(list(gpu.iterdir())) > 1)
    (gpu / sys.argv[1]).unlink()
    sys.exit("torch.OutOfMemoryError: CUDA out of memory") if is_full else print("loss=1")
    """
    )
    _, trials = run(python_sweep(["small", "large", "huge"], script, parallelism=3, trial={"perWorker": 3}))

    assert {x: [attempt.reason for attempt in trial.attempts] for x, trial in trials.items()} == {
        "small": ["Completed"],
        "large": ["MemoryContention", "Completed"],
        "huge": ["MemoryContention", "OutOfMemory"],
    }


def test_plan_counts_a_shared_gpu_once():
    manifest = python_sweep([1], "", gpus=1, parallelism=5, trial={"perWorker": 3}, budget={"duration": "1h"})

    assert "2 GPUs at once, 1 for every 3 trials; at most 2 GPU-hours" in " ".join(
        kubesweep("plan", manifest).output.split()
    )


REFUSED = {
    "nodes": ({"perWorker": 2, "nodes": 2}, "trial.perWorker: a 2-node trial cannot share its pods"),
    "too many": ({"perWorker": 17}, "trial.perWorker: got 17"),
    "a word": ({"preload": "torch"}, "trial.preload: got 'torch'; write auto, none, or a list"),
    "a package": ({"preload": ["scikit-learn"]}, "trial.preload[0]: got 'scikit-learn'"),
    "a shell": ({"preload": ["torch"]}, "cannot be preloaded for the command 'sh -c"),
}


@pytest.mark.parametrize(("trial", "message"), REFUSED.values(), ids=REFUSED)
def test_what_is_not_supported_is_refused(trial, message):
    result = kubesweep("plan", write(sweep_over([1], "echo loss=1", trial=trial)))

    assert (result.exit_code != 0, message in " ".join(result.output.split())) == (True, True), result.output


def test_lanes_that_parallelism_leaves_unused_draw_a_warning():
    result = kubesweep("plan", write(sweep_over([1], "echo loss=$1", trial={"perWorker": 3})))

    assert "trial.perWorker is 3 but parallelism is 1" in " ".join(result.output.split())
