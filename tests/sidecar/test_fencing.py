"""A force-deleted pod may still be running when the next attempt of its trial starts."""

import os
import signal
from contextlib import closing
from dataclasses import replace

import pytest

from tests.sidecar.harness import PATIENCE_SECONDS, Pod, until

STUBBORN = "trap '' TERM; while :; do echo old > $0/model; sleep 0.01; done"


@pytest.fixture
def successor(pod, launcher):
    (pod.folder / "successor").mkdir()
    with closing(Pod(pod.folder / "successor", launcher)) as second:
        yield second


def start(pod, attempt, script, folder):
    assignment = replace(pod.assignment(folders={"checkpoint": str(folder)}), attempt=attempt)
    pod.start_launcher(assignment, ["sh", "-c", script, str(folder)])


def test_an_earlier_attempt_is_dead_before_the_next_one_starts(pod, successor):
    folder = pod.folder / "own"
    start(pod, 1, STUBBORN, folder)
    until((folder / "model").exists)
    inode = folder.stat().st_ino
    start(successor, 2, "test -e $0.attempts/1.ended && echo new > $0/model", folder)

    assert (successor.launcher.wait(PATIENCE_SECONDS), pod.launcher.wait(PATIENCE_SECONDS)) == (0, 137)
    assert ((folder / "model").read_text(), folder.stat().st_ino) == ("new\n", inode)


def test_an_attempt_that_does_not_answer_loses_the_files_that_it_has_open(pod, successor):
    folder = pod.folder / "own"
    script = f"exec 3> $0/model; echo old >&3; until [ -e {pod.folder}/go ]; do sleep 0.01; done; echo late >&3"
    start(pod, 1, f"{script}; touch {pod.folder}/done", folder)
    until(lambda: (folder / "model").exists() and (folder / "model").read_text())
    os.kill(pod.launcher.pid, signal.SIGSTOP)
    start(successor, 2, f"touch {pod.folder}/go; until [ -e {pod.folder}/done ]; do sleep 0.01; done", folder)

    assert (successor.launcher.wait(PATIENCE_SECONDS), (folder / "model").read_text()) == (0, "old\n")
    os.kill(pod.launcher.pid, signal.SIGCONT)


def test_an_earlier_attempt_that_starts_late_runs_nothing(pod, successor):
    folder = pod.folder / "own"
    start(successor, 2, "echo new > $0/model", folder)
    successor.launcher.wait(PATIENCE_SECONDS)
    start(pod, 1, STUBBORN, folder)

    assert (pod.launcher.wait(PATIENCE_SECONDS), (folder / "model").read_text()) == (125, "new\n")
