"""Times on a real kubelet.

Every trainer asks for all of the node's GPUs, so one runs at a time. Each writes timestamps to a file.
"""

import itertools
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.operator.measures import operator_writes, pod_creations, row, spread
from tests.cluster.namespace import Namespace, get
from tests.manifests import choices, manifest
from tests.waiting import eventually

TRIALS = 25
IMAGE = "testbed.local/kubesweep:dev"
ALL_GPUS = {"limits": {"nvidia.com/gpu": 8}}
STAMP = "echo $EPOCHREALTIME >> /stamps/all"
ONE_SECOND = f"{STAMP}; sleep 1; echo loss=1; touch /stamps/$HOSTNAME; {STAMP}"


class Stage(Namespace):
    """A namespace, and a folder of the node for its trainers' timestamps."""

    _numbers = itertools.count()

    def __init__(self, folder: str) -> None:
        super().__init__(f"bench-{int(time.time())}-{next(self._numbers)}")
        self._folder = Path(folder, self.name)
        self._folder.mkdir()
        self._folder.chmod(0o777)
        self.kubectl("create", "namespace", self.name)
        eventually(lambda: get(f"/api/v1/namespaces/{self.name}/serviceaccounts/default"))

    def pod(self, script: str, *, gpus: bool = True) -> dict[str, Any]:
        mount = {"name": "stamps", "mountPath": "/stamps"}
        trainer = {"name": "train", "image": IMAGE, "command": ["bash", "-c", script], "volumeMounts": [mount]}
        volume = {"name": "stamps", "hostPath": {"path": str(self._folder)}}
        return {
            "restartPolicy": "Never",
            "containers": [trainer | {"resources": ALL_GPUS if gpus else {}}],
            "volumes": [volume],
        }

    def sweep(self, script: str, trials: int, *, gpus: bool = True, **spec: Any) -> None:
        spec = {"parameters": [choices("x", *range(trials))], "template": {"spec": self.pod(script, gpus=gpus)}} | spec
        self.apply(manifest(**spec))
        self.succeeded(timeout=900, every=2)

    def stamps(self) -> list[float]:
        path = self._folder / "all"
        return sorted(map(float, path.read_text().split())) if path.exists() else []

    def idle_times(self, trials: int = TRIALS) -> list[float]:
        stamps = eventually(lambda: len(found := self.stamps()) == 2 * trials and found, timeout=900, every=1)
        return [start - end for end, start in zip(stamps[1::2], stamps[2::2], strict=False)]

    def writes_a_trial(self) -> str:
        return f"{len(operator_writes(namespace=self.name)) / len(self.trials()):.1f}"


def bare_pods(stage: Stage) -> list[float]:
    """The lower bound: the next pod is already pending."""
    pods = (
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{i}"}, "spec": stage.pod(ONE_SECOND)}
        for i in range(TRIALS)
    )
    stage.apply(*pods)
    return stage.idle_times()


def jobs_with_a_polling_sidecar(stage: Stage) -> list[float]:
    """Katib's shape without its controllers: the next Job is made as soon as the last is Complete."""
    pod = stage.pod(ONE_SECOND)
    # Out of step with the trainer, whose one second would otherwise always end just before a poll.
    poll = ["bash", "-c", "sleep 0.$((RANDOM % 10)); until [ -e /stamps/$HOSTNAME ]; do sleep 1; done"]
    pod["containers"].append(pod["containers"][0] | {"name": "collect", "command": poll, "resources": {}})
    for index in range(TRIALS):
        stage.apply(
            {
                "apiVersion": "batch/v1",
                "kind": "Job",
                "metadata": {"name": f"j{index}"},
                "spec": {"template": {"spec": pod}},
            }
        )
        stage.kubectl("wait", "--for=condition=Complete", f"job/j{index}")
    return stage.idle_times()


def idle(times: list[float]) -> str:
    return f"mean {fmean(times):.3f} s; {spread(times)}"


def time_to_first_pod(stage: Stage) -> list[float]:
    applied = []
    for index in range(10):
        name, space = f"s{index}", [{"name": "x", "type": "float", "min": 0, "max": 1}]
        stage.apply(manifest(name=name, parameters=space, algorithm={}, budget={"trials": 1}))
        applied.append(time.time())
        stage.succeeded(name)
    return [created - at for at, created in zip(applied, pod_creations(stage.name), strict=True)]


def rung_to_signal(stage: Stage) -> list[float]:
    """The first trials score best.

    Each later one writes a timestamp, prints a worse score, and writes one on SIGTERM.
    """
    lose = f"trap '{STAMP}; exit' TERM; sleep 1; {STAMP}; echo loss=$n; sleep 30 & wait"
    script = f"n=${{KUBESWEEP_TRIAL#tune-}}; if [ $n -le 20 ]; then printf 'loss=%s\\n' $n $n $n; else {lose}; fi"
    stage.sweep(script, 45, scheduler={"name": "asha", "maxSteps": 3}, trial={"reusePods": True})
    stamps = stage.stamps()
    return [signalled - printed for printed, signalled in zip(stamps[::2], stamps[1::2], strict=True)]


def main(folder: str) -> None:
    row("GPU idle, bare pods", idle(bare_pods(Stage(folder))))
    row("GPU idle, a Job with a polling sidecar", idle(jobs_with_a_polling_sidecar(Stage(folder))))
    (stage := Stage(folder)).sweep(ONE_SECOND, TRIALS)
    row("GPU idle, a pod each", idle(stage.idle_times()))
    row("Writes a trial, one at a time", stage.writes_a_trial())
    (stage := Stage(folder)).sweep(ONE_SECOND, 2 * TRIALS, trial={"reusePods": True})
    row("GPU idle, reusePods", idle(stage.idle_times(2 * TRIALS)))
    row("Writes a trial, reusePods", stage.writes_a_trial())
    (stage := Stage(folder)).sweep(ONE_SECOND, 60, gpus=False, parallelism=4)
    row("Writes a trial, four at a time", stage.writes_a_trial())
    row("Experiment applied to first pod created", spread(time_to_first_pod(Stage(folder))))
    row("A rung's metric printed to the trainer signalled", spread(rung_to_signal(Stage(folder))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
