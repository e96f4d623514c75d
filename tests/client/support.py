"""Runs the command, and writes the manifests and scripts that it is tried on."""

import csv
import io
import re
import subprocess
import sys
import time
from pathlib import Path

from typer.testing import CliRunner

from kubesweep.cli.app import app
from kubesweep.manifest import to_yaml

DOCS = Path(__file__).parents[2] / "docs"
FIXTURES = Path(__file__).parent / "fixtures"
EXPORT = FIXTURES / "export-1.json"

MANIFEST = """\
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: toy
spec:
  objective: {metric: loss, direction: minimize}
  parameters:
    - name: lr
      type: float
      min: 1e-4
      max: 0.1
      scale: log
    - {name: layers, type: int, min: 1, max: 4}
  algorithm: {name: random}
  budget: {trials: 4}
  template:
    spec:
      containers:
        - name: train
          image: example/train:1
          command: [echo, "loss=${params.lr}"]
"""


def kubesweep(*arguments, stdin=None):
    """In this process. An exception, which a user would see as a traceback, fails the test."""
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def start(*arguments, **options):
    """As a process of its own."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-m", "kubesweep", *map(str, arguments)], **streams | options)


def sweep_over(values, script, *, name="toy", **spec):
    """A grid over `x`, which the shell script gets as $1."""
    container = {"name": "train", "image": "example/train:1", "command": ["sh", "-c", script, "sh", "${params.x}"]}
    spec = {
        "objective": {"metric": "loss", "direction": "minimize"},
        "parameters": [{"name": "x", "type": "categorical", "values": list(values)}],
        "algorithm": {"name": "grid"},
        "template": {"spec": {"containers": [container]}},
    } | spec
    return {"apiVersion": "kubesweep.dev/v1alpha1", "kind": "Experiment", "metadata": {"name": name}, "spec": spec}


def write(content, name="sweep.yaml"):
    path = Path(name)
    text = content if isinstance(content, str | bytes) else to_yaml(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
