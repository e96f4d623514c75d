"""Holds back what a progress bar shows until it is final, and drops what it carries over from the step before."""

import re
from dataclasses import dataclass, field

from kubesweep_sidecar.steps import Steps, Values

# Lightning's second bar. Once it has run, the main bar's values are new even where they have not changed.
VALIDATION = "Validation DataLoader"

_PERCENT = re.compile(r"([0-9]{1,3})% ?[|\[]")
_EPOCH = re.compile(r"epoch\W{0,3}([0-9]{1,9})", re.IGNORECASE)


@dataclass(slots=True, kw_only=True)
class _Bar:
    """One step's worth of redraws."""

    printed: float | None
    # Tells the bars apart where steps are counted.
    epoch: str | None
    percent: int = 0
    shown: Values = field(default_factory=dict)
    stale: Values = field(default_factory=dict)
    unreported: Values = field(default_factory=dict)
    counted: bool = False


class Bars:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._bar: _Bar | None = None

    def take(self, line: str, printed: float | None, values: Values, *, redrawn: bool) -> None:
        progress = _PERCENT.search(line) if "%" in line else None
        if progress is None and not redrawn:
            self._take_plain(printed, values)
            return
        percent = int(progress[1]) if progress else 100
        label = _EPOCH.search(line, 0, progress.start() if progress else len(line))
        epoch = label[1] if label else None
        bar = self._bar
        restarted = bar is not None and printed is None and epoch is None and percent < bar.percent
        if bar is None or restarted or (bar.printed, bar.epoch) != (printed, epoch):
            self.flush()
            carried = bar.shown if bar and percent < 100 and (epoch or not _counts(line, self._steps)) else {}
            bar = self._bar = _Bar(printed=printed, epoch=epoch, stale=dict(carried))
        bar.percent, bar.shown = percent, values
        bar.stale = {name: value for name, value in bar.stale.items() if _same(values.get(name, value), value)}
        bar.unreported |= {name: value for name, value in values.items() if name not in bar.stale}
        if not redrawn and percent == 100:
            self.flush()
            bar.counted = bar.counted and epoch is not None

    def note_validation(self) -> None:
        if self._bar:
            self._bar.stale = {}

    def flush(self) -> None:
        if (bar := self._bar) and bar.unreported:
            self._steps.report(bar.printed, bar.unreported, again=bar.counted)
            bar.counted = bar.counted or self._steps.reading.objective in bar.unreported
            bar.unreported = {}

    def close(self, *, killed: bool) -> None:
        if self._bar and (self._bar.percent == 100 or not killed):
            self.flush()

    def _take_plain(self, printed: float | None, values: Values) -> None:
        if bar := self._bar:
            if bar.printed == printed:
                bar.unreported = {name: value for name, value in bar.unreported.items() if name not in values}
            else:
                self.flush()
        self._steps.report(printed, values)


def _counts(line: str, steps: Steps) -> bool:
    """Whether the step is set together with the values, as in one bar for the whole run: "3/9 [.., epoch=3, acc=1]"."""
    return f"{steps.reading.step}=" in line


def _same(one: float, other: float) -> bool:
    return one == other or (one != one and other != other)
