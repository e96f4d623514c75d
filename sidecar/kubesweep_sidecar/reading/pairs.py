"""Finds `name=number` and its spellings in a line: a whole name and a whole number, or nothing."""

import json
import math
import re
from collections.abc import Iterable

from kubesweep_sidecar.reading.steps import Steps

NUMBER = r"[-+]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+|(?i:nan|inf(?:inity)?+))"
# What shows that a number goes on: 12k, 1.2.3, 1,234, 10:30, 2026-03.
_WHOLE = r"(?!\w|[.,:'-][0-9])"
_CALL = r"[\w.]*(?:[Tt]ensor|[Aa]rray|float\d*|int\d*|Decimal)\(|<tf\.Tensor: [^>\r\n]{0,80}numpy="
_WRAPPER = rf"(?:(?=[0-9])|(?:{_CALL}) *+|)"
# U+FF1A is the colon of Chinese and Japanese keyboards.
_SEPARATOR = r"""\\?+["']?+[ \t]*+[=:\uff1a][ \t]*+"""
# A list counts only if it holds one number, and "93/100" is no number.
_VALUE = rf"""(?:(?=[0-9])|{_WRAPPER}(?:\[++ *+(?=[^\s,\]]{{1,40}}+ *+\])|\\?["'])?)({NUMBER}){_WHOLE}(?!/[0-9])"""
_ATTEMPT = re.compile(r"""["']?[-+\u2212]?\.?[0-9]\S{0,24}""")
# Words that make "loss" another metric's name, as in "val loss". So does a possessive: LightGBM's "valid_0's l2".
_QUALIFIERS = (
    "train",
    "training",
    "val",
    "valid",
    "validation",
    "test",
    "testing",
    "eval",
    "evaluation",
    "dev",
    "best",
)
_QUALIFIER = re.compile(rf"(?<![\w/])({'|'.join(_QUALIFIERS)}|[\w-]+'s) \Z", re.IGNORECASE)
# What stands before the step in "Best model at epoch 2".
_RECALL = re.compile(r"\bbest\b[^0-9]{0,80}\Z", re.IGNORECASE)


def _whole(name: str) -> str:
    # The name comes first and the check of what precedes it second: `re` is far quicker at finding a literal prefix.
    return rf"{re.escape(name)}(?<![\w./@-]{re.escape(name)})"


def _qualified(name: str) -> re.Pattern[str]:
    """Finds at least every use of the name to which `_qualifier` gives a word."""
    name = re.escape(name)
    after_any = "|".join(rf"(?<={word} {name})" for word in (*_QUALIFIERS, "'s"))
    return re.compile(rf"{name}(?<=[^\W\d] {name})(?i:{after_any})")


def _qualifier(line: str, start: int) -> str:
    after_word = start > 1 and line[start - 1] == " " and line[start - 2].isalpha()
    found = after_word and _QUALIFIER.search(line, max(0, start - 32), start)
    return found[1].lower() if found else ""


class Metric:
    """One metric's name, and what it has been seen to mean."""

    def __init__(self, name: str, steps: Steps) -> None:
        self.name = name
        self.mention = re.compile(_whole(name) + _SEPARATOR)
        self._pair = re.compile(f"{self.mention.pattern}(?:{_VALUE})?")
        self._qualified = _qualified(name)
        self._steps = steps
        self._qualifiers: set[str] = set()
        self._meaning: str | None = None

    def read(self, line: str) -> float | None:
        found = []
        for match in self._pair.finditer(line):
            if match[1]:
                found.append((_qualifier(line, match.start()), float(match[1])))
            elif attempt := _ATTEMPT.match(line, match.end()):
                shown = self.name if self.name == self._steps.reading.holdout else match[0] + attempt[0]
                remedy = "print a plain number, with no separators or unit."
                self._steps.warnings.setdefault("UnreadableNumber", f"{shown!r} was skipped; {remedy}")
        if len(found) > 1 and line.startswith("{"):
            return self._read_outermost(line)
        values = dict(found)
        if self._meaning != "" and not self._qualifiers.issuperset(values):
            self._reconsider(values)
        return None if self._meaning is None else values.get(self._meaning)

    def read_column(self, lines: str, count: int) -> list[float] | None:
        """If each of the `count` lines, which all mention the name, does so once and plainly: their values."""
        numbers = self._pair.findall(lines)
        plain = len(numbers) == count and all(numbers) and not self._qualified.search(lines)
        return list(map(float, numbers)) if plain else None

    def last_plain(self, block: str) -> int:
        """Where the last finite value that has no qualifier is. Failing that, the block's start."""
        start = len(block)
        while (start := block.rfind(self.name, 0, start)) > 0:
            match = self._pair.match(block, start)
            if match and match[1] and math.isfinite(float(match[1])) and not _qualifier(block, start):
                break
        return max(start, 0)

    def _reconsider(self, qualifiers: Iterable[str]) -> None:
        """The bare name means itself. A script that prints only "Test accuracy" means that; with two, who knows."""
        self._qualifiers.update(qualifiers)
        rivals = [""] if "" in self._qualifiers else sorted(self._qualifiers - {"best"}) or ["best"]
        meaning = rivals[0] if len(rivals) == 1 else None
        if self._meaning not in (None, meaning):
            self._steps.retract(self.name)
        self._meaning = meaning
        if meaning is None:
            self._qualifiers = set(rivals[:2])
            self._warn_of_ambiguity(f'both "{rivals[0]} {self.name}" and "{rivals[1]} {self.name}"')

    def _read_outermost(self, line: str) -> float | None:
        try:
            return float(json.loads(line.replace("'", '"'))[self.name])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            self._warn_of_ambiguity(f"{self.name!r} in several nested objects")
            return None

    def _warn_of_ambiguity(self, what: str) -> None:
        message = f"The output has {what}; name the metric in full, or set metrics.patterns."
        self._steps.warnings.setdefault("AmbiguousName", message)


class Counter:
    """The step's name. It needs no separator, as in "Epoch 3/10" and "Epoch [3/10]"."""

    def __init__(self, name: str) -> None:
        self.name = name
        separator = rf"(?:{_SEPARATOR}|[ \t]++|(?=[\[(#]))"
        self._pair = re.compile(rf"""{_whole(name)}{separator}(?:{_WRAPPER}[\[(#"']?+ *+)({NUMBER}){_WHOLE}""")
        self._first_in_line = re.compile(self._pair.pattern + ".*")

    def read(self, line: str) -> float | None:
        for match in self._pair.finditer(line):
            if math.isfinite(step := float(match[1])) and not _RECALL.search(line, 0, match.start()):
                return step
        return None

    def read_column(self, lines: str, count: int) -> list[float] | None:
        """If each of the `count` lines has a step, and they do not go back: those steps."""
        steps = list(map(float, self._first_in_line.findall(lines)))
        plain = len(steps) == count and math.isfinite(sum(steps)) and "best" not in lines.lower()
        return steps if plain and steps == sorted(steps) else None

    def is_summary(self, line: str) -> bool:
        """Whether a line with no step of its own looks back at an earlier one: "Best epoch 7: loss=0.2"."""
        return any(_RECALL.search(line, 0, match.start()) for match in self._pair.finditer(line))
