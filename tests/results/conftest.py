import pytest
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from kubesweep.cli.app import app


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def kubesweep():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))
