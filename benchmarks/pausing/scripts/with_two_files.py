"""Saves its weight, and 0.15 s later its epoch. A resume from between the two silently trains an epoch twice."""

import time
from pathlib import Path

from common import parse_arguments

args = parse_arguments()
weight_file, epoch_file = Path(args.folder, "weight"), Path(args.folder, "epoch")
weight = float(weight_file.read_text()) if weight_file.exists() else 10.0
epochs_done = int(epoch_file.read_text()) if epoch_file.exists() else 0


def save(epoch):
    weight_file.write_text(str(weight).ljust(args.megabytes * 1_000_000))
    time.sleep(0.15)
    epoch_file.write_text(str(epoch))


def report(epoch):
    print(f"epoch={epoch} val_loss={weight}")


for epoch in range(epochs_done + 1, args.epochs + 1):
    time.sleep(args.wait)
    weight *= 1 - args.lr * (1 - epoch / (args.epochs + 1))
    for action in (save, report) if args.save_first else (report, save):
        action(epoch)
