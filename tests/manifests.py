"""Short ways to write the Experiments that tests need."""

from kubesweep_api.experiment import Experiment

BUSYBOX = "testbed.local/busybox:1"


def choices(name, *values):
    return {"name": name, "type": "ordinal", "values": list(values)}


def manifest(script="echo loss=${params.x}", *, name="tune", container=(), pod=(), **spec):
    """By default a grid over x = 1, whose trainer is this shell script."""
    trainer = {"name": "train", "image": BUSYBOX, "command": ["sh", "-c", script]} | dict(container)
    defaults = {
        "objective": {"metric": "loss", "direction": "minimize"},
        "parameters": [choices("x", 1)],
        "algorithm": {"name": "grid"},
        "template": {"spec": {"containers": [{k: v for k, v in trainer.items() if v is not None}]} | dict(pod)},
    }
    return {
        "apiVersion": "kubesweep.dev/v1alpha1",
        "kind": "Experiment",
        "metadata": {"name": name},
        "spec": defaults | spec,
    }


def experiment(*args, **kwargs):
    written = manifest(*args, **kwargs)
    written["metadata"] |= {"namespace": "team", "uid": "1234", "generation": 1}
    return Experiment.model_validate(written)
