"""The sweeps that a dashboard offers, and the latest view of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from secrets import token_hex
from threading import Lock
from time import monotonic

import orjson

from kubesweep.errors import InputError
from kubesweep.results.model.analysis import Analysis
from kubesweep.results.page.view import details, summary_html
from kubesweep.sweep import Sweep
from kubesweep.targets import Target, list_experiments, open_target
from kubesweep_api.experiment import Experiment

MAX_LOG_CHARACTERS = 500_000
_VIEWS_KEPT = 4
# However large the sweep and however many tabs show it, rebuilding its view takes at most a quarter of the time.
_REST_PER_BUILD = 3


@dataclass(frozen=True, slots=True)
class View:
    version: str
    body: bytes


class LiveView:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._lock = Lock()
        self._sweep: Sweep | None = None
        self._view: View | None = None
        self._fresh_until = 0.0

    def current(self) -> View:
        with self._lock:
            began = monotonic()
            if self._view is None or began >= self._fresh_until:
                sweep = self._target.load()
                if self._view is None or sweep != self._sweep:
                    analysis = Analysis(sweep)
                    body = orjson.dumps({"summary": summary_html(analysis)} | details(analysis))
                    self._sweep, self._view = sweep, View(token_hex(8), body)
                self._fresh_until = monotonic() + _REST_PER_BUILD * (monotonic() - began)
            return self._view

    def log(self, trial: str) -> str:
        text = self._target.logs(trial)
        cut = "[kubesweep: only the end is shown; `kubesweep logs` prints it all]\n"
        return text if len(text) <= MAX_LOG_CHARACTERS else cut + text[-MAX_LOG_CHARACTERS:]


class Shelf:
    """Either the targets that the user named or one namespace. A request chooses among them, and names no file."""

    def __init__(self, targets: Sequence[str], *, namespace: str | None = None, context: str | None = None) -> None:
        self._namespace, self._context = namespace, context
        self._named: dict[str, Target] = {}
        for text in targets:
            target = open_target(text, namespace=namespace, context=context)
            name = target.load().experiment.name
            self._named[f"{name}.{len(self._named) + 1}" if name in self._named else name] = target
        if not targets:
            # Now, so that a missing kubeconfig is the command's error rather than the first page's.
            self.experiments()
        self.view = lru_cache(_VIEWS_KEPT)(lambda key: LiveView(self._target(key)))

    def experiments(self) -> dict[str, Experiment]:
        if self._named:
            return {key: target.load().experiment for key, target in self._named.items()}
        return {each.name: each for each in list_experiments(namespace=self._namespace, context=self._context)}

    def _target(self, key: str) -> Target:
        if key not in (self._named or self.experiments()):
            raise InputError(f"there is no sweep {key!r} here")
        if self._named:
            return self._named[key]
        from kubesweep.targets.api_server import ApiServer
        from kubesweep.targets.cluster import ClusterTarget

        return ClusterTarget(ApiServer(namespace=self._namespace, context=self._context), key)
