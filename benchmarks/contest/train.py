"""The contest's job: a small residual network on Fashion-MNIST with a cosine schedule, on a GPU if there is one.

It is an ordinary script, except that it appends the times of each epoch to the file in CONTEST_LOG.
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

PARAMETERS = ("lr", "momentum", "weight_decay", "dropout", "label_smoothing", "batch_size")
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_data(folder, train_images, validation_images):
    def read(split, count):
        images = np.fromfile(Path(folder, f"{split}-images-idx3-ubyte"), np.uint8, count * 784, offset=16)
        labels = np.fromfile(Path(folder, f"{split}-labels-idx1-ubyte"), np.uint8, count, offset=8)
        return torch.from_numpy(images).view(-1, 1, 28, 28).to(device), torch.from_numpy(labels).long().to(device)

    return read("train", train_images), read("t10k", validation_images)


def normalize(images):
    return ((images / 255 - 0.286) / 0.353).contiguous(memory_format=torch.channels_last)


def convolution(inputs, outputs, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.shrink = convolution(inputs, outputs, stride=2)
        self.residual = convolution(outputs, outputs)

    def forward(self, x):
        x = self.shrink(x).relu()
        return (x + self.residual(x)).relu()


def record(**fields):
    with Path(os.environ["CONTEST_LOG"]).open("a") as log:
        log.write(json.dumps(fields) + "\n")


def train(config, data, epochs, seed, checkpoint=None):
    """Yields each epoch's number and validation error."""
    (x_train, y_train), (x_val, y_val) = data
    torch.manual_seed(seed)
    blocks = Block(1, 16), Block(16, 32), Block(32, 48)
    model = nn.Sequential(*blocks, nn.Flatten(), nn.Dropout(config["dropout"]), nn.Linear(48 * 4 * 4, 10))
    model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), config["lr"], config["momentum"], 0, config["weight_decay"])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=epochs)
    criterion = nn.CrossEntropyLoss(label_smoothing=config["label_smoothing"])
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}

    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        for name, part in parts.items():
            part.load_state_dict(state[name])

    for epoch in range(schedule.last_epoch + 1, epochs + 1):
        began, processor_began = time.time(), time.process_time()
        # Seeding each epoch gives a resumed run the same batches and dropout masks.
        torch.manual_seed(seed * 1000 + epoch)
        model.train()
        for batch in torch.randperm(len(x_train), device=device).split(config["batch_size"]):
            optimizer.zero_grad()
            criterion(model(normalize(x_train[batch])), y_train[batch]).backward()
            optimizer.step()
        schedule.step()

        model.eval()
        with torch.no_grad():
            predicted = torch.cat([model(normalize(images)).argmax(1) for images in x_val.split(250)])
        error = (predicted != y_val).sum().item() / len(y_val)
        processor = time.process_time() - processor_began
        record(config=config, epoch=epoch, error=error, began=began, ended=time.time(), processor=processor)

        if checkpoint:
            torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint)
        yield epoch, error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--train-images", type=int, default=60_000)
    parser.add_argument("--validation-images", type=int, default=10_000)
    parser.add_argument("--epochs", type=int, default=9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", type=Path, help="saved after each epoch, and loaded if it exists")
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--momentum", type=float, default=0.9)
    parser.add_argument("--weight-decay", type=float, default=5e-4)
    parser.add_argument("--dropout", type=float, default=0.1)
    parser.add_argument("--label-smoothing", type=float, default=0)
    parser.add_argument("--batch-size", type=int, default=64)
    args = parser.parse_args()

    data = load_data(args.data, args.train_images, args.validation_images)
    config = {name: getattr(args, name) for name in PARAMETERS}
    for epoch, error in train(config, data, args.epochs, args.seed, args.checkpoint):
        print(f"epoch={epoch} val_error={error:.4f}")


if __name__ == "__main__":
    main()
