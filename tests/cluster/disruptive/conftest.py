"""These tests disturb the installation itself, so they run one at a time, after the others."""

import pytest

from tests.cluster.disruptive.installation import helm_upgrade, is_whole, scale
from tests.cluster.namespace import SYSTEM


@pytest.fixture(autouse=True)
def whole_installation():
    SYSTEM.until(is_whole)
    yield
    scale("operator", 2)
    scale("suggestion", 1)


@pytest.fixture
def upgrade():
    """Changes the release's values for one test."""
    yield helm_upgrade
    helm_upgrade()
