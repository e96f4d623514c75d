import math

import pytest

from kubesweep_operator.steps import request_suggestions

pytest.register_assert_rewrite("tests.simulation.oracle")


@pytest.fixture(autouse=True)
def whatever_this_machines_speed(monkeypatch):
    monkeypatch.setattr(request_suggestions, "SLOW_SECONDS", math.inf)
