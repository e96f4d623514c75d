"""Records sweeps that were interrupted with paused trials, as fixtures for the upgrade tests.

Run `python record.py local|cluster FOLDER` with the release whose data is to be kept installed, and its checkout on
PYTHONPATH. For `cluster`, its chart must be installed on the testbed.
The fixtures in `e10e49f/` come from that commit.
"""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kubesweep
from tests.cluster.namespace import Namespace, run

# Each step adds a line with a random word to the checkpoint, so a step that is trained again shows as a changed line.
TRAINER = (
    "cd ${trial.checkpointDir}; touch history; e=$(wc -l < history); while [ $e -lt ${trial.steps} ]; do "
    "sleep 0.5; e=$(expr $e + 1); echo epoch=$e loss=$(expr ${params.x} \\* 1000 + 1000 - $e); "
    "{ cat history; echo $e $(od -An -N4 -tx4 /dev/urandom); } > new; mv new history; done"
)
SEARCHES = {
    "asha": {
        "parameters": [{"name": "x", "type": "ordinal", "values": list(range(9))}],
        "algorithm": {"name": "grid"},
        "scheduler": {"name": "asha", "maxSteps": 9},
        "warmStart": {"points": [{"x": x} for x in range(9)]},
    },
    "pbt": {
        "parameters": [{"name": "x", "type": "int", "min": 0, "max": 99}],
        "algorithm": {"name": "sobol", "seed": 1},
        "scheduler": {"name": "pbt", "maxSteps": 8, "population": 4, "interval": 2},
        "budget": {"trials": 12},
    },
}


def manifest(name):
    trainer = {"name": "train", "image": "testbed.local/busybox:1", "command": ["sh", "-c", TRAINER]}
    spec = SEARCHES[name] | {
        "objective": {"metric": "loss", "direction": "minimize"},
        "checkpoints": {"claimName": "sweeps"},
        "metrics": {"step": "epoch"},
        "template": {"spec": {"containers": [trainer]}},
    }
    return {"apiVersion": "kubesweep.dev/v1alpha1", "kind": "Experiment", "metadata": {"name": name}, "spec": spec}


def wait_for(condition):
    while not condition():
        time.sleep(0.05)


def is_half_done(trials):
    """Some trials are paused, one of them after a resume, and there are five, which under pbt includes a fork."""
    paused = [trial["status"] for trial in trials if trial.get("status", {}).get("phase") == "Paused"]
    return len(trials) >= 5 and len(paused) >= 3 and any(len(status["attempts"]) > 1 for status in paused)


def record_local(name, destination):
    folder, path = Path("/tmp/sweeps", name), destination / f"{name}.json"
    path.write_text(json.dumps(manifest(name), indent=2) + "\n")
    with subprocess.Popen([sys.executable, "-m", "kubesweep", "run", path, "--dir", folder]) as sweep:
        wait_for((folder / "trials.csv").exists)
        wait_for(lambda: is_half_done([trial.to_json() for trial in kubesweep.load(folder).trials]))
        sweep.send_signal(signal.SIGINT)
    shutil.move(folder, destination / name)


def record_cluster(name, destination):
    def objects(kinds):
        return json.loads(namespace.kubectl("get", kinds, "-o", "json").stdout)

    namespace, claim = Namespace(f"record-{name}"), Path(tempfile.mkdtemp())
    run("kubectl", "create", "namespace", namespace.name)
    namespace.make_claim(claim)
    namespace.apply(manifest(name))
    wait_for(lambda: is_half_done(objects("sweeptrials")["items"]))
    namespace.edit(name, suspend=True)
    wait_for(lambda: namespace.status(name).phase == "Suspended" and not namespace.live_pods())
    (destination / f"{name}.json").write_text(json.dumps(objects("sweeps,sweeptrials"), indent=1) + "\n")
    shutil.move(claim, destination / name)


if __name__ == "__main__":
    place, destination = sys.argv[1], Path(sys.argv[2], sys.argv[1])
    destination.mkdir(parents=True)
    for name in SEARCHES:
        {"local": record_local, "cluster": record_cluster}[place](name, destination)
