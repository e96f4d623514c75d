"""Fits a linear model to noisy data by SGD. A high rate learns fast and a low one ends well, so it needs a schedule."""

import argparse
import json
import random
from pathlib import Path

SCALES = [0.7**index for index in range(8)]
UPDATES_PER_EPOCH = 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--epochs", type=int, required=True)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--checkpoint-dir", type=Path, required=True)
args = parser.parse_args()

# The checkpoint holds the weights and the epoch but not the rate, which a fork is meant to change.
checkpoint = args.checkpoint_dir / "state.json"
epochs_done, weights = json.loads(checkpoint.read_text()) if checkpoint.exists() else (0, [10.0] * len(SCALES))

for epoch in range(epochs_done + 1, args.epochs + 1):
    generator = random.Random(f"{args.seed} {epoch}")
    for _ in range(UPDATES_PER_EPOCH):
        features = [generator.gauss(0, scale) for scale in SCALES]
        error = sum(w * x for w, x in zip(weights, features, strict=True)) - generator.gauss(0, 1)
        weights = [w - args.lr * error * x for w, x in zip(weights, features, strict=True)]
    print(f"epoch={epoch} excess_loss={sum((w * scale) ** 2 for w, scale in zip(weights, SCALES, strict=True)):.5f}")
    checkpoint.with_suffix(".new").write_text(json.dumps([epoch, weights]))
    checkpoint.with_suffix(".new").rename(checkpoint)
