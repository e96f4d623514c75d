"""The formats that metrics come in. Each reads its input and delivers to `Steps`."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Protocol

from kubesweep_sidecar.formats.table import Table
from kubesweep_sidecar.formats.text import Text
from kubesweep_sidecar.steps import Steps


class Format(Protocol):
    def read(self, block: str) -> None:
        """Take whole lines, as `Lines` gives them."""

    def close(self, rest: str, *, killed: bool) -> None:
        """Take the last line, which nothing ended. If the writer was `killed`, it may be cut short."""


_BY_SUFFIX: dict[str, Callable[[Steps], Format]] = {
    ".csv": Table,
    ".tsv": Table,
}


def format_for(steps: Steps) -> Format:
    return _BY_SUFFIX.get(PurePath(steps.reading.file or "").suffix.lower(), Text)(steps)
