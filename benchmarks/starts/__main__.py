"""How soon a trial reaches its first line of work, by fork and in a fresh interpreter.

    python benchmarks/starts --python PYTHON [--trials 7] [SCRIPT]...

Each script prints the time when its imports are done. Warm and fresh trials alternate, so that both see the same load.
Processor seconds are the trainer's up to that line, plus those of the preloading processes during the whole trial.
"""

import argparse
import asyncio
import re
import sys
import tempfile
import time
from contextlib import closing
from operator import attrgetter
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.preload import PreloadServer
from kubesweep_operator.backends.local.reaper import Reaper
from kubesweep_operator.backends.local.worker import LocalWorker
from kubesweep_sidecar.pod import Preloader
from kubesweep_sidecar.protocol import Assignment, Folders, Reading

SCRIPTS = Path(__file__).parent / "scripts"


class Run(NamedTuple):
    to_work: float
    processor_to_work: float
    score: float
    warning: str


def preloader_seconds():
    """The server, the parent, and the monitor of the last trial, which the parent has not collected yet."""
    servers = [child for child in psutil.Process().children() if "preload/__main__.py" in " ".join(child.cmdline())]
    processes = [process for server in servers for process in (server, *server.children(recursive=True))]
    return {each.pid: int(Path(f"/proc/{each.pid}/schedstat").read_text().split()[0]) / 1e9 for each in processes}


async def run_trial(argv, server, reaper):
    with tempfile.TemporaryDirectory() as folder:
        log, reports = Path(folder, "log"), []
        folders = Folders(trial=f"{folder}/trial")
        assignment = Assignment(trial="starts-1", attempt=1, reading=Reading(objective="score"), folders=folders)
        command = Command(argv, {"KUBESWEEP_TRIAL_DIR": folders.trial, "PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1"})
        before, began = preloader_seconds(), time.time()
        record = await LocalWorker(assignment, log, reaper, reports.append).run([command], server)
        if record.code:
            sys.exit(log.read_text())
        working, own = map(float, re.findall(r"working (\S+) (\S+)", log.read_text())[0])
        others = sum(seconds - before.get(pid, 0) for pid, seconds in preloader_seconds().items()) if server else 0
        progress = reports[-1].progress
        return Run(working - began, own + others, progress.curve[-1][1], progress.warnings.get("ColdStart", ""))


async def compare(python, script, trials):
    warm, fresh = [], []
    with closing(Reaper()) as reaper, closing(PreloadServer(Preloader((python,), "auto"))) as server:
        # Untimed, so that neither side pays for a cold disk cache.
        await run_trial([python, str(script), "0.1"], None, reaper)
        for number in range(1, trials + 1):
            argv = [python, str(script), str(number / 100)]
            warm.append(await run_trial(argv, server, reaper))
            fresh.append(await run_trial(argv, None, reaper))
    cells = [script.stem]
    for measure in (attrgetter("to_work"), attrgetter("processor_to_work")):
        cold, later = median(map(measure, fresh)), median(map(measure, warm[1:]))
        cells += [f"{cold:.2f}", f"{measure(warm[0]):.2f}", f"{later:.3f}", f"{cold / later:.0f}"]
    same = [run.score for run in warm] == [run.score for run in fresh]
    print("|", " | ".join([*cells, "equal" if same else "DIFFERENT", warm[-1].warning]), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="has the scripts' libraries, with their bytecode")
    parser.add_argument("--trials", type=int, default=7)
    parser.add_argument("scripts", nargs="*", type=Path, default=sorted(SCRIPTS.glob("*.py")))
    options = parser.parse_args()
    print("| Script | Fresh (s) | First warm | Later | Ratio | Fresh (CPU s) | First | Later | Ratio | Scores |")
    print("| --- " * 10 + "|")
    for script in options.scripts:
        asyncio.run(compare(options.python, script, options.trials))


if __name__ == "__main__":
    main()
