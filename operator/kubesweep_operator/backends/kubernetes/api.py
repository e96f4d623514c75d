"""Requests to the API server as plain JSON. The client's typed calls refuse valid pods and any field newer than it."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import aiohttp
from kubernetes.aio.client import ApiClient

from kubesweep_api.base import Json
from kubesweep_api.names import API_VERSION
from kubesweep_operator.backends.kubernetes.telemetry import API_ERRORS
from kubesweep_operator.interface import Unavailable

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_PAGE_SIZE = 500
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=3)
_STREAM_TIMEOUT = aiohttp.ClientTimeout(sock_connect=3)


@dataclass
class Refused(Unavailable):
    """The API server answered with an error. Unless the caller knows better, that too is worth another try."""

    status: int
    reason: str
    message: str

    def __str__(self) -> str:
        return self.message


def path_of(plural: str, namespace: str | None, name: str | None = None) -> str:
    roots = {
        "experiments": f"/apis/{API_VERSION}",
        "trials": f"/apis/{API_VERSION}",
        "leases": "/apis/coordination.k8s.io/v1",
    }
    parts = roots.get(plural, "/api/v1"), namespace and f"namespaces/{namespace}", plural, name
    return "/".join(filter(None, parts))


@contextmanager
def ignoring(*reasons: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.reason not in reasons:
            raise


class Api:
    def __init__(self, client: ApiClient) -> None:
        self._client = client

    async def request(
        self, method: str, path: str, body: Any = None, *, headers: dict[str, str] | None = None, **query: object
    ) -> Json:
        with _network_errors():
            response = await self._open(method, path, body, headers or {}, query, _TIMEOUT)
            # No faster parser, since only this one gets past an object that is nested too deep (see nesting.py).
            result: Json = json.loads(await response.read())
            return result

    async def get(self, path: str) -> Json | None:
        with ignoring("NotFound"):
            return await self.request("GET", path)
        return None

    async def patch(self, path: str, patch: Json | list[Json]) -> Json:
        kind = JSON_PATCH if isinstance(patch, list) else MERGE_PATCH
        return await self.request("PATCH", path, patch, headers={"Content-Type": kind})

    async def pages(self, path: str, selector: str = "", *, only_metadata: bool = False) -> AsyncIterator[Json]:
        """A consistent list, a page in memory at a time."""
        query: Json = {"labelSelector": selector, "limit": _PAGE_SIZE}
        while True:
            page = await self.request("GET", path, headers={"Accept": _ONLY_METADATA} if only_metadata else {}, **query)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def items(self, path: str, selector: str = "", *, only_metadata: bool = False) -> AsyncIterator[Json]:
        async for page in self.pages(path, selector, only_metadata=only_metadata):
            for item in page["items"] or ():
                yield item

    async def events(self, path: str, **query: object) -> AsyncIterator[Json]:
        """One watch, until the server ends it. An error in the stream is raised like any other."""
        unfinished = b""
        async for chunk in self.stream(path, watch=True, **query):
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for event in map(json.loads, lines):
                if event["type"] == "ERROR":
                    status = event["object"]
                    raise Refused(status["code"], status.get("reason", ""), status.get("message", ""))
                yield event

    async def stream(self, path: str, **query: object) -> AsyncIterator[bytes]:
        with _network_errors():
            async with await self._open("GET", path, None, {}, query, _STREAM_TIMEOUT) as response:
                async for chunk in response.content.iter_chunked(64 * 1024):
                    yield chunk

    async def _open(
        self, method: str, path: str, body: Any, headers: Json, query: Json, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        _, url, headers, _, _ = await self._client.param_serialize(
            method, path, query_params=list(query.items()), header_params=headers, auth_settings=["BearerToken"]
        )
        answer = await self._client.call_api(method, url, headers, body, _request_timeout=timeout)
        response: aiohttp.ClientResponse = answer.response
        if response.ok:
            return response
        API_ERRORS.labels(response.status).inc()
        is_status = response.content_type == "application/json"
        details = await response.json() if is_status else {"message": await response.text()}
        fallback = HTTPStatus(response.status).phrase.replace(" ", "")
        raise Refused(response.status, details.get("reason") or fallback, details.get("message") or fallback)


@contextmanager
def _network_errors() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        API_ERRORS.labels("network").inc()
        raise Unavailable(f"the API server did not answer: {error!r}") from error
