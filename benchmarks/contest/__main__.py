"""The figures of docs/contest.md. Finished runs are kept in --dir and not repeated."""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks.contest.local import run_peer
from benchmarks.contest.ours import run_locally
from benchmarks.contest.rules import CONTESTS, Run
from benchmarks.contest.summary import LABELS, draw, load_runs, print_summary

DATASET = Path("/usr/share/datasets/fashion-mnist")
LEAST_PROCESSOR_SHARE = 0.95


def unpacked_data(folder):
    """As torchvision leaves it after its download."""
    if not DATASET.exists():
        sys.exit(f"{DATASET} is missing; install Debian's dataset-fashion-mnist")
    folder.mkdir(parents=True, exist_ok=True)
    for packed in DATASET.glob("*.gz"):
        if not (folder / packed.stem).exists():
            (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return folder


def gpu_name(python):
    code = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else '')"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def take_turn(tuner, run, cores, python):
    shutil.rmtree(run.folder, ignore_errors=True)
    run.folder.mkdir(parents=True)
    if tuner == "kubesweep-pods":
        # It needs the environment of `make frameworks`, which the others do not.
        from benchmarks.contest.testbed import run_in_pods

        return run_in_pods(run, cores)
    if tuner.startswith("kubesweep"):
        return run_locally(run, cores, python)
    return run_peer(tuner, run, cores, python)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.contest", description=__doc__)
    parser.add_argument("contest", choices=CONTESTS)
    parser.add_argument("--tuners", nargs="*", choices=LABELS, default=[t for t in LABELS if t != "kubesweep-pods"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--dir", type=Path, default=Path("build/contest"))
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch, Optuna and Ray Tune")
    parser.add_argument("--cores", help="such as 2,3; default: the last core, or all of them beside a GPU")
    parser.add_argument("--figure", type=Path, help="draw error against time into this file")
    args = parser.parse_args()

    contest, data, gpu = CONTESTS[args.contest], unpacked_data(args.dir.resolve() / "data"), gpu_name(args.python)
    available = sorted(os.sched_getaffinity(0))
    cores = args.cores or ",".join(map(str, available if gpu else available[-1:]))
    results = args.dir.resolve() / f"{args.contest}-{'gpu' if gpu else 'cpu'}"
    for seed, tuner in product(args.seeds, args.tuners):
        given = replace(contest, seconds=contest.seconds_for(tuner))
        run = Run(given, seed, bool(gpu), data, results / f"{tuner}-{seed}")
        if (run.folder / "result.json").exists():
            continue
        result = take_turn(tuner, run, cores, args.python) | {"tuner": tuner, "seed": seed, "device": gpu or "CPU"}
        # Time for which the core stood idle was the tuner's to use.
        share = (result["processor"] + result["idle"]) / result["wall"]
        kept = bool(gpu) or share >= LEAST_PROCESSOR_SHARE
        print(f"{run.folder.name} had {share:.1%} of a core{'' if kept else ', so it is discarded'}", flush=True)
        (run.folder / ("result.json" if kept else "discarded.json")).write_text(json.dumps(result))

    if not (runs := load_runs(results, contest)):
        sys.exit(f"{results} holds no run that had {LEAST_PROCESSOR_SHARE:.0%} of a core; use a quieter machine")
    print_summary(runs, contest)
    if args.figure:
        draw(runs, contest, args.figure)


if __name__ == "__main__":
    main()
