"""The Kubernetes back end against an API server on loopback that gives the answers a real one rarely does."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from kubernetes.aio import client

from kubesweep_operator.backends.kubernetes import controller as controllers
from kubesweep_operator.backends.kubernetes import lease as leases
from kubesweep_operator.backends.kubernetes.api import Api
from kubesweep_operator.backends.kubernetes.callers import RateLimit
from kubesweep_operator.backends.kubernetes.nesting import MAX_LEVELS, cut_what_is_too_deep
from kubesweep_operator.backends.kubernetes.pods import preview_pod
from kubesweep_operator.backends.kubernetes.settings import Settings
from kubesweep_operator.backends.kubernetes.store import KubernetesStore
from kubesweep_operator.backends.kubernetes.trial_watch import TrialWatch
from kubesweep_operator.interface import Blocked, Conflict, Unavailable
from tests.manifests import experiment
from tests.operator.builders import NOW, pending

VERSION = {"resourceVersion": "1"}


@pytest.fixture
async def server():
    """`answers` maps a method to a status and a body, or to a function of the path that gives them."""
    answers = {}

    async def handle(request):
        answer = answers[request.method]
        status, body = answer(request.path) if callable(answer) else answer
        return web.json_response(body, status=status)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    async with (
        TestServer(app) as http,
        client.ApiClient(client.Configuration(host=str(http.make_url("")))) as api_client,
    ):
        yield SimpleNamespace(api=Api(api_client), answers=answers)


REFUSALS = {
    "quota contention": (409, "Conflict", Unavailable),
    "too many requests": (429, "TooManyRequests", Unavailable),
    "a server error": (500, "InternalError", Unavailable),
    "a full quota": (403, "Forbidden", Blocked),
    "a namesake's trial": (409, "AlreadyExists", Blocked),
}


@pytest.mark.parametrize(("status", "reason", "error"), REFUSALS.values(), ids=REFUSALS)
async def test_a_refused_create(server, status, reason, error):
    server.answers |= {"POST": (status, {"reason": reason}), "GET": (200, {"metadata": {"name": "tune-1"}})}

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


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def test_deletions_that_the_watch_missed_are_found(server, monkeypatch):
    monkeypatch.setattr(controllers, "AUDIT_SECONDS", 0.01)
    present = {"experiments": [{"metadata": {"uid": "1234"}}]}
    server.answers["GET"] = lambda path: (200, {"items": present.get(path.rpartition("/")[2], []), "metadata": VERSION})
    server.answers |= dict.fromkeys(("POST", "PATCH", "DELETE"), (200, {}))
    controller = controllers.Controller(
        server.api, None, Settings(suggestion_url="", lease_name="", lease_namespace="")
    )
    controller.on_experiment(experiment(suspend=True).to_json(), deleted=False)
    pod = preview_pod(experiment(), pending())
    pod["metadata"] |= {"namespace": "team", "uid": "p", "resourceVersion": "1", "creationTimestamp": NOW.isoformat()}
    controller.on_pod(pod, deleted=False)
    caller = SimpleNamespace(namespace="team", pod=pod["metadata"]["name"], uid="p")
    assert controller.backend_of(caller)

    audit = asyncio.create_task(controller.audit())
    await until(lambda: controller.backend_of(caller) is None)
    assert len(list(controller.experiments())) == 1
    present.clear()
    await until(lambda: not list(controller.experiments()))
    audit.cancel()


async def test_an_expired_trial_watch_lists_again_and_tells_what_it_missed(server):
    def listing(*specs):
        return 200, {"items": [{"spec": spec} for spec in specs], "metadata": VERSION}

    expired = 410, {"reason": "Expired"}
    replies = iter([listing({"number": 1}, {"number": 2}), expired, listing({"number": 1, "stop": True})])
    server.answers["GET"] = lambda _: next(replies, (500, {}))
    watch, seen = TrialWatch(server.api, "/trials", ""), {}
    assert len([item async for item in watch.items()]) == 2

    following = asyncio.create_task(watch.follow(lambda number, stop: seen.update({number: stop})))
    await until(lambda: seen == {1: True, 2: None})
    following.cancel()


async def test_a_lease_is_taken_only_after_standing_still_and_given_up_before_then(server, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(leases, "monotonic", lambda: clock.now)
    monkeypatch.setattr(leases, "RETRY_SECONDS", 0)

    def ticking(status, body):
        def answer(_):
            clock.now += 1
            return status, body

        return answer

    held = {"metadata": {"resourceVersion": "1"}, "spec": {"holderIdentity": "other"}}
    server.answers |= {"GET": ticking(200, held), "PUT": (200, {})}
    lease = leases.Lease(server.api, namespace="n", name="n", identity="us")
    await lease.acquire()
    acquired_at = clock.now
    assert acquired_at > leases.LEASE_SECONDS

    server.answers["GET"] = ticking(500, {})
    with pytest.raises(leases.LeaseLost):
        await lease.keep()
    assert clock.now - acquired_at < leases.LEASE_SECONDS


def test_an_object_too_deep_for_the_parser_is_cut_and_its_neighbours_are_kept(monkeypatch):
    monkeypatch.setattr(json, "_default_decoder", json.JSONDecoder())
    cut_what_is_too_deep()
    before, deep, after = json.loads('["[\\"{", ' + '[{"]":' * 100_000 + "1" + "}]" * 100_000 + ', {"a": [2]}]')

    assert (before, after) == ('["{', {"a": [2]})
    assert str(deep).count("[") == MAX_LEVELS // 2


def test_one_caller_cannot_use_up_anothers_rate():
    limit = RateLimit(per_second=1e-6, burst=1)
    limit.charge("noisy")

    with pytest.raises(web.HTTPTooManyRequests):
        limit.charge("noisy")
    limit.charge("quiet")
