"""Runs the suggestion service."""

import argparse
import logging

import scipy.optimize  # noqa: F401 (Loaded now, so that no request waits for it and its BLAS is limited too.)
from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from pythonjsonlogger.json import JsonFormatter
from threadpoolctl import threadpool_limits

from kubesweep_suggestion.server import SearchCache, Service


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kubesweep_suggestion", description=__doc__)
    parser.add_argument("--host", default="", help="the address to listen on (default: all)")
    parser.add_argument("--port", type=int, default=8080, help="for the API and /healthz")
    parser.add_argument("--metrics-port", type=int, default=9090, help="for Prometheus")
    options = parser.parse_args()

    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter("{levelname}{name}{message}", style="{", timestamp=True))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    threadpool_limits(1)

    registry = CollectorRegistry()
    ProcessCollector(namespace="kubesweep_suggestion", registry=registry)
    start_http_server(options.metrics_port, options.host or "0.0.0.0", registry)
    application = Service(SearchCache(), registry).application()
    web.run_app(application, host=options.host or None, port=options.port, access_log=None, print=logging.info)


if __name__ == "__main__":
    main()
