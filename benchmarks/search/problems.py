"""Public tuning problems, read from a data folder. Lower is better in all of them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

REGRET_FLOOR = 0.002
# Also the regret of a sweep that has no result yet.
REGRET_CEILING = 10

# Our settings were chosen on the `tuning` tasks. The published figures come from the `report` tasks.
TASKS = {
    "tuning": {
        "lcbench": ["3945", "167185", "146212", "168910"],
        "hpolib": ["naval_propulsion", "protein_structure"],
        "taskset": [
            *("patch128_LSTM128_avg_bs64", "patch128_LSTM128_embed128_bs64", "patch32_GRU64_avg_bs128"),
            *("patch32_IRNN64_relu_last_bs128", "patch32_LSTM128_bs128", "patch32_VRNN64_relu_avg_bs128"),
            *("patch32_LSTM128_E128_bs128", "patch32_VRNN64_tanh_avg_bs128"),
        ],
        "annealing": ["digits-sgd-linear", "friedman-adamw-cosine", "inpainting-adamw-linear"],
    },
    "report": {
        "lcbench": ["168330", "189862", "167152", "189908"],
        "hpolib": ["parkinsons_telemonitoring", "slice_localization"],
        "taskset": [
            *("patch128_LSTM128_bs64", "patch32_GRU128_bs128"),
            *("patch32_IRNN64_relu_avg_bs128", "patch32_VRNN128_tanh_bs128"),
        ],
        "annealing": ["digits-adamw-cosine", "friedman-sgd-linear", "inpainting-sgd-cosine"],
    },
}


@dataclass(frozen=True)
class Training:
    losses: list[float]
    """After each step."""
    step_time: float = 1.0
    """In steps of a median configuration."""


@dataclass(frozen=True)
class Problem:
    parameters: list[dict[str, Any]]
    """As a manifest has them."""
    steps: int
    train: Callable[[dict[str, Any]], Training]
    """Call it once for each trial."""
    optimum: float
    """The lowest final loss."""
    median: float

    def final_losses_only(self) -> "Problem":
        """The same problem with trainings of one step, which all take the same time."""
        return replace(self, steps=1, train=lambda configuration: Training(self.train(configuration).losses[-1:]))

    def regret(self, losses: np.ndarray) -> np.ndarray:
        return ((losses - self.optimum) / (self.median - self.optimum)).clip(REGRET_FLOOR, REGRET_CEILING)


def load(data: Path, suite: str, task: str) -> Problem:
    """A problem for one sweep."""
    loaders = {"lcbench": _lcbench, "hpolib": _hpolib, "taskset": _taskset, "annealing": _annealing}
    return loaders[suite](data / suite, task)


@cache
def _arrays(path: Path) -> dict[str, np.ndarray]:
    return dict(np.load(path))


def _range(name: str, kind: str, low: float, high: float, scale: str = "linear") -> dict[str, Any]:
    return {"name": name, "type": kind, "min": low, "max": high, "scale": scale}


_LCBENCH_SPACE = [
    _range("batch_size", "int", 16, 512, "log"),
    _range("learning_rate", "float", 1e-4, 0.1, "log"),
    _range("momentum", "float", 0.1, 0.99),
    _range("weight_decay", "float", 1e-5, 0.1),
    _range("num_layers", "int", 1, 5),
    _range("max_units", "int", 64, 1024, "log"),
    _range("max_dropout", "float", 0, 1),
]
# The surrogate's first epoch behaves like an untrained network.
_LCBENCH_EPOCHS = np.arange(2, 53)


def _lcbench_predict(folder: Path, code: int, configurations: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    """For each pair of a configuration and an epoch: the time so far, in any unit, and the error in percent."""
    weights = _arrays(folder / "weights.npz")

    def linear(layer: str, hidden: np.ndarray) -> np.ndarray:
        return hidden @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]

    def normalised(layer: str, hidden: np.ndarray) -> np.ndarray:
        centred = (hidden - weights[f"{layer}.running_mean"]) / np.sqrt(weights[f"{layer}.running_var"] + 1e-5)
        return centred * weights[f"{layer}.weight"] + weights[f"{layer}.bias"]

    batch_size, learning_rate, momentum, weight_decay, layers, units, dropout = configurations.T
    scaled = np.broadcast_arrays(
        *weights["embds_fct.0.weight"][code],
        np.log(epochs) / 3.9512436389923096,
        (batch_size - 16) / 495,
        (np.log(learning_rate) + 9.209311485290527) / 6.896975040435791,
        (momentum - 0.10000386089086533) / 0.8822514414787292,
        (np.log(weight_decay) + 9.91645622253418) / 7.6138458251953125,
        (layers - 1) / 3,
        (units - 64) / 960,
        (dropout - 0.0005357532645575702) / 0.9994120597839355,
    )
    hidden = linear("first_layer", np.column_stack(scaled).astype(np.float32))
    for block in ("layers.0", "layers.1", "layers.2"):
        gated = linear(f"{block}.linear0", normalised(f"{block}.norm", hidden))
        hidden += linear(f"{block}.linear1", gated[:, :455] * np.maximum(gated[:, 455:], 0))
    outputs = 1 / (1 + np.exp(-linear("head", np.maximum(normalised("last_normalization", hidden), 0)).astype(float)))
    return np.array([outputs[:, 0], 100 - np.exp(32.233848571777344 * outputs[:, 1] - 27.63102149963379)])


@cache
def _lcbench(folder: Path, task: str) -> Problem:
    code = json.loads((folder / "encoding.json").read_text())["OpenML_task_id"][task]
    reference = json.loads((folder / "reference.json").read_text())[task]
    rng, spacing = np.random.default_rng(0), {"linear": np.linspace, "log": np.geomspace}
    sample = np.column_stack([rng.permutation(spacing[p["scale"]](p["min"], p["max"], 500)) for p in _LCBENCH_SPACE])
    median_time = np.median(_lcbench_predict(folder, code, sample, _LCBENCH_EPOCHS[-1:])[0])

    def train(p: dict[str, Any]) -> Training:
        configuration = np.array([[p[parameter["name"]] for parameter in _LCBENCH_SPACE]])
        times, errors = _lcbench_predict(folder, code, configuration, _LCBENCH_EPOCHS)
        return Training(errors.tolist(), float(times[-1] / median_time))

    return Problem(
        _LCBENCH_SPACE, len(_LCBENCH_EPOCHS), train, 100 - reference["best_final"], 100 - reference["median"]
    )


def _hpolib(folder: Path, task: str) -> Problem:
    choices = json.loads((folder / "space.json").read_text())
    table = np.nanmean(_arrays(folder / f"{task}.npz")["val_loss"], axis=-1)
    parameters = [
        {"name": name, "type": "categorical", "values": list(range(len(values)))}
        if isinstance(values[0], str)
        else _range(name, "int", 0, len(values) - 1)
        for name, values in choices.items()
    ]

    def train(p: dict[str, Any]) -> Training:
        return Training([float(table[tuple(p[name] for name in choices)])])

    return Problem(parameters, 1, train, float(table.min()), float(np.median(table)))


def _taskset(folder: Path, task: str) -> Problem:
    ranges = {
        "learning_rate": (1e-8, 10),
        "one_minus_beta1": (1e-4, 1),
        "one_minus_beta2": (1e-6, 1),
        "epsilon": (1e-10, 1e3),
        "l1": (1e-8, 10),
        "l2": (1e-8, 10),
        "linear_decay": (1e-7, 1e-4),
        "exponential_decay": (1e-6, 1e-3),
    }
    arrays = _arrays(folder / f"{task}.npz")
    curves = np.minimum(np.nan_to_num(arrays["valid_loss"][:, 1:], nan=10, neginf=10), 10)
    low, high = np.log(list(ranges.values())).T
    recorded = arrays["hp"].copy()
    recorded[:, 1:3] = 1 - recorded[:, 1:3]
    positions = (np.log(recorded) - low) / (high - low)

    def train(p: dict[str, Any]) -> Training:
        """Only the recorded configurations exist, so a trial gets the nearest that no other has had."""
        wanted = (np.log([p[name] for name in ranges]) - low) / (high - low)
        nearest = ((positions - wanted) ** 2).sum(axis=1).argmin()
        positions[nearest] = np.inf
        return Training(curves[nearest].tolist())

    parameters = [_range(name, "float", *bounds, "log") for name, bounds in ranges.items()]
    return Problem(parameters, curves.shape[1], train, float(curves[:, -1].min()), float(np.median(curves[:, -1])))


def _annealing(folder: Path, task: str) -> Problem:
    arrays = _arrays(folder / f"{task}.npz")
    curves, names = np.minimum(np.nan_to_num(arrays["loss"], nan=10), 10), arrays["names"].tolist()
    parameters = [_range(name, "int", 0, count - 1) for name, count in zip(names, curves.shape, strict=False)]

    def train(p: dict[str, Any]) -> Training:
        return Training(curves[tuple(p[name] for name in names)].tolist())

    return Problem(parameters, curves.shape[-1], train, float(curves[..., -1].min()), float(np.median(curves[..., -1])))
