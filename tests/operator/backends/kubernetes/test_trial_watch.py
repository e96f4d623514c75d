"""The watch of an experiment's Trials outlasts any answer."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from kubesweep_operator.backends.kubernetes import background
from kubesweep_operator.backends.kubernetes.backend import KubernetesBackend
from kubesweep_operator.backends.kubernetes.settings import SidecarSettings
from kubesweep_operator.backends.kubernetes.trial_watch import TrialWatch
from tests.manifests import experiment
from tests.operator.backends.kubernetes.support import VERSION, until


async def test_an_expired_trial_watch_lists_again_and_tells_what_it_missed(server):
    def listing(*specs):
        return 200, {"items": [{"spec": spec} for spec in specs], "metadata": VERSION}

    expired = 410, {"reason": "Expired"}
    replies = iter([listing({"number": 1}, {"number": 2}), expired, listing({"number": 1, "stop": True})])
    server.answers["GET"] = lambda _: next(replies, (500, {}))
    watch, seen = TrialWatch(server.api.trials("team"), ""), {}
    assert len([item async for item in watch.items()]) == 2

    listener = SimpleNamespace(observe_trial=lambda number, stop: seen.update({number: stop}))
    following = asyncio.create_task(watch.follow(listener))
    await until(lambda: seen == {1: True, 2: None})
    following.cancel()


@pytest.mark.parametrize("fault", [(520, b"origin error"), (200, b"<html>\n"), (200, b'{"type": "ADDED"}\n')])
async def test_a_stop_is_seen_after_a_fault_in_the_watch(server, monkeypatch, caplog, fault):
    monkeypatch.setattr(background, "RESTART_SECONDS", 0)
    stop = {"type": "MODIFIED", "object": {"metadata": VERSION, "spec": {"number": 1, "stop": True}}}
    replies = iter([(200, {"items": [], "metadata": VERSION}), fault, (200, json.dumps(stop).encode() + b"\n")])
    server.answers["GET"] = lambda _: next(replies, (500, {}))
    backend, seen = KubernetesBackend(server.api, experiment(), SidecarSettings()), {}
    backend.listener = SimpleNamespace(observe_trial=lambda number, stop: seen.update({number: stop}))
    await backend.load_trials()

    await until(lambda: seen == {1: True})
    backend.close()
    assert ("the watch of Trials failed and will start again" in caplog.text) is (b"ADDED" in fault[1])
