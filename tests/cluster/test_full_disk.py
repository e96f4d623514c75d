"""`kubesweep run` on a real file system that fills up. It needs no cluster, only the testbed's right to mount."""

import json
import sys
from contextlib import suppress

import pytest

from kubesweep import load
from tests.cluster.namespace import run
from tests.manifests import choices, manifest


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", folder)
    yield folder
    run("umount", folder)


@pytest.mark.testbed
def test_no_result_is_lost_and_the_sweep_goes_on_once_there_is_room(disk, tmp_path):
    fill = f"[ ${{trial.name}} != tune-5 ] || ! mkdir {tmp_path}/once || cat /dev/zero > {disk}/filler 2>/dev/null"
    script = f"echo loss=${{params.x}}; echo ${{params.x}} >> {tmp_path}/finished; {fill}; true"
    (tmp_path / "sweep.json").write_text(json.dumps(manifest(script, parameters=[choices("x", *range(12))])))
    command = sys.executable, "-m", "kubesweep", "run", tmp_path / "sweep.json", "--dir", disk / "run"

    first = run(*command, check=False)
    assert (first.returncode, "is full" in first.stderr, "Traceback" in first.stderr) == (2, True, False), first.stderr
    # A trial that had already started may finish while the run is stopping.
    assert 5 <= load(disk / "run").experiment.status.trials.succeeded < 12
    with suppress(OSError), (disk / "filler").open("ab") as filler:
        filler.write(bytes(3 * 2**20))
    second = run(*command, check=False)
    assert (second.returncode, "is full" in second.stderr) == (2, True)

    (disk / "filler").unlink()
    run(*command)
    assert sorted(trial.status.objective for trial in load(disk / "run").trials) == list(range(12))
    assert len((disk / "run" / "trials.csv").read_text().splitlines()) == 13
