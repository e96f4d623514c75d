"""Prepares a trial's folders on this machine.

In a pod, launcher/checkpoint.c does this, because an image may have no Python and a wheel carries no compiled code.
One table of cases tests both.
"""

import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from kubesweep_sidecar.protocol import LAST_CHECKPOINT, NOT_RESUMABLE_FILES, Assignment, Folders


def prepare_folders(assignment: Assignment) -> None:
    """Raises OSError."""
    folders = assignment.folders
    Path(folders.trial).mkdir(parents=True, exist_ok=True)
    if folders.checkpoint is None:
        return
    checkpoint = Path(folders.checkpoint)
    if folders.fresh:
        if holds_anything(folders.checkpoint):
            try:
                checkpoint.rename(f"{checkpoint}.before-{assignment.attempt}")
            except OSError:  # Bucket mounts cannot rename a folder.
                shutil.rmtree(checkpoint)
        if source := next((path for path in folders.copy_from if Path(path).exists()), None):
            _copy(source, folders.checkpoint)
    (checkpoint / ".kubesweep-probe").mkdir(parents=True, exist_ok=True)
    (checkpoint / ".kubesweep-probe").rmdir()


def take_snapshot(folders: Folders) -> None:
    if folders.snapshot and folders.checkpoint and holds_anything(folders.checkpoint):
        _copy(folders.checkpoint, folders.snapshot)


def holds_anything(folder: str | None) -> bool:
    return folder is not None and any(Path(folder).glob("*"))


def resume_arguments(assignment: Assignment) -> list[str]:
    folder = assignment.folders.checkpoint
    last = _last_checkpoint(Path(folder)) if folder and assignment.resume_arguments else None
    return [argument.replace(LAST_CHECKPOINT, last) for argument in assignment.resume_arguments] if last else []


def _last_checkpoint(folder: Path) -> str | None:
    """Candidates compare by kind (other file, *.ckpt, checkpoint-N), then by N, time of the last write and path."""
    candidates = []
    for path in folder.rglob("*"):
        if any(fnmatchcase(str(path.relative_to(folder)), pattern) for pattern in NOT_RESUMABLE_FILES):
            continue
        numbered = re.fullmatch("checkpoint-([0-9]+)", path.name)
        kind = 2 if numbered else int(path.name.endswith(".ckpt"))
        if kind or path.is_symlink() or not path.is_dir():
            candidates.append((kind, int(numbered[1]) if numbered else 0, path.lstat().st_mtime_ns, str(path)))
    return max(candidates)[-1] if candidates else None


def _copy(source: str, target: str) -> None:
    """Leaves no part of a copy behind."""
    shutil.rmtree(target, ignore_errors=True)
    try:
        shutil.copytree(source, target, symlinks=True)
    except OSError:
        shutil.rmtree(target, ignore_errors=True)
        raise
