"""Chooses how a worker runs the program that starts its trials by fork."""

import re
from collections.abc import Sequence

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.preload import Preload, python_of
from kubesweep_api.template import argv_of
from kubesweep_sidecar.pod import Preloader

_STARTS_PYTHON = re.compile(r"\b(?:python[\d.]*|torchrun|accelerate|deepspeed)\b|\.py\b")


def preloader_for(argv: Sequence[str], preload: Preload) -> Preloader | None:
    """Python trials without preloading get one too: it gives them a writable bytecode cache if they need it."""
    if python := python_of(argv):
        return Preloader(python, preload if isinstance(preload, str) else ",".join(preload))
    return Preloader(("python3",), "none") if any(map(_STARTS_PYTHON.search, argv)) else None


def preloader_of(spec: ExperimentSpec) -> Preloader | None:
    return preloader_for(argv_of(spec.trainer), spec.trial.preload if spec.trial.nodes == 1 else "none")
