"""Algorithms pick configurations. To add one, write a file like `random.py` and list it here."""

from typing import Any

from kubesweep_suggestion.algorithms import bayesian, cmaes, grid, random, sobol, tpe
from kubesweep_suggestion.algorithms.base import Algorithm

ALGORITHMS: dict[str, type[Algorithm[Any]]] = {
    "bayesian": bayesian.Bayesian,
    "cmaes": cmaes.Evolution,
    "grid": grid.Grid,
    "random": random.Random,
    "sobol": sobol.Sobol,
    "tpe": tpe.TreeParzen,
}
