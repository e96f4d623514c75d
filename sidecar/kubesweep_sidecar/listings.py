"""Listings of a checkpoint folder, and what a series of them shows about the order in which files are written."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, chain, groupby
from typing import NamedTuple
from zlib import crc32

# Step numbers, scores and hashes, which differ between the names of one save and the next.
_VARYING = re.compile(r"[-+]?[0-9a-f]*[0-9][0-9a-f]*")
_DIGITS = 4


class Entry(NamedTuple):
    """A file. For a folder, whose path ends in a slash, all three are 0."""

    size: int
    changed_at_ns: int
    inode: int


# By path, relative to the checkpoint folder.
Listing = dict[str, Entry]
# The kinds of one save's files, in the order of writing.
SavePattern = str


def written_between(old: Listing, new: Listing) -> list[str]:
    """The paths that are new or changed, oldest first. Removing an old checkpoint is no part of a save."""
    times = {path: entry.changed_at_ns or math.inf for path, entry in new.items() if old.get(path) != entry}
    # A new folder comes just before the first file in it.
    for path, changed_at in list(times.items()):
        for folder in accumulate(f"{name}/" for name in path.split("/")[:-1]):
            if folder in times:
                times[folder] = min(times[folder], changed_at)
    return sorted(times, key=lambda path: (times[path], path))


@lru_cache(maxsize=2**14)
def kind_of(path: str) -> str:
    """A short hash of the path without its varying parts."""
    return f"{crc32(_VARYING.sub('#', path).encode(errors='surrogateescape')):08x}"[:_DIGITS]


def kinds_in(pattern: SavePattern) -> list[str]:
    return [pattern[start : start + _DIGITS] for start in range(0, len(pattern), _DIGITS)]


class WriteOrder:
    """Finds where one save ends and the next begins. Listing 0 is `whole`, and `changes[n]` leads to listing n + 1."""

    def __init__(self, changes: list[list[str]], whole: Listing) -> None:
        self._paths = changes
        writes = Counter(_without_repeats(chain(*changes)))
        # A file is named by its path if saves overwrite it, and by its kind if each save gives it a new number.
        self._overwritten = {path for path, times in writes.items() if times > 1 or path in whole}
        self._changes = [[path if path in self._overwritten else kind_of(path) for path in each] for each in changes]
        order = _without_repeats(chain(*self._changes))
        # The file that a save begins with. Files that are written only once, such as settings, may come before it.
        self._first = next((name for name, times in Counter(order).items() if times > 1), order[-1] if order else None)
        self.before_first_save = next(
            (n for n, names in enumerate(self._changes) if self._first in names), len(changes)
        )

    def save_begins_after(self, listing: int) -> bool:
        """Whether it follows a save, and the next write is the first of another."""
        return self.before_first_save < listing and next(chain(*self._changes[listing:]), "") == self._first

    def is_whole_rounds(self, listing: int) -> bool:
        """Whether the writes up to it are one sequence of files, once or several times over."""
        order = _without_repeats(chain(*self._changes[:listing]))
        files = list(dict.fromkeys(order))
        return files[0] == self._first and order == files * (len(order) // len(files))

    def only_a_number_changes_after(self, listing: int) -> bool:
        """Whether the writes just before and after it are of the same kind, but not of the same path."""
        last, following = [*chain(*self._paths[:listing])][-1], next(chain(*self._paths[listing:]))
        return last != following and kind_of(last) == kind_of(following) and following not in self._overwritten


def _without_repeats(names: Iterable[str]) -> list[str]:
    return [name for name, _ in groupby(names)]
