"""Leader election."""

from types import SimpleNamespace

import pytest

from kubesweep_operator.backends.kubernetes import lease as leases


@pytest.mark.parametrize("fault", [(500, {}), (520, b"origin error"), (200, {"not": "a lease"})])
async def test_a_lease_is_taken_only_once_it_has_expired_and_given_up_before_then(server, monkeypatch, fault):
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

    server.answers["GET"] = ticking(*fault)
    with pytest.raises(leases.LeaseLost):
        await lease.keep()
    assert clock.now - acquired_at < leases.LEASE_SECONDS
