"""The launcher and the sidecar as processes, against a stand-in operator: `python -m benchmarks.sidecar.pod`."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.sidecar.logs import make_log
from tests.sidecar.harness import Pod, build_launcher

FLOOD_BYTES = 5 * 10**9
TRIALS = 1000
RUNGS = 40

Rows = Iterator[tuple[str, str]]


def _memory(pod: Pod) -> str:
    """The two processes share most of their pages. PSS counts those once, as the container's cgroup does."""
    pids = (pod.sidecar.pid, pod.worker_pid())
    text = "".join(Path(f"/proc/{pid}/{name}").read_text() for pid in pids for name in ("status", "smaps_rollup"))
    peaks, shares = (
        [int(kb) * 1024 / 1e6 for kb in re.findall(rf"{key}:\s+(\d+)", text)] for key in ("VmHWM", "\nPss")
    )
    return f"{sum(shares):.0f} MB PSS; peak RSS {peaks[0]:.0f} MB (supervisor) and {peaks[1]:.0f} MB (worker)"


def _spread(seconds: list[float]) -> str:
    percentiles = statistics.quantiles([1000 * each for each in seconds], n=100, method="inclusive")
    return f"median {percentiles[49]:.1f} ms, 99th percentile {percentiles[98]:.1f} ms"


def _spooled_bytes(pod: Pod) -> int:
    with suppress(FileNotFoundError):
        return sum(path.stat().st_size for path in pod.shared.glob("*.spool"))
    return 0


def flood(pod: Pod) -> Rows:
    log, reading = make_log("an extra metric on every line", 10**7)
    (pod.folder / "log").write_bytes(log)
    script = f"for i in $(seq {FLOOD_BYTES // 10**7}); do cat log; done; echo; echo step=1e9 val_loss=0.5"
    start = time.monotonic()
    subprocess.run(["sh", "-c", f"({script}) | cat"], cwd=pod.folder, stdout=subprocess.DEVNULL, check=True)
    bare_seconds = time.monotonic() - start

    assignment = pod.assignment(reading={"objective": reading.objective, "step": "step", "extra": reading.extra})
    pod.operator.order(run=assignment)
    pod.start_sidecar(None)
    start, disk = time.monotonic(), 0
    pod.start_launcher(None, ["sh", "-c", script], stdout=subprocess.DEVNULL)
    while not any(report.exit for report in pod.operator.reports):
        disk = max(disk, _spooled_bytes(pod))
        time.sleep(0.02)
    progress = pod.operator.await_exit().progress
    assert progress.curve[-1] == (1e9, 0.5)
    yield "Printing 5 GB", f"{time.monotonic() - start:.1f} s; {bare_seconds:.1f} s into a bare pipe"
    yield "Most disk used meanwhile", f"{disk / 1e6:.0f} MB; output skipped: {'OutputSkipped' in progress.warnings}"
    yield "Sidecar memory after it", _memory(pod)


def turnover(pod: Pod) -> Rows:
    pod.serve(["date", "+loss=%s.%N"])
    to_trainer, to_report = [], []
    for number in range(TRIALS + 1):
        ordered = time.time()
        pod.operator.order(run=pod.assignment(f"tune-{number}"))
        report = pod.operator.await_exit(f"tune-{number}")
        printed = report.progress.curve[0][1]
        to_trainer.append(printed - ordered)
        to_report.append(pod.operator.arrivals[report.sequence] - printed)
        pod.operator.reports.clear()
    yield "Order given to trainer running, in a reused pod", _spread(to_trainer[1:])
    yield "Trainer's last line to its exit received", _spread(to_report[1:])
    yield f"Sidecar memory after {TRIALS:,} trials", _memory(pod)


def rungs(pod: Pod) -> Rows:
    script = f"sleep 1; for i in $(seq {RUNGS}); do date +loss=%s.%N; sleep 0.107; done"
    pod.start(script, pod.assignment(reading={"rungs": tuple(range(1, RUNGS + 1))}))
    reports = [pod.operator.await_step(step) for step in range(1, RUNGS + 1)]
    delays = [pod.operator.arrivals[r.sequence] - r.progress.curve[index][1] for index, r in enumerate(reports)]
    yield "A rung's metric printed to received", _spread(delays)


def tensorboard(pod: Pod) -> Rows:
    write = "import sys, tensorboardX as t; w = t.SummaryWriter(sys.argv[1]); w.add_scalar('loss', 1, 1); w.close()"
    pod.serve([sys.executable, "-c", write, str(pod.scratch())])
    pod.operator.order(run=pod.assignment(reading={"tensorboard": str(pod.scratch())}))
    assert pod.operator.await_exit().progress.curve == ((1, 1),)
    yield "Sidecar memory with `metrics.tensorboard`", _memory(pod)


if __name__ == "__main__":
    print(f"| On {os.cpu_count()} cores | |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        launcher = build_launcher(Path(scratch))
        for measure in (flood, turnover, rungs, tensorboard):
            with closing(Pod(Path(tempfile.mkdtemp(dir=scratch)), launcher)) as pod:
                for what, figure in measure(pod):
                    print(f"| {what} | {figure} |", flush=True)
