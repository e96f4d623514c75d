"""Trains a small network on scikit-learn's handwritten digits. It only takes flags and prints."""

import argparse
import pickle
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=1e-3)
parser.add_argument("--alpha", type=float, default=1e-4)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--layers", type=int, default=1)
parser.add_argument("--activation", default="relu")
parser.add_argument("--epochs", type=int, default=27)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--checkpoint-dir", type=Path)
args = parser.parse_args()

# The splits are the same for every trial, so that scores can be compared.
images, labels = load_digits(return_X_y=True)
x_train, x_rest, y_train, y_rest = train_test_split(images / 16, labels, test_size=0.4, stratify=labels, random_state=0)
x_val, x_test, y_val, y_test = train_test_split(x_rest, y_rest, test_size=0.5, stratify=y_rest, random_state=0)

checkpoint = args.checkpoint_dir and args.checkpoint_dir / "model.pickle"
if checkpoint and checkpoint.exists():
    epochs_done, model = pickle.loads(checkpoint.read_bytes())
else:
    epochs_done = 0
    model = MLPClassifier(
        hidden_layer_sizes=(args.width,) * args.layers,
        activation=args.activation,
        learning_rate_init=args.lr,
        alpha=args.alpha,
        batch_size=64,
        random_state=args.seed,
    )

for epoch in range(epochs_done + 1, args.epochs + 1):
    model.partial_fit(x_train, y_train, classes=range(10))
    val_loss = log_loss(y_val, model.predict_proba(x_val))
    print(f"epoch={epoch} val_loss={val_loss:.4f} val_accuracy={model.score(x_val, y_val):.4f}")
    if checkpoint:
        # Written aside and renamed, so that a preemption never leaves half a file.
        checkpoint.with_suffix(".new").write_bytes(pickle.dumps((epoch, model)))
        checkpoint.with_suffix(".new").rename(checkpoint)

print(f"test_accuracy={model.score(x_test, y_test):.4f}")
