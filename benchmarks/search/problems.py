"""Public tuning problems, read from a data folder. Lower is better in all of them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

REGRET_FLOOR = 0.002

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
    },
    "report": {
        "lcbench": ["168330", "189862", "167152", "189908"],
        "hpolib": ["parkinsons_telemonitoring", "slice_localization"],
        "taskset": [
            *("patch128_LSTM128_bs64", "patch32_GRU128_bs128"),
            *("patch32_IRNN64_relu_avg_bs128", "patch32_VRNN128_tanh_bs128"),
        ],
    },
}


@dataclass(frozen=True)
class Problem:
    parameters: list[dict[str, Any]]
    """As a manifest has them."""
    steps: int
    train: Callable[[dict[str, Any]], list[float]]
    """A configuration's loss at each step. Call it once for each trial."""
    optimum: float
    median: float

    def is_solved(self, loss: float) -> bool:
        """No later trial can lower the regret, so the sweep need not go on."""
        return loss - self.optimum <= REGRET_FLOOR * (self.median - self.optimum)

    def regret(self, losses: np.ndarray) -> np.ndarray:
        return np.maximum((losses - self.optimum) / (self.median - self.optimum), REGRET_FLOOR)


def load(data: Path, suite: str, task: str) -> Problem:
    """A problem for one sweep."""
    return {"lcbench": _lcbench, "hpolib": _hpolib, "taskset": _taskset}[suite](data / suite, task)


@cache
def _arrays(path: Path) -> dict[str, np.ndarray]:
    return dict(np.load(path))


def _range(name: str, kind: str, low: float, high: float, scale: str = "linear") -> dict[str, Any]:
    return {"name": name, "type": kind, "min": low, "max": high, "scale": scale}


def _lcbench(folder: Path, task: str) -> Problem:
    weights = _arrays(folder / "weights.npz")
    code = json.loads((folder / "encoding.json").read_text())["OpenML_task_id"][task]
    reference = json.loads((folder / "reference.json").read_text())[task]
    # The surrogate's first epoch behaves like an untrained network.
    epochs = np.log(np.arange(2, 53)) / 3.9512436389923096

    def linear(layer: str, hidden: np.ndarray) -> np.ndarray:
        return hidden @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]

    def normalised(layer: str, hidden: np.ndarray) -> np.ndarray:
        centred = (hidden - weights[f"{layer}.running_mean"]) / np.sqrt(weights[f"{layer}.running_var"] + 1e-5)
        return centred * weights[f"{layer}.weight"] + weights[f"{layer}.bias"]

    def train(p: dict[str, Any]) -> list[float]:
        scaled = [
            (p["batch_size"] - 16) / 495,
            (np.log(p["learning_rate"]) + 9.209311485290527) / 6.896975040435791,
            (p["momentum"] - 0.10000386089086533) / 0.8822514414787292,
            (np.log(p["weight_decay"]) + 9.91645622253418) / 7.6138458251953125,
            (p["num_layers"] - 1) / 3,
            (p["max_units"] - 64) / 960,
            (p["max_dropout"] - 0.0005357532645575702) / 0.9994120597839355,
        ]
        inputs = np.tile(np.r_[weights["embds_fct.0.weight"][code], 0, scaled], (len(epochs), 1))
        inputs[:, 24] = epochs
        hidden = linear("first_layer", inputs.astype(np.float32))
        for block in ("layers.0", "layers.1", "layers.2"):
            gated = linear(f"{block}.linear0", normalised(f"{block}.norm", hidden))
            hidden += linear(f"{block}.linear1", gated[:, :455] * np.maximum(gated[:, 455:], 0))
        logit = linear("head", np.maximum(normalised("last_normalization", hidden), 0))[:, 1].astype(float)
        return (100 - np.exp(32.233848571777344 / (1 + np.exp(-logit)) - 27.63102149963379)).tolist()

    parameters = [
        _range("batch_size", "int", 16, 512, "log"),
        _range("learning_rate", "float", 1e-4, 0.1, "log"),
        _range("momentum", "float", 0.1, 0.99),
        _range("weight_decay", "float", 1e-5, 0.1),
        _range("num_layers", "int", 1, 5),
        _range("max_units", "int", 64, 1024, "log"),
        _range("max_dropout", "float", 0, 1),
    ]
    return Problem(parameters, len(epochs), train, 100 - reference["best_any"], 100 - reference["median"])


def _hpolib(folder: Path, task: str) -> Problem:
    choices = json.loads((folder / "space.json").read_text())
    table = np.nanmean(_arrays(folder / f"{task}.npz")["val_loss"], axis=-1)
    parameters = [
        {"name": name, "type": "categorical", "values": list(range(len(values)))}
        if isinstance(values[0], str)
        else _range(name, "int", 0, len(values) - 1)
        for name, values in choices.items()
    ]

    def train(p: dict[str, Any]) -> list[float]:
        return [float(table[tuple(p[name] for name in choices)])]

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

    def train(p: dict[str, Any]) -> list[float]:
        """Only the recorded configurations exist, so a trial gets the nearest that no other has had."""
        wanted = (np.log([p[name] for name in ranges]) - low) / (high - low)
        nearest = ((positions - wanted) ** 2).sum(axis=1).argmin()
        positions[nearest] = np.inf
        return curves[nearest].tolist()

    parameters = [_range(name, "float", *bounds, "log") for name, bounds in ranges.items()]
    return Problem(parameters, curves.shape[1], train, float(curves.min()), float(np.median(curves[:, -1])))
