"""The latest view of one sweep, shared by all the tabs that show it."""

from dataclasses import dataclass
from secrets import token_hex
from threading import Lock
from time import monotonic

import orjson

from kubesweep.results.model.analysis import Analysis
from kubesweep.results.page.view import details, summary_html
from kubesweep.sweep import Sweep
from kubesweep.targets import Target

MAX_LOG_CHARACTERS = 500_000
# However large the sweep and however many tabs show it, rebuilding its view takes at most a quarter of the time: the
# wait after a build is this many times as long as the build.
REST_PER_BUILD = 3


@dataclass(frozen=True, slots=True)
class View:
    sweep: Sweep
    version: str
    body: bytes


class LiveView:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._lock = Lock()
        self._view: View | None = None
        self._fresh_until = 0.0

    def current(self) -> View:
        with self._lock:
            began = monotonic()
            if self._view is None or began >= self._fresh_until:
                self._view = self._refreshed(self._view)
                self._fresh_until = monotonic() + REST_PER_BUILD * (monotonic() - began)
            return self._view

    def log(self, trial: str) -> str:
        text = self._target.logs(trial)
        cut = "[kubesweep: only the end is shown; `kubesweep logs` prints it all]\n"
        return text if len(text) <= MAX_LOG_CHARACTERS else cut + text[-MAX_LOG_CHARACTERS:]

    def _refreshed(self, view: View | None) -> View:
        # An ended sweep's Trials change only after its Experiment does, and the Experiment is far quicker to read.
        if view and view.sweep.ended and self._target.experiment() == view.sweep.experiment:
            return view
        sweep = self._target.load()
        if view and sweep == view.sweep:
            return view
        analysis = Analysis(sweep)
        return View(sweep, token_hex(8), orjson.dumps({"summary": summary_html(analysis)} | details(analysis)))
