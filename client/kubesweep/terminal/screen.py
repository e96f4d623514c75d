"""Output through rich. Whatever goes in is text, never markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kubesweep.terminal.text import printable

_UNWRAPPED = 1_000_000


def open_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
    if not console.is_terminal:
        # In a pipe or a log, each fact stays on one line for grep.
        console.width = _UNWRAPPED
    return console


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def labelled(label: str, text: str, style: str = "") -> Text:
    indented = text.replace("\n", "\n" + " " * 12)
    return Text.assemble((f"{label:<12}", style or "bold"), printable(indented))


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A plain table whose last column takes what room is left."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for index, column in enumerate(columns, start=1):
        grid.add_column(styled(column), no_wrap=index < len(columns), overflow="fold")
    for row in rows:
        grid.add_row(*map(styled, row))
    return grid
