"""Finds `name=number` and its spellings in a line: a whole name and a whole number, or nothing."""

import json
import math
import re

NUMBER = r"[-+]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+|(?i:nan|inf(?:inity)?+))"
# What shows that a number goes on: 12k, 1.2.3, 1,234, 10:30, 2026-03.
_WHOLE = r"(?!\w|[.,:'-][0-9])"
_WRAPPER = r"(?:(?:[\w.]*(?:[Tt]ensor|[Aa]rray|float\d*|int\d*|Decimal)\(|<tf\.Tensor: [^>\r\n]{0,80}numpy=)[ \t]*+)?"
_SEPARATOR = r"""(?:\\?["'])?+[ \t]*+[=:][ \t]*+"""
# A list counts only if it holds one number.
_VALUE = rf"""(?:{_WRAPPER}(?:\[++ *+(?=[^\s,\]]++ *+\])|["'])?)({NUMBER}){_WHOLE}(?!/[0-9])"""
# A word that makes "loss" another metric's name, as in "val loss" and LightGBM's "valid_0's l2".
_QUALIFIER = re.compile(
    r"(?<![\w/])(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?|eval(?:uation)?|dev|best|[\w-]+'s) \Z", re.IGNORECASE
)


def whole_name(name: str) -> str:
    # The name comes first and the check of what precedes it second: `re` is far quicker at finding a literal prefix.
    return rf"{re.escape(name)}(?<![\w./@-]{re.escape(name)})"


def _qualifier(line: str, start: int) -> str:
    found = line[start - 1 : start] == " " and _QUALIFIER.search(line, max(0, start - 32), start)
    return found[1].lower() if found else ""


class Metric:
    """One metric's name, and what has been seen of it so far."""

    def __init__(self, name: str, warnings: dict[str, str], *, secret: bool) -> None:
        self.name = name
        self.pair = re.compile(whole_name(name) + _SEPARATOR + _VALUE)
        self._attempt = re.compile(whole_name(name) + _SEPARATOR + r"""["']?([-+\u2212]?\.?[0-9]\S{0,24})""")
        self._warnings = warnings
        self._secret = secret
        self._meaning: str | None = None

    def read(self, line: str) -> float | None:
        found = {match.start(): float(match[1]) for match in self.pair.finditer(line)}
        if not found:
            self._warn_if_attempted(line)
            return None
        if len(found) > 1 and line.startswith("{"):
            return self._read_outermost(line)
        meanings = {_qualifier(line, start): value for start, value in found.items()}
        if "" in meanings or (self._meaning is None and len(meanings) == 1):
            self._meaning = "" if "" in meanings else next(iter(meanings))
        elif self._meaning != "" and (others := meanings.keys() - {self._meaning, "best"}):
            self._warn_of_ambiguity(
                " and ".join(f'"{w} {self.name}"' for w in sorted({*others, self._meaning or ""}) if w)
            )
        return None if self._meaning is None else meanings.get(self._meaning)

    def _read_outermost(self, line: str) -> float | None:
        try:
            return float(json.loads(line.replace("'", '"'))[self.name])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            self._warn_of_ambiguity(f"{self.name!r} in several nested objects")
            return None

    def _warn_of_ambiguity(self, what: str) -> None:
        self._warnings["AmbiguousName"] = f"The output has {what}; name the metric in full, or set metrics.patterns."

    def _warn_if_attempted(self, line: str) -> None:
        if attempt := self._attempt.search(line):
            shown = self.name if self._secret else attempt[0]
            self._warnings.setdefault(
                "UnreadableNumber", f"{shown!r} was skipped; print a plain number, with no separators or unit."
            )


class Counter:
    """The step's name. It needs no separator, as in "Epoch 3/10" and "Epoch [3/10]"."""

    def __init__(self, name: str) -> None:
        self.name = name
        separator = rf"(?:{_SEPARATOR}|[ \t]++|(?=[\[(#]))"
        self.pair = re.compile(rf"""{whole_name(name)}{separator}{_WRAPPER}[\[(#"']?+ *+({NUMBER}){_WHOLE}""")

    def read(self, line: str) -> float | None:
        for match in self.pair.finditer(line):
            if math.isfinite(step := float(match[1])) and _qualifier(line, match.start()) != "best":
                return step
        return None

    def is_summary(self, line: str) -> bool:
        """Whether a line with no step of its own looks back at an earlier one: "Best epoch 7: loss=0.2"."""
        return any(_qualifier(line, match.start()) == "best" for match in self.pair.finditer(line))
