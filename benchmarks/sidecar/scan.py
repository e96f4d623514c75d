"""How fast the metrics reader scans logs, in processor time: `python -m benchmarks.sidecar.scan`."""

import time

from benchmarks.sidecar.logs import SHAPES, make_log
from kubesweep_sidecar.collector import Collector

CHUNK_BYTES = 64 * 1024


def megabytes_a_second(shape: str, size: int) -> float:
    log, reading = make_log(shape, size)
    seconds = []
    for _ in range(3):
        collector, start = Collector(reading), time.process_time()
        for offset in range(0, len(log), CHUNK_BYTES):
            collector.feed(log[offset : offset + CHUNK_BYTES])
        collector.close()
        curve = collector.progress().curve
        seconds.append(time.process_time() - start)
        assert bool(curve) != ("never" in shape)
    return len(log) / 1e6 / sorted(seconds)[1]


if __name__ == "__main__":
    print("| Log | MB/s on 2 MB | MB/s on 20 MB |\n| --- | --- | --- |")
    for shape in SHAPES:
        print(f"| {shape} | {megabytes_a_second(shape, 2 * 10**6):.0f} | {megabytes_a_second(shape, 20 * 10**6):.0f} |")
