"""Times each command as a user starts it, beside Optuna's on a SQLite study of the same size.

Usage: python benchmarks/command/timings.py [TRIALS...]
"""

import random
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna

from kubesweep import load
from kubesweep.manifest import to_yaml
from kubesweep_operator.local.folder import open_store

BIN = Path(sys.executable).parent
STEPS = 27
REPEATS = 3
# Past this, merely filling its database takes many minutes.
MOST_FOR_OPTUNA = 1000
OPTUNA_RUN = """
import subprocess, sys, optuna
def objective(trial):
    x, _ = trial.suggest_float("p0", 0, 1), trial.suggest_float("p1", 0, 1)
    return float(subprocess.run(["echo", f"loss={x}"], capture_output=True).stdout[5:])
study = optuna.create_study(storage="sqlite:///run.db", sampler=optuna.samplers.RandomSampler())
study.optimize(objective, n_trials=int(sys.argv[1]))
"""


def timed(folder: Path, *command: object, repeats: int = REPEATS) -> tuple[float, float]:
    """The least wall and processor seconds over the repeats."""
    runs = []
    for _ in range(repeats):
        began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        program, *arguments = map(str, command)
        quiet = subprocess.DEVNULL
        subprocess.run([BIN / program, *arguments], cwd=folder, stdout=quiet, stderr=quiet, check=True)
        runs.append((time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used))
    return min(wall for wall, _ in runs), min(processor for _, processor in runs)


def write_manifest(folder: Path, *, trials: int, parameters: int, algorithm: str = "random") -> None:
    spec = {
        "objective": {"metric": "loss", "direction": "minimize"},
        "parameters": [{"name": f"p{index}", "type": "float", "min": 0, "max": 1} for index in range(parameters)],
        "algorithm": {"name": algorithm},
        "budget": {"trials": trials},
        "template": {"spec": {"containers": [{"name": "train", "command": ["echo", "loss=${params.p0}"]}]}},
    }
    manifest = {"apiVersion": "kubesweep.dev/v1alpha1", "kind": "Experiment", "metadata": {"name": "b"}, "spec": spec}
    (folder / "sweep.yaml").write_text(to_yaml(manifest))


def store_history(folder: Path, *, trials: int, parameters: int) -> None:
    """A run folder of random results, with curves of STEPS points."""
    write_manifest(folder, trials=1, parameters=parameters)
    timed(folder, "kubesweep", "run", "sweep.yaml", repeats=1)
    (model,) = load(folder / "sweeps/b").trials
    rng = random.Random(trials)
    with open_store(folder / "sweeps/b") as store:
        for number in range(1, trials + 1):
            curve = tuple((float(step), rng.random()) for step in range(1, STEPS + 1))
            spec = model.spec.but(number=number, parameters={name: rng.random() for name in model.spec.parameters})
            status = model.status.but(curve=curve, step=STEPS, objective=curve[-1][1])
            store.save_trial(model.but(metadata=model.metadata.but(name=f"b-{number}"), spec=spec, status=status))


def time_reading(folder: Path) -> Iterator[tuple[str, tuple[float, float]]]:
    for arguments in (
        "status sweeps/b",
        "logs sweeps/b 1",
        "export sweeps/b --to b.json",
        "export sweeps/b --to b.csv",
        "status b.json",
    ):
        yield f"kubesweep {arguments}", timed(folder, "kubesweep", *arguments.split())
    yield "kubesweep.load", timed(folder, "python", "-c", "import kubesweep; kubesweep.load('sweeps/b')")


def time_optuna_reading(folder: Path) -> Iterator[tuple[str, tuple[float, float]]]:
    study = optuna.create_study(study_name="b", storage=f"sqlite:///{folder}/study.db")
    for trial in load(folder / "sweeps/b").trials:
        peer = optuna.create_trial(
            params=trial.spec.parameters,
            distributions=dict.fromkeys(trial.spec.parameters, optuna.distributions.FloatDistribution(0, 1)),
            value=trial.status.objective,
            intermediate_values={int(step): value for step, value in trial.status.curve},
        )
        study.add_trial(peer)
    options = ["--study-name", "b", "--storage", "sqlite:///study.db"]
    for arguments in ("best-trial", "trials -f json"):
        yield f"optuna {arguments}", timed(folder, "optuna", *arguments.split(), *options)


def show(what: str, size: str, times: tuple[float, float]) -> None:
    print(f"{what:<42}{size:<32}{times[0]:8.2f} s wall{times[1]:8.2f} s processor", flush=True)


def main(sizes: list[int]) -> None:
    optuna.logging.disable_default_handler()
    with TemporaryDirectory() as name:
        folder = Path(name)
        for program in ("kubesweep", "optuna"):
            show(f"{program} --help", "", timed(folder, program, "--help"))
        for parameters in (2, 50):
            write_manifest(folder, trials=10_000, parameters=parameters, algorithm="bayesian")
            show("kubesweep plan", f"{parameters} parameters", timed(folder, "kubesweep", "plan", "sweep.yaml"))
    for trials in sizes:
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_manifest(folder, trials=trials, parameters=2)
            show("kubesweep run", f"{trials} trials", timed(folder, "kubesweep", "run", "sweep.yaml", repeats=1))
            if trials <= MOST_FOR_OPTUNA:
                show(
                    "optuna optimize", f"{trials} trials", timed(folder, "python", "-c", OPTUNA_RUN, trials, repeats=1)
                )
        for parameters in (2, 50):
            with TemporaryDirectory() as name:
                store_history(Path(name), trials=trials, parameters=parameters)
                peer = time_optuna_reading(Path(name)) if trials <= MOST_FOR_OPTUNA else ()
                for what, times in chain(time_reading(Path(name)), peer):
                    show(what, f"{trials} trials, {parameters} parameters", times)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10, 1000, 10_000])
