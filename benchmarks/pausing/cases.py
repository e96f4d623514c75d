"""The scripts that are paused, and how a manifest would run each."""

from dataclasses import dataclass, replace
from pathlib import Path

from kubesweep_sidecar.protocol import LAST_CHECKPOINT
from tests.frameworks.environment import PYTHON

SCRIPTS = Path(__file__).parent / "scripts"
RESUME = ("--resume", LAST_CHECKPOINT)


@dataclass(frozen=True)
class Case:
    script: str
    flags: tuple[str, ...] = ()
    objective: str = "val_loss"
    step: str = "epoch"
    # Lightning counts from 0, and reports to this file in the trial's scratch folder.
    first_step: int = 1
    file: str | None = None
    resume_arguments: tuple[str, ...] = ()
    megabytes: int = 20
    wait_seconds: float = 1
    # Each sweep learns anew what a save looks like.
    sweeps: int = 3
    trials_per_sweep: int = 6

    def argv(self, folder, scratch):
        sizes = f"--megabytes={self.megabytes}", f"--wait={self.wait_seconds}"
        return [
            str(PYTHON),
            str(SCRIPTS / self.script),
            f"--folder={folder}",
            f"--scratch={scratch}",
            *sizes,
            *self.flags,
        ]


CASES = {
    "Trainer": Case("with_trainer.py", objective="eval_loss", resume_arguments=RESUME),
    "Lightning": Case("with_lightning.py", first_step=0, file="metrics.csv", resume_arguments=RESUME),
    "Keras": Case("with_keras.py", step="Epoch"),
    "torch.save after": Case("with_torch.py"),
    "torch.save before": Case("with_torch.py", ("--save-first",)),
    "two files after": Case("with_two_files.py"),
    "two files before": Case("with_two_files.py", ("--save-first",)),
}
CASES |= {
    f"{name}, 1 GB": replace(CASES[name], megabytes=1000, wait_seconds=10, sweeps=1, trials_per_sweep=1)
    for name in ("Trainer", "Lightning", "Keras", "torch.save after")
}
