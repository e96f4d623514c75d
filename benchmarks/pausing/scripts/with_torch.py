"""Plain PyTorch, with shuffling and dropout. torch.save overwrites its only checkpoint in place."""

import time
from pathlib import Path

import torch
from common import BATCH_SIZE, Network, load_data, parse_arguments

args = parse_arguments()
features, targets = load_data()
network = Network(args.megabytes, dropout=0.1)
optimizer = torch.optim.Adam(network.parameters(), lr=args.lr)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
parts, path = [network, optimizer, schedule], Path(args.folder, "state.pt")

epochs_done = 0
if path.exists():
    epochs_done, random_state, states = torch.load(path)
    torch.set_rng_state(random_state)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)


def save(epoch):
    torch.save((epoch, torch.get_rng_state(), [part.state_dict() for part in parts]), path)


def report(epoch):
    print(f"epoch={epoch} val_loss={loss}")


for epoch in range(epochs_done + 1, args.epochs + 1):
    time.sleep(args.wait)
    for batch in torch.randperm(len(features)).split(BATCH_SIZE):
        optimizer.zero_grad()
        network.train()(features[batch], targets[batch])["loss"].backward()
        optimizer.step()
    schedule.step()
    loss = network.eval()(features, targets)["loss"].item()
    for action in (save, report) if args.save_first else (report, save):
        action(epoch)
