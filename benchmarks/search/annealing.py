"""Makes the `annealing` suite: real trainings of small networks whose learning rate decays to 0.

A high rate, a warm-up and strong regularisation all look bad early and often end best, so early ranks mislead.
Run as `python -m benchmarks.search.annealing DATA`; it needs torch and scikit-learn.
"""

import itertools
import math
import sys
from pathlib import Path

import numpy as np
import torch
from sklearn import datasets
from torch.nn import functional

STEPS, UPDATES_PER_STEP, BATCH, WIDTH = 40, 10, 32, 32
GRID = {
    "learning_rate": np.geomspace(1e-3, 1, 9),
    "weight_decay": np.geomspace(1e-4, 1, 5),
    "momentum": np.array([0.5, 0.8, 0.95]),
    "dropout": np.array([0, 0.1, 0.3]),
    "warmup": np.array([0, 0.1, 0.3]),
}
DECAYS = {"cosine": lambda done: (1 + torch.cos(math.pi * done)) / 2, "linear": lambda done: 1 - done}
_NETWORKS_AT_ONCE = 135
_VALIDATION_ROWS = 400


def _data(name: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Inputs and targets: classes as whole numbers, or a matrix to regress on."""
    if name == "friedman":
        inputs, targets = datasets.make_friedman1(2000, noise=0.5, random_state=0)
        return torch.tensor(inputs - 0.5).float() * 3, torch.tensor((targets[:, None] - 14) / 5).float()
    digits = datasets.load_digits()
    order = np.random.default_rng(0).permutation(len(digits.data))
    pixels = torch.tensor(digits.data[order] / 8 - 0.6).float()
    if name == "digits":
        return pixels, torch.tensor(digits.target[order])
    return pixels[:, :40], pixels[:, 40:]  # "inpainting": the lower rows of a digit from its upper ones


def _losses(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """One for each network."""
    if targets.is_floating_point():
        return ((outputs - targets.T) ** 2).mean(dim=(1, 2))
    return functional.cross_entropy(outputs, targets.expand(len(outputs), -1), reduction="none").mean(dim=1)


def _train(task: str, settings: torch.Tensor) -> np.ndarray:
    """The validation loss after each step, for networks that are trained side by side on the same batches."""
    data, optimiser, decay = task.split("-")
    inputs, targets = _data(data)
    rate, weight_decay, momentum, dropout, warmup = settings.T[..., None, None]
    sizes = inputs.shape[1], WIDTH, targets.shape[1] if targets.is_floating_point() else 10
    shapes = [shape for fan_in, fan_out in itertools.pairwise(sizes) for shape in ((fan_out, fan_in), (fan_out, 1))]
    weights = [(torch.randn(len(settings), *shape) / math.sqrt(sizes[0])).requires_grad_() for shape in shapes]
    moments = [(torch.zeros_like(weight), torch.zeros_like(weight)) for weight in weights]

    def losses(rows: torch.Tensor | slice, mask: torch.Tensor | float = 1.0) -> torch.Tensor:
        hidden = torch.relu(weights[0] @ inputs[rows].T.expand(len(settings), -1, -1) + weights[1]) * mask
        return _losses(weights[2] @ hidden + weights[3], targets[rows])

    curve, updates = [], STEPS * UPDATES_PER_STEP
    for update in range(1, updates + 1):
        done = update / updates
        now = rate * torch.where(done < warmup, done / warmup, DECAYS[decay]((done - warmup) / (1 - warmup)))
        mask = (torch.rand(WIDTH, BATCH) >= dropout) / (1 - dropout)
        gradients = torch.autograd.grad(
            losses(torch.randint(_VALIDATION_ROWS, len(inputs), [BATCH]), mask).sum(), weights
        )
        with torch.no_grad():
            for weight, gradient, (first, second) in zip(weights, gradients, moments, strict=True):
                first.lerp_(gradient, 1 - momentum)
                if optimiser == "adamw":
                    second.lerp_(gradient * gradient, 0.01)
                    move = first / (1 - momentum**update) / ((second / (1 - 0.99**update)).sqrt() + 1e-8)
                else:
                    move = 3 * first
                weight -= now * (move + weight_decay * weight)
            if update % UPDATES_PER_STEP == 0:
                curve.append(losses(slice(_VALIDATION_ROWS)))
    return torch.stack(curve, dim=1).numpy()


def main() -> None:
    from benchmarks.search.problems import TASKS

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    folder = Path(sys.argv[1]) / "annealing"
    folder.mkdir(exist_ok=True)
    settings = torch.tensor(list(itertools.product(*GRID.values()))).float()
    for task in TASKS["tuning"]["annealing"] + TASKS["report"]["annealing"]:
        torch.manual_seed(0)
        curves = np.vstack([_train(task, some) for some in settings.split(_NETWORKS_AT_ONCE)])
        np.savez_compressed(folder / task, names=list(GRID), loss=curves.reshape(*map(len, GRID.values()), STEPS))


if __name__ == "__main__":
    main()
