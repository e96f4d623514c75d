"""Trains a convolutional network on the digits, on a GPU if there is one, and on several nodes under torchrun."""

import argparse
import os
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import distributed, nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=1e-2)
parser.add_argument("--optimizer", choices=["adamw", "sgd"], default="adamw")
parser.add_argument("--momentum", type=float, default=0)
parser.add_argument("--channels", type=int, default=32)
parser.add_argument("--dropout", type=float, default=0.1)
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--epochs", type=int, default=27)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--checkpoint", type=Path, help="saved after each epoch, and loaded if it exists")
args = parser.parse_args()

rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
torch.manual_seed(args.seed)

images, labels = load_digits(return_X_y=True)
splits = train_test_split(images.reshape(-1, 1, 8, 8).astype("float32") / 16, labels, stratify=labels, random_state=0)
x_train, x_val, y_train, y_val = (torch.tensor(split, device=device) for split in splits)

network = nn.Sequential(
    nn.Conv2d(1, args.channels, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(args.channels, args.channels, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Flatten(),
    nn.Dropout(args.dropout),
    nn.Linear(args.channels * 16, 10),
).to(device)
model = network
if world_size > 1:
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    model = nn.parallel.DistributedDataParallel(network)
if args.optimizer == "sgd":
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=args.momentum)
else:
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=args.epochs)

epochs_done = 0
if args.checkpoint and args.checkpoint.exists():
    state = torch.load(args.checkpoint, map_location=device)
    network.load_state_dict(state["network"])
    optimizer.load_state_dict(state["optimizer"])
    schedule.load_state_dict(state["schedule"])
    epochs_done = state["epoch"]

for epoch in range(epochs_done + 1, args.epochs + 1):
    # Seeding each epoch gives a resumed run the same batches and dropout masks, on every device.
    torch.manual_seed(args.seed * 1000 + epoch)
    model.train()
    for batch in torch.randperm(len(x_train)).split(args.batch_size):
        share = batch[rank::world_size]
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x_train[share]), y_train[share]).backward()
        optimizer.step()
    schedule.step()
    if rank == 0:
        with torch.no_grad():
            logits = network.eval()(x_val)
        accuracy = (logits.argmax(1) == y_val).float().mean()
        print(f"epoch={epoch} val_loss={nn.functional.cross_entropy(logits, y_val):.4f} val_accuracy={accuracy:.4f}")
        if args.checkpoint:
            state = {
                "network": network.state_dict(),
                "optimizer": optimizer.state_dict(),
                "schedule": schedule.state_dict(),
                "epoch": epoch,
            }
            torch.save(state, args.checkpoint)

if world_size > 1:
    distributed.destroy_process_group()
