"""The PyTorch examples. Their image takes several gigabytes, so only `tests/cluster/run heavy` runs these."""

from tests.cluster.namespace import example


def test_torchrun_trains_one_model_across_two_pods(ns):
    ns.kubectl("apply", "-f", "examples/pytorch/two-nodes.yaml")
    trials = ns.succeeded("convnet-two-nodes", timeout=600)

    assert [(trial.status.phase, trial.status.step) for trial in trials] == [("Succeeded", 5)] * 2
    assert all(trial.status.metrics["val_accuracy"] > 0.9 for trial in trials)
    assert [pod["status"]["phase"] for pod in ns.pods()] == ["Succeeded"] * 4


def test_the_gpu_example_stops_its_losers(ns):
    ns.complete(example("pytorch/experiment.yaml", budget={"trials": 8}, parallelism=2), timeout=600)

    status = ns.status("convnet")
    assert (status.best.step, status.trials.failed) == (27, 0)
    assert status.gpu_hours_saved > 0
