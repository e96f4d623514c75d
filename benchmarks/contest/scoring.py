"""Scores a run from the job's own log of epochs. Nothing here comes from a tuner."""

import json
import math
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Epoch:
    config: str
    number: int
    error: float
    began: float
    ended: float


def read_epochs(log, *, began, seconds):
    """Those that ended in time, in order, with times counted from the tuner's start."""
    lines = log.read_text().splitlines() if log.exists() else []
    epochs = [
        Epoch(str(row["config"]), row["epoch"], row["error"], row["began"] - began, row["ended"] - began)
        for row in map(json.loads, lines)
    ]
    return sorted((epoch for epoch in epochs if epoch.ended <= seconds), key=lambda epoch: epoch.ended)


@dataclass(frozen=True)
class Score:
    epochs: list[Epoch]
    full_training: int

    @property
    def fully_trained(self):
        return [epoch for epoch in self.epochs if epoch.number == self.full_training]

    @property
    def configurations(self):
        return len({epoch.config for epoch in self.epochs})

    @property
    def repeated_epochs(self):
        return len(self.epochs) - len({(epoch.config, epoch.number) for epoch in self.epochs})

    def error_at(self, seconds=math.inf):
        """The best fully trained error by then, or infinity."""
        return min((epoch.error for epoch in self.fully_trained if epoch.ended <= seconds), default=math.inf)

    @property
    def held_seconds(self):
        """From the start of the first epoch to the end of the last."""
        return self.epochs[-1].ended - min(epoch.began for epoch in self.epochs)

    @property
    def training_seconds(self):
        """In which at least one epoch ran. An epoch that was cut short is not logged, so it does not count."""
        total, covered = 0.0, -math.inf
        for epoch in sorted(self.epochs, key=lambda epoch: epoch.began):
            total += max(0, epoch.ended - max(epoch.began, covered))
            covered = max(covered, epoch.ended)
        return total


def median_error_at(scores, seconds=math.inf):
    return median(score.error_at(seconds) for score in scores)


def seconds_to_reach(scores, error):
    """When the median over these runs of the best fully trained error is first at most `error`, or infinity."""
    moments = sorted(epoch.ended for score in scores for epoch in score.fully_trained)
    return next((moment for moment in moments if median_error_at(scores, moment) <= error < math.inf), math.inf)
