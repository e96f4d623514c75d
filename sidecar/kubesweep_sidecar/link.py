"""A lane's two connections to the operator: one waits for orders, the other carries reports."""

import os
import sys
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from kubesweep_sidecar.pod import Settings
from kubesweep_sidecar.protocol import LONGEST_WAIT_SECONDS, SYNC_PATH, Order, Report, Sync
from kubesweep_sidecar.wire import decode, encode

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.05, 1.0
_TIMEOUT_SECONDS = 5


class _Connection:
    def __init__(self, settings: Settings, timeout: float) -> None:
        self._http = HTTPConnection(urlsplit(settings.operator_url).netloc, timeout=_TIMEOUT_SECONDS)
        self._timeout = timeout
        self._token = Path(settings.token_path)

    def insist(self, latest: Callable[[], Sync]) -> Order:
        """Posts until the operator accepts, sending the latest state on each try."""
        # The first retry is immediate: the operator may only have closed an idle connection.
        delay, complaint = 0.0, ""
        while True:
            try:
                return self._post(latest())
            except (OSError, HTTPException, ValueError) as error:
                self._http.close()
                if delay and str(error) != complaint:
                    complaint = str(error)
                    print(f"kubesweep: cannot reach the operator, and will keep trying: {error}", file=sys.stderr)
            time.sleep(delay)
            delay = min(2 * delay or _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)

    def _post(self, sync: Sync) -> Order:
        # The kubelet replaces the token before it expires.
        headers = {"Authorization": f"Bearer {self._token.read_text().strip()}", "Content-Type": "application/json"}
        self._http.request("POST", SYNC_PATH, encode(sync), headers)
        self._http.sock.settimeout(self._timeout)
        response = self._http.getresponse()
        body = response.read()
        if response.status != 200:
            raise HTTPException(f"{response.status} {body[:200].decode(errors='replace')}")
        return decode(Order, body)


class Link:
    def __init__(self, settings: Settings, lane: int) -> None:
        # The latest order, and when it came by the monotonic clock. A byte on `doorbell` signals a new one.
        self.order: tuple[Order, float] | None = None
        self.doorbell, self._ring = os.pipe()
        self._settings, self._lane = settings, lane
        self._changed = threading.Condition()
        self._report: Report | None = None
        self._delivered: Report | None = None

    def start(self) -> None:
        for task in (self._await_orders, self._post_reports):
            threading.Thread(target=task, daemon=True).start()

    def send(self, report: Report) -> None:
        """Never waits. An unsent report is replaced, since each report includes all earlier progress."""
        with self._changed:
            self._report = report
            self._changed.notify_all()

    def flush(self, seconds: float) -> bool:
        """Whether the latest report reached the operator in time."""
        with self._changed:
            return self._changed.wait_for(lambda: self._delivered is self._report, seconds)

    def _await_orders(self) -> None:
        connection = _Connection(self._settings, LONGEST_WAIT_SECONDS + _TIMEOUT_SECONDS)
        while True:
            order = connection.insist(
                lambda: Sync(lane=self._lane, report=self._report, known_order=self.order[0].id if self.order else "")
            )
            self.order = order, time.monotonic()
            os.write(self._ring, b"!")

    def _post_reports(self) -> None:
        connection = _Connection(self._settings, _TIMEOUT_SECONDS)
        sent: Report | None = None

        def latest() -> Sync:
            nonlocal sent
            sent = self._report
            return Sync(lane=self._lane, report=sent)

        while True:
            with self._changed:
                self._delivered = sent
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._report is not self._delivered)
            connection.insist(latest)
