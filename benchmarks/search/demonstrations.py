"""Two made-up tasks that each show one thing: the rounding trap, and a learning rate that needs a schedule."""

import math

import numpy as np

from benchmarks.search.cluster import Cluster, Script
from kubesweep_api.suggestion import SearchSpec, TrialRecord


def _winner(cluster: Cluster) -> TrialRecord:
    finished = (record for record in cluster.run().records if record.phase == "Succeeded")
    return min(finished, key=lambda record: record.curve[-1][1])


def layers_found(seed: int) -> int:
    """The depth of the winner after 100 trials. The true optimum has 6 layers; 5 or 7 cost one and a half noises."""
    parameters = [
        {"name": "layers", "type": "int", "min": 1, "max": 10},
        {"name": "width", "type": "int", "min": 32, "max": 1024, "scale": "log"},
        {"name": "heads", "type": "int", "min": 1, "max": 8},
        {"name": "kernel", "type": "int", "min": 1, "max": 9, "step": 2},
        {"name": "activation", "type": "categorical", "values": ["relu", "gelu", "tanh"]},
        {"name": "lr", "type": "float", "min": 1e-5, "max": 1e-1, "scale": "log"},
        {"name": "dropout", "type": "float", "min": 0, "max": 0.6},
        {"name": "decay", "type": "float", "min": 1e-6, "max": 1e-1, "scale": "log"},
    ]
    rng = np.random.default_rng(seed)

    def script(_: int, p: dict, *__: object) -> float:
        shape = 0.015 * (p["layers"] - 6) ** 2 + 0.02 * math.log2(p["width"] / 256) ** 2
        blocks = 0.004 * (p["heads"] - 4) ** 2 + 0.003 * (p["kernel"] - 3) ** 2 + 0.05 * (p["activation"] != "gelu")
        # Deeper networks want a lower learning rate.
        training = 0.08 * math.log10(p["lr"] * p["layers"] / 6e-3) ** 2 + 0.5 * (p["dropout"] - 0.2) ** 2
        return 0.2 + shape + blocks + training + 0.005 * math.log10(p["decay"] / 1e-4) ** 2 + rng.normal(0, 0.01)

    spec = SearchSpec(direction="minimize", parameters=parameters, algorithm={"seed": seed}, budget={"trials": 100})
    return _winner(Cluster(spec, script)).parameters["layers"]


def _noisy_quadratic(seed: int) -> Script:
    """Noisy gradient descent: a high rate gets near the optimum quickly, and only a low one settles there."""
    rng = np.random.default_rng(seed)

    def script(_: int, p: dict, __: int, checkpoint: dict) -> float:
        weights = checkpoint.get("weights", np.full(100, 100.0))
        for noise in rng.standard_normal((2, len(weights))):
            weights = weights - p["lr"] * (weights + noise)
        checkpoint["weights"] = weights
        return float(np.mean(weights**2))

    return script


def schedule_losses(seed: int) -> dict[str, float]:
    """The final loss of PBT, of a random search with the same compute, and of the best of 40 fixed rates."""

    def loss(algorithm: str, trials: int, **scheduler: object) -> float:
        spec = SearchSpec(
            direction="minimize",
            parameters=[{"name": "lr", "type": "float", "min": 1e-3, "max": 1, "scale": "log"}],
            algorithm={"name": algorithm, "seed": seed},
            scheduler={"maxSteps": 40, **scheduler},
            budget={"trials": trials},
            parallelism=4,
            checkpoints=True,
        )
        return _winner(Cluster(spec, _noisy_quadratic(seed))).curve[-1][1]

    return {
        "pbt": loss("random", 100, name="pbt", population=8, interval=2),
        "random at equal compute": loss("random", 8),
        "best fixed": loss("sobol", 40),
    }
