"""Runs a tuner on this machine until its time is up."""

import os
import pickle
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
# Only loopback is reachable from these namespaces, and every process in them ends with `unshare`.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"; exit', "sh"),
]


def processor_seconds(pid):
    """Of a process, its descendants, and the children that any of them has waited for."""
    total, root = 0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def idle_seconds(cores):
    times = psutil.cpu_times(percpu=True)
    return sum(times[int(core)].idle + times[int(core)].iowait for core in cores.split(","))


def waited_for_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_isolated(command, run, cores, grace=0):
    """Returns when the command began, and its wall, processor and idle seconds."""
    pinned = ["taskset", "--cpu-list", cores, *ISOLATED, *map(str, command)]
    with (run.folder / "output.txt").open("w") as output:
        before, idle, began = waited_for_seconds(), idle_seconds(cores), time.time()
        tuner = subprocess.Popen(pinned, env=os.environ | run.variables, cwd=ROOT, stdout=output, stderr=output)
    try:
        if tuner.wait(run.contest.seconds + grace):
            sys.exit(f"the tuner exited with status {tuner.returncode}; see {output.name}")
        processor = waited_for_seconds() - before
    except subprocess.TimeoutExpired:
        processor = processor_seconds(tuner.pid)
    finally:
        wall, idle = time.time() - began, idle_seconds(cores) - idle
        tuner.kill()
        tuner.wait()
    return {"began": began, "wall": wall, "processor": processor, "idle": idle}


def run_peer(name, run, cores, python):
    (given := run.folder / "run.pickle").write_bytes(pickle.dumps(run))
    return run_isolated([python, "-m", "benchmarks.contest.peers", name, given], run, cores)
