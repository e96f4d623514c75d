"""The flags, data and network that the training scripts share."""

import argparse

import torch
from sklearn.datasets import load_diabetes
from torch import nn

EPOCHS = 40
BATCH_SIZE = 128


def parse_arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", required=True)
    parser.add_argument("--scratch", required=True)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--megabytes", type=int, default=0, help="frozen weights that are added to each checkpoint")
    parser.add_argument("--wait", type=float, default=0, help="seconds that each epoch waits, as if for a GPU")
    parser.add_argument("--save-first", action="store_true", help="save before the report, not after it")
    parser.add_argument("--resume")
    return parser.parse_args()


def load_data():
    features, targets = load_diabetes(return_X_y=True)
    return torch.tensor(features * 20).float(), torch.tensor(targets / 50).float().unsqueeze(1)


class Network(nn.Module):
    def __init__(self, megabytes, dropout):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(10, 16), nn.Tanh(), nn.Dropout(dropout), nn.Linear(16, 1))
        self.register_buffer("frozen", torch.zeros(megabytes * 250_000))

    def forward(self, features, labels):
        return {"loss": nn.functional.mse_loss(self.layers(features), labels)}
