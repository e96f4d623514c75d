from contextlib import closing

import pytest

from tests.sidecar.harness import Pod, build_launcher
from tests.sidecar.runners import InPod, OnThisMachine


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    return build_launcher(tmp_path_factory.mktemp("launcher"))


@pytest.fixture
def pod(tmp_path, launcher):
    with closing(Pod(tmp_path, launcher)) as pod:
        yield pod


@pytest.fixture(params=["pod", "reused pod", "local"])
def runner(request, pod):
    """Each place where an attempt can run. All use the pod's folder."""
    local = request.param == "local"
    with closing(OnThisMachine(pod.folder) if local else InPod(pod, reused=request.param != "pod")) as runner:
        yield runner
