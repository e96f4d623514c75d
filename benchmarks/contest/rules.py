"""What every tuner is given: the space, the job's size and the time."""

from dataclasses import dataclass
from pathlib import Path

# Each is (lowest, highest, on a log scale).
RANGES = {
    "lr": (1e-4, 1.0, True),
    "momentum": (0.0, 0.99, False),
    "weight_decay": (1e-6, 1e-1, True),
    "dropout": (0.0, 0.7, False),
    "label_smoothing": (0.0, 0.3, False),
}
BATCH_SIZES = [32, 64, 128, 256]
REDUCTION_FACTOR = 3
TRIALS_ON_A_GPU = 3


@dataclass(frozen=True)
class Contest:
    train_images: int
    validation_images: int
    epochs: int
    seconds: int

    def seconds_for(self, tuner):
        return self.seconds // 2 if tuner.endswith("-half") else self.seconds


# Named after an epoch's length on one processor core.
CONTESTS = {"1s": Contest(6_000, 4_000, epochs=9, seconds=60), "10s": Contest(60_000, 10_000, epochs=6, seconds=240)}


@dataclass(frozen=True)
class Run:
    """One tuner's turn."""

    contest: Contest
    seed: int
    gpu: bool
    data: Path
    folder: Path

    @property
    def log(self):
        return self.folder / "epochs.jsonl"

    @property
    def trials_at_once(self):
        return TRIALS_ON_A_GPU if self.gpu else 1

    @property
    def variables(self):
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        return threads | {"CONTEST_LOG": str(self.log)}
