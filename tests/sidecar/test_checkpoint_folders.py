"""Folders are prepared in C in a pod and in Python on this machine. These tables hold the two together."""

import os
from pathlib import Path

import pytest

from tests.sidecar.runners import last_report


def make(root, paths):
    """Each path is newer than the one before. A file holds its own path."""
    for age, path in enumerate(paths):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path)
        os.utime(root / path, (1000 + age, 1000 + age))


def content(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".attempts" not in str(path))
    return {str(path.relative_to(root)): path.read_text() for path in files}


def run(runner, pod, script, *, resume=(), copy_from=(), snapshot=None, **folders):
    claim = pod.folder / "claim"
    folders |= {
        "checkpoint": str(claim / "own"),
        "copy_from": tuple(str(claim / name) for name in copy_from),
        "snapshot": snapshot and str(claim / snapshot),
    }
    runner.start(pod.assignment(folders=folders, resume_arguments=resume), ["sh", "-c", script, str(claim / "own")])
    return last_report(runner)


# What the claim holds, the folders' settings, and then what is new or gone (None) after the run.
FOLDERS = {
    "a first run starts empty": ([], {"fresh": True}, {}),
    "a resumed run finds its folder as it was": (["own/model"], {}, {}),
    "a restart moves the folder aside": (
        ["own/model"],
        {"fresh": True},
        {"own/model": None, "own.before-1/model": "own/model"},
    ),
    "a fork copies the first source that exists": (
        ["older/model", "newer/deep/model"],
        {"fresh": True, "copy_from": ["gone", "newer", "older"]},
        {"own/deep/model": "newer/deep/model"},
    ),
    "a snapshot replaces a partial one": (
        ["own/model", "kept/half"],
        {"snapshot": "kept"},
        {"kept/half": None, "kept/model": "own/model"},
    ),
}


@pytest.mark.parametrize(("before", "folders", "changes"), FOLDERS.values(), ids=FOLDERS)
def test_preparing(runner, pod, before, folders, changes):
    make(pod.folder / "claim", before)
    report = run(runner, pod, "test -d $0", **folders)

    expected = {path: text for path, text in ({path: path for path in before} | changes).items() if text}
    assert (report.exit.code, content(pod.folder / "claim")) == (0, expected)
    assert report.restored == report.exit.checkpoint_saved == any(path.startswith("own/") for path in expected)


def test_a_copy_keeps_links_and_times(runner, pod):
    claim = pod.folder / "claim"
    make(claim, ["parent/epoch-3/model"])
    (claim / "parent/last").symlink_to("epoch-3")
    run(runner, pod, "true", fresh=True, copy_from=["parent"])

    assert ((claim / "own/last").readlink(), (claim / "own/last/model").stat().st_mtime) == (Path("epoch-3"), 1000)


def test_a_crash_leaves_no_snapshot(runner, pod):
    run(runner, pod, "touch $0/model; exit 1", snapshot="kept")

    assert not (pod.folder / "claim/kept").exists()


# The folder's files, oldest first, and the value of ${trial.lastCheckpoint}.
LAST_CHECKPOINTS = {
    "empty": ([], None),
    "only logs and settings": (["train.log", "runs/events.out.tfevents.1", "version_0/hparams.yaml"], None),
    "Trainer, by number": (["checkpoint-100/a.bin", "checkpoint-99/a.bin", "README.md"], "checkpoint-100"),
    "Lightning, by time": (["v0/last.ckpt", "v1/checkpoints/epoch=2.ckpt", "best.pt"], "v1/checkpoints/epoch=2.ckpt"),
    "otherwise the newest file": (["b.pt", "deep/a.pt", "metrics.csv", "wandb/run.wandb"], "deep/a.pt"),
    "a name that only starts like Trainer's": (["checkpoint-best/a", "a b$.pt"], "a b$.pt"),
}


@pytest.mark.parametrize(("files", "expected"), LAST_CHECKPOINTS.values(), ids=LAST_CHECKPOINTS)
def test_resume_arguments(runner, pod, files, expected):
    own = pod.folder / "claim/own"
    make(own, files)
    script = f'for word; do echo "$word"; done > {pod.folder}/argv'
    run(runner, pod, script, resume=("--resume", "--from=${trial.lastCheckpoint}"))

    assert (pod.folder / "argv").read_text().splitlines() == (
        ["--resume", f"--from={own / expected}"] if expected else []
    )
