import pytest
import scipy.linalg  # noqa: F401 (Its BLAS must be loaded before it can be limited.)
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    """As in the service. On matrices this small, more threads only wait for each other."""
    with threadpool_limits(1):
        yield
