"""Times Orion's partial dependence on the trials given as JSON on standard input. Runs in Orion's own environment."""

import json
import sys
import time

import pandas as pd
from orion.analysis.partial_dependency_utils import partial_dependency
from orion.core.io.space_builder import SpaceBuilder

case = json.load(sys.stdin)
space = SpaceBuilder().build(dict.fromkeys(case["names"], "uniform(0, 1)"))
trials = pd.DataFrame(case["trials"])
began = time.process_time()
partial_dependency(trials, space, n_grid_points=case["gridPoints"], n_samples=case["samples"])
print(time.process_time() - began)
