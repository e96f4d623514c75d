"""A full disk under the run folder stops the run with a clear message and loses no result."""

import resource
from pathlib import Path

from kubesweep import load
from tests.client.support import kubesweep, rows_of, start, sweep_over, write

# Its output is too short to fill anything: only the run's own writes fail.
SCRIPT = 'echo "loss=$1"; echo "$1" >> finished'


def test_a_run_that_cannot_write_its_database_stops_and_is_resumed():
    """A limit on file sizes needs no root, unlike a small disk. Releasing the reserve does not help against it."""
    write(sweep_over(range(40), SCRIPT))
    limit = 150_000, 150_000
    with start("run", "sweep.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)) as run:
        output = run.communicate()[0]
    assert (run.returncode, "Traceback" in output) == (2, False)
    assert "is full, or cannot be written; the results so far are kept" in output
    stored = [trial for trial in load("sweeps/toy").trials if trial.status.phase == "Succeeded"]
    assert len(stored) == output.count("Succeeded loss=") > 0

    assert kubesweep("run", "sweep.yaml").exit_code == 0
    assert len(rows_of(Path("sweeps/toy/trials.csv").read_text())) == 40


def test_a_table_that_cannot_be_written_does_not_end_the_sweep():
    write(sweep_over(range(3), "rm -f sweeps/toy/trials.csv; mkdir -p sweeps/toy/trials.csv; echo loss=1"))
    result = kubesweep("run", "sweep.yaml")

    assert "cannot write sweeps/toy/trials.csv" in result.stderr
    assert load("sweeps/toy").experiment.status.trials.succeeded == 3
