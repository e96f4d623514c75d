"""The sweeps that record.py stored, and what must hold once they have run to their end."""

from pathlib import Path

STORED = Path(__file__).parent / "e10e49f"


def history_in(folder):
    return (folder / "history").read_text().splitlines()


def stored_history(checkpoints, trial):
    """What the trial's last run left in the stored folder `checkpoints`."""
    return history_in(max((checkpoints / trial.name).glob("attempt-*")))


def check_continued(before, after, *, stored_checkpoints, checkpoint_of):
    """Every stored trial that trained on did so from its stored checkpoint, and every fork from its parent's."""
    by_name = {trial.name: trial for trial in after}
    resumed = []
    for old in before:
        new = by_name[old.name]
        assert new.status.curve[: len(old.status.curve)] == old.status.curve
        if old.status.step and new.status.step > old.status.step:
            kept = stored_history(stored_checkpoints, old)
            assert kept
            assert history_in(checkpoint_of(new))[: len(kept)] == kept
            resumed.append(old)
    assert sum(trial.status.phase == "Paused" for trial in resumed) >= 2

    for trial in after:
        assert trial.status.phase in ("Succeeded", "Stopped"), trial.status.message
        assert not trial.status.warnings
        assert all(value == trial.spec.parameters["x"] * 1000 + 1000 - step for step, value in trial.status.curve)
        if parent := trial.spec.parent:
            inherited = history_in(checkpoint_of(by_name[parent.trial]))[: int(parent.step)]
            assert history_in(checkpoint_of(trial))[: int(parent.step)] == inherited
