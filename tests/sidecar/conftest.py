from contextlib import closing

import pytest

from tests.sidecar.harness import Pod, build_launcher


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    return build_launcher(tmp_path_factory.mktemp("launcher"))


@pytest.fixture
def pod(tmp_path, launcher):
    with closing(Pod(tmp_path, launcher)) as pod:
        yield pod
