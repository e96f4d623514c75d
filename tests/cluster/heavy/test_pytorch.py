"""The examples that use training libraries. Only `tests/cluster/run heavy` runs these, on the testbed.

Their own image takes several gigabytes, so the pods mount the environment of `make frameworks` from the node.
"""

import pytest

from tests.cluster.namespace import example
from tests.frameworks.environment import PYTHON, VARIABLES, VENV
from tests.frameworks.examples import POINTS, check_resumed_winner, small_example


def with_mounted_libraries(manifest, *folders):
    """Changes the image, and mounts the node's Python, its packages, and `folders` at their own paths."""
    mounts = {"/opt/python": PYTHON.resolve().parents[1], str(VENV): VENV} | {str(path): path for path in folders}
    variables = VARIABLES | {
        "PATH": "/opt/python/bin:/usr/bin:/bin",
        "PYTHONPATH": str(next(VENV.glob("lib/python*/site-packages"))),
        "LD_LIBRARY_PATH": "/opt/python/lib:/usr/local/lib",
        # The image has no such user, whose name and home PyTorch looks up.
        "USER": "trainer",
        "HOME": "/tmp",
    }
    pod = manifest["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": f"node-{n}", "hostPath": {"path": str(path)}} for n, path in enumerate(mounts.values())]
    pod["containers"][0] |= {
        "image": "kubesweep-examples:dev",
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "volumeMounts": [{"name": f"node-{n}", "mountPath": path, "readOnly": True} for n, path in enumerate(mounts)],
    }
    return manifest


def test_torchrun_trains_one_model_across_two_pods(ns):
    manifest = with_mounted_libraries(example("pytorch/two-nodes.yaml"))
    # The torchrun script names the node's path to Python.
    manifest["spec"]["template"]["spec"]["containers"][0]["command"][:1] = ["python", "-m", "torch.distributed.run"]
    trials = ns.complete(manifest, timeout=600)

    assert [(trial.status.phase, trial.status.step) for trial in trials] == [("Succeeded", 5)] * 2
    assert all(trial.status.metrics["val_accuracy"] > 0.9 for trial in trials)
    assert [pod["status"]["phase"] for pod in ns.pods()] == ["Succeeded"] * 4


@pytest.mark.parametrize("name", POINTS)
def test_a_winner_that_was_paused_scores_the_same_as_a_straight_run(name, ns, claim, tmp_path):
    (model := tmp_path / "model").mkdir()
    manifest = with_mounted_libraries(small_example(name, model), model)
    for path in model.iterdir():
        path.chmod(0o644)

    trials = ns.complete(manifest, timeout=600)

    check_resumed_winner(manifest, trials, ns.status(manifest["metadata"]["name"]).best, tmp_path / "straight")
