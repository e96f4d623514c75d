"""Follows `metrics.tensorboard`: every event file below a folder."""

import math
import os
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

from kubesweep_sidecar.reading.files import matching, open_regular, warn_unreadable
from kubesweep_sidecar.reading.steps import Steps, Values


class EventFolder:
    def __init__(self, path: str, within: str | None, steps: Steps, since: float | None = None) -> None:
        """Events from before the time `since` are an earlier attempt's."""
        self._since = since or -math.inf
        self.path, self._within, self._steps = Path(path), within, steps
        self._offsets: dict[Path, int] = {}
        self._run_of: dict[str, Path] = {}
        self._ambiguous: set[str] = set()
        self._counter: float | None = None
        self._held: list[tuple[int, Values]] = []

    @property
    def found(self) -> bool:
        return bool(self._offsets)

    def poll(self, *, last: bool) -> None:
        files = [
            (path, path.parent.relative_to(top)) for top in matching(self.path) for path in top.rglob("*tfevents*")
        ]
        files.sort(key=lambda file: (len(file[0].parts), file))
        events = [event for path, run in files for event in self._read(path, run)]
        # Values written at one step belong together: Lightning logs `epoch` after the metrics.
        groups, self._held = self._held, []
        for _, step, values in sorted(events, key=itemgetter(0)):
            if groups and groups[-1][0] == step and values.keys().isdisjoint(groups[-1][1]):
                groups[-1][1].update(values)
            else:
                groups.append((step, values))
        counter = self._steps.reading.step or ""
        if events and not last and counter and counter not in groups[-1][1]:
            self._held = [groups.pop()]
        for step, values in groups:
            if math.isfinite(counted := values.pop(counter, math.nan)):
                self._counter = counted
            if values := {name: value for name, value in values.items() if name not in self._ambiguous}:
                quoted = ", ".join([f"event at step {step}", *(f"{name}={value}" for name, value in values.items())])
                self._steps.report(step if self._counter is None else self._counter, values, quoted)

    def _read(self, path: Path, run: Path) -> Iterator[tuple[float, int, Values]]:
        # Loaded only when asked for: it doubles the sidecar's memory.
        from kubesweep_sidecar.reading.formats.tensorboard import read_events

        try:
            with open_regular(path, self._within) as file:
                file.seek(self._offsets.get(path, 0))
                for end, time, step, values in read_events(file, os.fstat(file.fileno()).st_size, self._tags(run)):
                    self._offsets[path] = end
                    if time < self._since:
                        continue
                    if values := {name: value for name, value in values.items() if self._belongs(name, run)}:
                        yield time, step, values
        except (FileNotFoundError, IsADirectoryError):
            return
        except (OSError, ValueError) as error:
            warn_unreadable(self._steps.warnings, path, error)

    def _tags(self, run: Path) -> dict[str, str]:
        """A name is a tag, or a folder and a tag: Keras writes "epoch_loss" in both train/ and validation/."""
        names = (*self._steps.names, self._steps.reading.step or "")
        prefixes = ["", *("/".join(run.parts[index:]) + "/" for index in range(len(run.parts)))]
        return {name.removeprefix(p): name for p in prefixes for name in names if name and name.startswith(p)}

    def _belongs(self, name: str, run: Path) -> bool:
        first = self._run_of.setdefault(name, run)
        # `add_hparams` repeats final values in a folder below the run's own.
        if not run.is_relative_to(first) and name != self._steps.reading.step and name not in self._ambiguous:
            self._ambiguous.add(name)
            self._steps.retract(name)
            self._steps.warnings["AmbiguousName" if name == self._steps.reading.objective else "AmbiguousExtra"] = (
                f"The tag {name!r} is in both {first}/ and {run}/; name the folder too, as in {run.name}/{name}."
            )
        return first == run
