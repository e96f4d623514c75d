"""What each refusal of a write means for the reconciler."""

import pytest

from kubesweep_operator.backends.kubernetes.store import KubernetesStore
from kubesweep_operator.interface import Blocked, Conflict, Unavailable
from tests.manifests import experiment
from tests.operator.builders import pending

REFUSALS = {
    "quota contention": (409, "Conflict", Unavailable),
    "too many requests": (429, "TooManyRequests", Unavailable),
    "a server error": (500, "InternalError", Unavailable),
    "a full quota": (403, "Forbidden", Blocked),
    "a namesake's trial": (409, "AlreadyExists", Blocked),
}


@pytest.mark.parametrize(("status", "reason", "error"), REFUSALS.values(), ids=REFUSALS)
async def test_a_refused_create(server, status, reason, error):
    server.answers |= {
        "POST": (status, {"reason": reason}),
        "GET": (200, {"metadata": {"name": "tune-1"}, "items": []}),
    }

    with pytest.raises(error):
        await KubernetesStore(server.api, experiment()).create_trial(pending())


async def test_a_webhook_that_is_down_is_named_as_what_the_sweep_waits_for(server):
    message = 'Internal error occurred: failed calling webhook "mpod.kb.io": connection refused'
    server.answers["POST"] = 500, {"reason": "InternalError", "message": message}

    with pytest.raises(Blocked, match=r"waiting for an admission webhook.*mpod"):
        await KubernetesStore(server.api, experiment()).create_trial(pending())


async def test_a_repeated_create_gives_what_the_first_one_stored(server):
    stored = pending(1, {"x": 7})
    server.answers |= {"POST": (409, {"reason": "AlreadyExists"}), "GET": (200, stored.to_json())}

    assert await KubernetesStore(server.api, experiment()).create_trial(pending()) == stored


async def test_a_stale_write_is_a_conflict(server):
    server.answers["PUT"] = 409, {"reason": "Conflict"}

    with pytest.raises(Conflict):
        await KubernetesStore(server.api, experiment()).save_trial(pending())


@pytest.mark.parametrize("status", [200, 304, 499, 520, 599])
@pytest.mark.parametrize("body", [b"<html>\xff", b"", b"[]", b"null"])
async def test_whatever_a_proxy_answers_is_tried_again(server, status, body):
    server.answers["GET"] = status, body

    with pytest.raises(Unavailable):
        await KubernetesStore(server.api, experiment()).fetch_trial("tune-1")
    with pytest.raises(Unavailable):
        await server.api.core("pods", "team").get("tune-1")
