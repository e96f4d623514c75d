"""kubesweep's entry: `sweep.yaml`, which runs the job as a script."""

import json
import sys
from pathlib import Path

import yaml

import kubesweep
from benchmarks.contest.local import run_isolated
from benchmarks.contest.rules import BATCH_SIZES, RANGES

HERE = Path(__file__).parent
# `budget.duration` counts from the first trial, and the contest's clock from the command.
SECONDS_BEFORE_THE_FIRST_TRIAL = 1


def manifest_for(run, python):
    manifest = yaml.safe_load((HERE / "sweep.yaml").read_text())
    spec, contest = manifest["spec"], run.contest
    spec["parameters"] = [
        *(
            {"name": name, "type": "float", "min": low, "max": high, "scale": "log" if log else "linear"}
            for name, (low, high, log) in RANGES.items()
        ),
        {"name": "batch_size", "type": "ordinal", "values": BATCH_SIZES},
    ]
    spec["algorithm"] = spec.get("algorithm", {}) | {"seed": run.seed}
    spec["scheduler"]["maxSteps"] = contest.epochs
    spec["budget"] = {"duration": f"{contest.seconds - SECONDS_BEFORE_THE_FIRST_TRIAL}s"}
    trainer = spec["template"]["spec"]["containers"][0]
    trainer["command"] = [python, str(HERE / "train.py")]
    trainer["args"] += [
        f"--data={run.data}",
        f"--train-images={contest.train_images}",
        f"--validation-images={contest.validation_images}",
        f"--seed={run.seed}",
    ]
    if run.gpu:
        spec["parallelism"] = spec["trial"]["perWorker"] = run.trials_at_once
        trainer["resources"] = {"limits": {"nvidia.com/gpu": 1}}
    return manifest


def own_account(experiment, trials):
    """What kubesweep says of the run, to be set beside the job's clock."""
    status = experiment.status
    return {
        "trial_seconds": status.trial_seconds.to_json(),
        "first_start": trials[0].status.usage.seconds.starting,
        "winner": status.best and status.best.to_json(),
        "warnings": experiment.to_json()["status"].get("warnings", []),
    }


def run_locally(run, cores, python):
    (manifest := run.folder / "sweep.json").write_text(json.dumps(manifest_for(run, python)))
    folder = run.folder / "sweep"
    # The grace lets it store its account. No epoch that ends after the contest's time is scored.
    result = run_isolated([sys.executable, "-m", "kubesweep", "run", manifest, "--dir", folder], run, cores, grace=10)
    sweep = kubesweep.load(folder)
    return result | own_account(sweep.experiment, sweep.trials)
