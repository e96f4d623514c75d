"""Requests to the API server under the user's own kubeconfig, with bodies as they are on the wire."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson
import urllib3
import yaml
from kubernetes import client, config

from kubesweep.errors import ClusterError
from kubesweep_api.base import Json

LOCAL_HINT = "A local run is named by its folder, as in sweeps/NAME."
PAGE_SIZE = 1000
_CONNECT_AND_READ_SECONDS = (5, 60)
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class ApiServer:
    """One namespace of one cluster. As for kubectl, both default to the kubeconfig's, or else to this pod's own."""

    def __init__(self, *, namespace: str | None, context: str | None) -> None:
        settings = client.Configuration()
        try:
            default_namespace = _log_in(settings, context)
        except (config.ConfigException, yaml.YAMLError, OSError) as error:
            raise ClusterError(f"no usable cluster ({error}); check KUBECONFIG and --context. {LOCAL_HINT}") from None
        # Enough for a dropped connection or a 429, and few enough to fail quickly when nothing listens.
        settings.retries = urllib3.Retry(total=2, backoff_factor=0.2, raise_on_status=False)
        self.namespace = namespace or default_namespace
        self._client = client.ApiClient(settings)

    def get(self, group: str, path: str, **query: Any) -> bytes:
        return self._request("GET", group, path, query=query)

    def items(self, group: str, path: str, **query: Any) -> Iterator[Json]:
        token = None
        while token != "":
            page = orjson.loads(self.get(group, path, limit=PAGE_SIZE, **query, **{"continue": token}))
            yield from page["items"]
            token = page["metadata"].get("continue", "")

    def patch(self, group: str, path: str, body: Json, content_type: str, **query: Any) -> bytes:
        return self._request("PATCH", group, path, query=query, body=body, headers={"Content-Type": content_type})

    def _request(
        self, method: str, group: str, path: str, *, query: Json, body: Json | None = None, headers: Json | None = None
    ) -> bytes:
        request = self._client.param_serialize(
            method,
            f"{group}/namespaces/{quote(self.namespace, safe='')}/{path}",
            query_params=[(name, value) for name, value in query.items() if value is not None],
            header_params={"Accept-Encoding": "gzip"} | (headers or {}),
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _request_timeout=_CONNECT_AND_READ_SECONDS)
            data: bytes = response.read()
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            host, cause = self._client.configuration.host, getattr(error, "reason", error)
            raise ClusterError(f"the cluster at {host} does not answer ({cause}). {LOCAL_HINT}") from None
        if response.status >= 400:
            raise ClusterError(f"the cluster refused: {_message_in(data)}", response.status)
        return data


def _log_in(settings: Any, context: str | None) -> str:
    """Fill in `settings`, and return the default namespace."""
    kubeconfig = os.environ.get("KUBECONFIG") or "~/.kube/config"
    exists = any(Path(path).expanduser().exists() for path in kubeconfig.split(os.pathsep))
    if not exists and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config(settings)
        return _OWN_NAMESPACE.read_text().strip()
    config.load_kube_config(kubeconfig, context, settings)
    contexts, current = config.list_kube_config_contexts(kubeconfig)
    chosen = next((entry for entry in contexts if entry["name"] == context), current)
    return str(chosen["context"].get("namespace", "default"))


def _message_in(body: bytes) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return body[:200].decode(errors="replace").strip()
