"""The operator's two ports: one for sidecars, one for Prometheus and the kubelet's probes."""

from collections.abc import Callable

import aiohttp
import orjson
from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from kubesweep_api.names import trial_number
from kubesweep_operator.backends.kubernetes.callers import Callers
from kubesweep_operator.backends.kubernetes.controller import Controller
from kubesweep_operator.backends.kubernetes.reports import is_valid
from kubesweep_operator.backends.kubernetes.telemetry import REPORTS_REFUSED
from kubesweep_operator.interface import Unavailable
from kubesweep_sidecar.protocol import LONGEST_WAIT_SECONDS, MAX_SYNC_BYTES, SYNC_PATH, Sync
from kubesweep_sidecar.wire import decode

_FORWARDED = "Kubesweep-Forwarded"
_FORWARDING_TIMEOUT = aiohttp.ClientTimeout(total=LONGEST_WAIT_SECONDS + 5, sock_connect=1)


def monitoring_app() -> web.Application:
    async def healthy(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = web.Application()
    app.add_routes([web.get("/healthz", healthy), web.get("/metrics", make_aiohttp_handler())])
    return app


class SyncEndpoint:
    def __init__(
        self,
        controller: Controller,
        callers: Callers,
        session: aiohttp.ClientSession,
        leader_url: Callable[[], str | None],
    ) -> None:
        self._controller = controller
        self._callers = callers
        self._session = session
        self._leader_url = leader_url

    def app(self) -> web.Application:
        app = web.Application(client_max_size=MAX_SYNC_BYTES)
        app.add_routes([web.post(SYNC_PATH, self._handle)])
        return app

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            return await (self._sync(request) if self._controller.leading else self._forward(request))
        except (Unavailable, aiohttp.ClientError, TimeoutError) as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        except web.HTTPClientError as refusal:
            REPORTS_REFUSED.labels(refusal.status).inc()
            raise

    async def _sync(self, request: web.Request) -> web.Response:
        caller = await self._callers.identify(request)
        backend = self._controller.backend_of(caller)
        if backend is None:
            raise web.HTTPForbidden(text=f"{caller.pod} is not a worker of any running experiment")
        try:
            sync = decode(Sync, await request.text())
            trial = trial_number(sync.report.trial) if sync.report else 0
        except (ValueError, LookupError) as error:
            raise web.HTTPBadRequest(text=str(error)[:500]) from None
        if sync.report:
            if not is_valid(sync.report):
                raise web.HTTPBadRequest(
                    text="numbers must be finite, steps must rise, and times must be epoch seconds"
                )
            if not backend.may_report_on(caller.pod, trial):
                raise web.HTTPForbidden(text=f"{caller.pod} does not run {sync.report.trial:.80}")
        order = await backend.sync(caller.pod, sync.report, sync.known_order, sync.lane)
        if order is None:
            raise web.HTTPServiceUnavailable(text="there is no order for this worker yet")
        return web.Response(body=orjson.dumps(order), content_type="application/json")

    async def _forward(self, request: web.Request) -> web.Response:
        """A standby must be Ready, so the Service sends it reports too."""
        leader = self._leader_url()
        if leader is None or _FORWARDED in request.headers:
            raise web.HTTPServiceUnavailable(text="no replica is the leader at the moment")
        headers = {"Authorization": request.headers.get("Authorization", ""), _FORWARDED: "true"}
        body = await request.read()
        async with self._session.post(
            leader + SYNC_PATH, data=body, headers=headers, timeout=_FORWARDING_TIMEOUT
        ) as reply:
            return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)
