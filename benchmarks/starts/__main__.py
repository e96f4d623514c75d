"""How soon a trial reaches its first line of work, by fork and in a fresh interpreter.

    python benchmarks/starts --python FRAMEWORKS_PYTHON [--trials 7] [SCRIPT]...

Each script prints the time when its imports are done. Warm and fresh trials alternate, so that both see the same load.
"""

import argparse
import asyncio
import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.preload import PreloadServer
from kubesweep_operator.backends.local.reaper import Reaper
from kubesweep_operator.backends.local.worker import LocalWorker
from kubesweep_sidecar.pod import Preloader
from kubesweep_sidecar.protocol import Assignment, Folders, Reading

SCRIPTS = Path(__file__).parent / "scripts"


class Run(NamedTuple):
    to_work: float
    to_exit: float
    score: float
    warning: str


async def run_trial(argv, server, reaper):
    with tempfile.TemporaryDirectory() as folder:
        log, reports = Path(folder, "log"), []
        folders = Folders(trial=f"{folder}/trial")
        assignment = Assignment(trial="starts-1", attempt=1, reading=Reading(objective="score"), folders=folders)
        command = Command(argv, {"KUBESWEEP_TRIAL_DIR": folders.trial, "PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1"})
        began = time.time()
        record = await LocalWorker(assignment, log, reaper, reports.append).run([command], server)
        if record.code:
            sys.exit(log.read_text())
        working, progress = float(re.findall(r"working (\S+)", log.read_text())[0]), reports[-1].progress
        return Run(working - began, record.at - began, progress.curve[-1][1], progress.warnings.get("ColdStart", ""))


async def compare(python, script, trials):
    warm, fresh = [], []
    with closing(Reaper()) as reaper, closing(PreloadServer(Preloader((python,), "auto"))) as server:
        # Untimed, so that neither side pays for a cold disk cache.
        await run_trial([python, str(script), "0.1"], None, reaper)
        for number in range(1, trials + 1):
            argv = [python, str(script), str(number / 100)]
            warm.append(await run_trial(argv, server, reaper))
            fresh.append(await run_trial(argv, None, reaper))
    (cold_start, cold_exit), (warm_start, warm_exit) = (
        (median(run.to_work for run in runs[1:]), median(run.to_exit for run in runs[1:])) for runs in (fresh, warm)
    )
    same = [run.score for run in warm] == [run.score for run in fresh]
    print(
        f"| {script.stem} | {cold_start:.2f} | {warm[0].to_work:.2f} | {warm_start:.3f} "
        f"| {cold_start / warm_start:.0f} | {cold_exit:.2f} | {warm_exit:.2f} "
        f"| {'equal' if same else 'DIFFERENT'} | {warm[-1].warning}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="has torch, transformers and lightning; see `make frameworks`")
    parser.add_argument("--trials", type=int, default=7)
    parser.add_argument("scripts", nargs="*", type=Path, default=sorted(SCRIPTS.glob("*.py")))
    options = parser.parse_args()
    print("| Script | Fresh (s) | First warm | Later warm | Times sooner | Fresh, to exit | Warm, to exit | Scores |")
    print("| --- " * 8 + "|")
    for script in options.scripts:
        python = sys.executable if script.stem == "with_sklearn" else options.python
        asyncio.run(compare(python, script, options.trials))


if __name__ == "__main__":
    main()
