"""Delays a progress bar's values until they are final, and drops those left over from the step before."""

import re
from dataclasses import dataclass, field

from kubesweep_sidecar.reading.steps import Steps, Values

# Lightning's second bar. Once it has run, the main bar's values are new even where they have not changed.
VALIDATION = "Validation DataLoader"

_TQDM = re.compile(r"%\|(?<=[0-9]%\|)[^|a-z]*+\|")
# With both streams in one, the next `print` lands on the end of the bar's line.
_PRINT_AFTER_TQDM = re.compile(rf"{_TQDM.pattern} \S{{1,40}}+ \[[^\]]{{0,1000}}+\] *+(?=[^\s,\]])")
_EPOCH = re.compile(r"epoch\W{0,3}([0-9]{1,9}+)(?:/[0-9]+)?", re.IGNORECASE)
_FRACTION = re.compile(r"(?<![\w./])([0-9]{1,12})/ *([1-9][0-9]{0,11})(?![\w./])")
_REDRAWS_OF_AN_EPOCH = re.compile(r"(\r(Epoch [0-9]+:)[^\r\n]*+)((?:\r\2[^\r\n]*+){3,}+)")


def split_off_print(line: str) -> tuple[str, str] | None:
    found = _PRINT_AFTER_TQDM.search(line)
    return (line[: found.end()] + "\r", line[found.end() :]) if found else None


@dataclass(slots=True, kw_only=True)
class _Bar:
    """The redraws of one step."""

    printed: float | None
    # Tells the bars apart where steps are counted.
    epoch: str | None
    stale: Values
    done: float = 0
    unreported: Values = field(default_factory=dict)
    counted: bool = False
    line: str = ""


class Bars:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        # In a bar that shows "epoch=3, acc=1", the step is set together with the values, so they are never stale.
        self._step_as_value = f"{steps.reading.step}="
        self._bar: _Bar | None = None
        self._shown: Values = {}

    def shorten(self, block: str) -> str:
        """Of an epoch's redraws, only the first and the last two can matter."""
        return block if self._step_as_value in block else _REDRAWS_OF_AN_EPOCH.sub(_first_and_last_two, block)

    def take(self, line: str, printed: float | None, values: Values, *, running: bool = False) -> None:
        """`running` values are averages over the batches so far. Like a bar's, only the last of them count."""
        tqdm = _TQDM.search(line) if "%|" in line else None
        if tqdm or running or line[-1] == "\r":
            self._take_redraw(line, printed, values, tqdm)
        else:
            self._take_plain(line, printed, values)
        self._shown.update(values)

    def forget(self, name: str) -> None:
        self._shown.pop(name, None)
        if self._bar:
            self._bar.unreported.pop(name, None)
            self._bar.counted = self._bar.counted and name != self._steps.reading.objective

    def note_validation(self) -> None:
        if self._bar:
            self._bar.stale = {}

    def close(self, *, killed: bool) -> None:
        if self._bar and (self._bar.done >= 1 or not killed):
            self._flush(self._bar)

    def _take_redraw(self, line: str, printed: float | None, values: Values, tqdm: re.Match[str] | None) -> None:
        label = _EPOCH.search(line, 0, tqdm.start() if tqdm else len(line))
        epoch = label[1] if label else None
        done = _share_done(line, tqdm, label)
        bar = self._bar
        restarted = bar is not None and printed is None and epoch is None and done < bar.done
        if bar is None or restarted or (bar.printed, bar.epoch) != (printed, epoch):
            if bar:
                self._flush(bar)
            carried = self._shown if done < 1 and self._step_as_value not in line else {}
            bar = self._bar = _Bar(printed=printed, epoch=epoch, stale=dict(carried))
        # Lightning draws the old epoch at 0% before it names the new one.
        bar.done = done if epoch is None else max(done, bar.done)
        for name, value in values.items():
            # By their text, so that NaN equals NaN.
            if repr(bar.stale.get(name)) != repr(value):
                bar.stale.pop(name, None)
                bar.unreported[name] = value
                bar.line = line if name == self._steps.reading.objective else bar.line
        if line[-1] == "\n" and done >= 1:
            self._flush(bar)
            bar.counted = bar.counted and epoch is not None

    def _take_plain(self, line: str, printed: float | None, values: Values) -> None:
        if bar := self._bar:
            if bar.printed == printed:
                bar.unreported = {name: value for name, value in bar.unreported.items() if name not in values}
            else:
                self._flush(bar)
        self._steps.report(printed, values, line)

    def _flush(self, bar: _Bar) -> None:
        if bar.unreported:
            self._steps.report(bar.printed, bar.unreported, bar.line, again=bar.counted)
            bar.counted = bar.counted or self._steps.reading.objective in bar.unreported
            bar.unreported = {}


def _first_and_last_two(redraws: re.Match[str]) -> str:
    block = redraws.string
    return redraws[1] + block[block.rfind("\r", 0, block.rfind("\r", 0, redraws.end())) : redraws.end()]


def _share_done(line: str, tqdm: re.Match[str] | None, label: re.Match[str] | None) -> float:
    if tqdm:
        return float(re.findall("[0-9]+", line[max(0, tqdm.start() - 3) : tqdm.start()])[-1]) / 100
    fraction = _FRACTION.search(line, label.end() if label else 0)
    return int(fraction[1]) / int(fraction[2]) if fraction else 1
