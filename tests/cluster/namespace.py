"""A namespace of a real cluster, used as a person with kubectl would."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import urllib3
from kubernetes import client, config

from kubesweep.manifest import load_manifest
from kubesweep_api.experiment import Experiment
from kubesweep_api.status import ExperimentStatus
from kubesweep_api.trial import Trial
from tests.waiting import eventually

ROOT = Path(__file__).parents[2]
OURS = "/apis/kubesweep.dev/v1alpha1"


def run(*command, stdin=None, check=True):
    done = subprocess.run([*map(str, command)], input=stdin, capture_output=True, text=True, cwd=ROOT, check=False)
    assert not check or done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done


@cache
def _api():
    config.load_kube_config()
    return client.ApiClient()


def get(path):
    """For polling, where starting kubectl each time would take much of the machine. Empty if there is no answer."""
    try:
        response = _api().call_api(*_api().param_serialize("GET", path, auth_settings=["BearerToken"]))
        return json.loads(response.read()) if response.status == 200 else {}
    except urllib3.exceptions.HTTPError:
        return {}


class Namespace:
    def __init__(self, name):
        self.name = name

    def kubectl(self, *arguments, **options):
        return run("kubectl", "-n", self.name, *arguments, **options)

    def kubesweep(self, *arguments, **options):
        return run(sys.executable, "-m", "kubesweep", *arguments, "-n", self.name, **options)

    def apply(self, *objects, options=(), check=True):
        text = "\n---\n".join(map(json.dumps, objects))
        return self.kubectl("apply", "-f", "-", *options, stdin=text, check=check)

    def edit(self, name="tune", *, check=True, **spec):
        return self.kubectl("patch", "sweep", name, "--type=merge", "-p", json.dumps({"spec": spec}), check=check)

    def experiment(self, name="tune"):
        return Experiment.model_validate(get(f"{OURS}/namespaces/{self.name}/experiments/{name}"))

    def status(self, name="tune"):
        stored = get(f"{OURS}/namespaces/{self.name}/experiments/{name}")
        status = ExperimentStatus.model_validate(stored.get("status", {}))
        return (
            status if status.observed_generation == stored.get("metadata", {}).get("generation") else ExperimentStatus()
        )

    def trials(self, name="tune"):
        listed = get(f"{OURS}/namespaces/{self.name}/trials?labelSelector=kubesweep.dev/experiment={name}")
        return sorted(map(Trial.model_validate, listed.get("items", ())), key=lambda trial: trial.spec.number)

    def pods(self, selector="kubesweep.dev/experiment"):
        return get(f"/api/v1/namespaces/{self.name}/pods?labelSelector={selector}").get("items", [])

    def live_pods(self):
        return [pod for pod in self.pods() if pod["status"]["phase"] in ("Pending", "Running")]

    def until(self, probe, **options):
        def explain():
            return self.kubectl("get", "sweeps,sweeptrials,pods", "-o", "wide", check=False).stdout

        return eventually(probe, explain=explain, **options)

    def ended(self, name="tune", **options):
        return self.until(lambda: (status := self.status(name)).phase.ended and status, **options)

    def complete(self, manifest, **options):
        """Applies the manifest and returns its trials once it has Succeeded."""
        self.apply(manifest)
        return self.succeeded(manifest["metadata"]["name"], **options)

    def succeeded(self, name="tune", **options):
        status = self.ended(name, **options)
        assert status.phase == "Succeeded", status.message
        return self.trials(name)

    def says(self, words, name="tune"):
        return self.until(lambda: words in (status := self.status(name)).message and status)

    def running(self, count=1, *, step=0):
        """Waits for this many Running trials that have reached `step`."""

        def probe():
            found = [t for t in self.trials() if t.status.phase == "Running" and (t.status.step or 0) >= step]
            return len(found) == count and found

        return self.until(probe)

    def inside(self, trial, script, *, container="train", check=True):
        return self.kubectl(
            "exec", trial.status.attempts[-1].worker, "-c", container, "--", "sh", "-c", script, check=check
        )

    def release(self, trial):
        """Lets a trainer go on that is waiting in `GATE`."""
        self.inside(trial, "touch /tmp/go", check=False)

    def evict(self, pod):
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
        self.kubectl(
            "create", "--raw", f"/api/v1/namespaces/{self.name}/pods/{pod}/eviction", "-f", "-", stdin=eviction
        )

    def make_claim(self, folder):
        """The claim `sweeps`, on a folder of the node."""
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)
        access = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = {"capacity": {"storage": "1Gi"}, "hostPath": {"path": str(folder), "type": "DirectoryOrCreate"}}
        volume["claimRef"] = {"namespace": self.name, "name": "sweeps"}
        claim = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": self.name}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": self.name}, "spec": access | volume},
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": "sweeps"},
                "spec": access | claim,
            },
        )


SYSTEM = Namespace("kubesweep")
OPERATORS = "app.kubernetes.io/component=operator"
SUGGESTION = "app.kubernetes.io/component=suggestion"

# Parts of trainers' scripts. The shell runs its traps only between commands, so sleeps are short.
GATE = "mkdir -p /tmp; while [ ! -e /tmp/go ]; do sleep 0.2; done"
FOREVER = "while :; do sleep 0.2; done"


def resumable(seconds_a_step=0.0, *, until="steps"):
    """Trains on from its checkpoint. Its loss is x * 1000 + 1000 - the epoch. It exits 0 on SIGTERM."""
    return (
        "trap 'exit 0' TERM; d=${trial.checkpointDir}; e=$(cat $d/epoch 2>/dev/null || echo 0); "
        f"while [ $e -lt ${{trial.{until}}} ]; do sleep {seconds_a_step}; e=$(expr $e + 1); "
        "echo epoch=$e loss=$(expr ${params.x} \\* 1000 + 1000 - $e); echo $e > $d/new; mv $d/new $d/epoch; done"
    )


def resumable_loss(trial, step):
    return trial.spec.parameters["x"] * 1000 + 1000 - step


def example(path, **spec):
    written = load_manifest(ROOT / "examples" / path).to_json()
    return {key: written[key] for key in ("apiVersion", "kind", "metadata")} | {"spec": written["spec"] | spec}


def leader():
    lease = get("/apis/coordination.k8s.io/v1/namespaces/kubesweep/leases/kubesweep-operator")
    return lease.get("spec", {}).get("holderIdentity", "").partition("@")[0]
