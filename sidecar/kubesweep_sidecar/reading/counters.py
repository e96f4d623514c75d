"""Finds what a line counts: its step, its fold, and whatever else tells it from a repeat of the line before."""

import re
from functools import lru_cache

from kubesweep_sidecar.reading import vocabulary as known
from kubesweep_sidecar.reading.fields import NUMBER, NUMBER_ENDS, RULES, SEPARATOR, WRAPPER, Span
from kubesweep_sidecar.reading.vocabulary import any_of

# For `bytes.translate`. Lines that differ only in their digits have the same shape.
ZEROED = bytes.maketrans(b"123456789", b"000000000")

_NOT_FINITE = re.compile(r"[nN]|[eE].*[0-9]{3}|.{40}")
_FACTORS = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "G": 1e9}
_STEP = rf"([0-9]{{1,3}}(?:[,_'\u00a0\u202f][0-9]{{3}})++(?![0-9])|{NUMBER}[kKMBG]?){NUMBER_ENDS}"
# "seconds per epoch: 35", "resuming from epoch 3", "max epoch: 90".
_NO_STEP = re.compile(
    r"\b(?:per|from|since|until|every|each|max|total|num|warmup|next|remaining|avg|mean) \Z", re.IGNORECASE
)
_DURATION = re.compile(r"\b(?:(?:time|seconds|duration)(?: [a-z]++){0,3}|in|this) \Z", re.IGNORECASE)
_UNIT = re.compile(r" (?:m?s|secs?|seconds|min|mins|minutes)\b(?! *[=:])")
_RECALL = any_of(known.RECALLS | {"early", "using", "keeping"})
_RECALL_BEFORE = re.compile(rf"(?<![a-zA-Z]){_RECALL}(?![a-zA-Z])")
ENDS_IN_NOTICE = re.compile(rf"[0-9][^0-9]*?\b{any_of(known.NOTICES)}\b[^0-9]*+\Z")
_RECALL_AFTER = re.compile(rf"\b{_RECALL}\b(?![^0-9]{{0,24}}[0-9])")

# A line after which a script prints an earlier model's score again.
ANNOUNCES_BEST = re.compile(
    r"\b(?:(?:re)?load|restor|validat|evaluat|test)[a-z]*+\b[^\n]{0,200}\bbest|\bbest[ _](?:epoch|iteration|step)\b",
    re.IGNORECASE,
)
COUNTER = re.compile(
    rf"(?<![^\W_]){any_of(known.COUNTERS)}\W{{0,4}}([0-9][0-9,.]*+)|(?<![\w./])([0-9]++) ?/ *+[0-9]++(?![\w./])"
)
# A batch's number, as in "[ 20/50]". On such a line, "0.9 (0.7)" is the last batch and the average so far.
BATCH = re.compile(r"\[ *+[0-9]++/ *+[0-9]++[ \]]|\b(?i:batch|iter|iteration|step)\W{1,3}[0-9]")
FOLD = re.compile(r"(?<![\w-])(?:(?i:fold)[ _#:=\[]{0,3}|(?:[Ss]plit|[Ss]eed|[Rr]un:?|CV) #?)([0-9]{1,9})(?![\w.]\w)")
FOLD_HEADING = re.compile(r"(?<![\w-])(?:[Ff]old|FOLD)[ #:\[]{1,3}([0-9]{1,9})\b")
# "[10]" in XGBoost and LightGBM, "10:" in CatBoost. With no tab after it, it could be a rank or a process.
ROUND = re.compile(r"(?<!\S)\[([0-9]{1,12})\](?:\t| ++(?=[\w-]+'s |\w++-[\w@.-]++:))|^([0-9]{1,12}):\t")
RANK = re.compile(r"(?:^|[\[(])(?i:rank)[ :=_]{0,2}([0-9]++)")


def step_value(text: str) -> float:
    digits = re.sub("[,_'\u00a0\u202f]", "", text) if len(text) > 4 else text
    return round(float(digits[:-1]) * _FACTORS[text[-1]], 6) if text[-1] in _FACTORS else float(digits)


class StepFinder:
    """Finds `metrics.step`. It needs no separator, as in "Epoch 3/10", "Epoch(val) [3]" and "3epoch"."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._by_shape = not any(map(str.isdigit, name))
        # The name comes first and the check of what precedes it second: `re` is far quicker with a literal prefix.
        whole = rf"{re.escape(name)}(?<![\w./@-]{re.escape(name)})"
        separator = (
            rf"(?:\([a-z]++\))?(?:({SEPARATOR})|[ \t]*+[{RULES}][ \t]*+(?=\S++\s*+[{RULES}])|[ \t]++|(?=[\[(#]))"
        )
        self._pair = re.compile(rf"""{whole}{separator}(?:{WRAPPER})?[\[(#"']?+ *+{_STEP}""")
        self._number_first = re.compile(rf"(?<![\w./])([0-9]{{1,12}})(?:/[0-9]++)?{re.escape(name)}\b")

    def find(self, line: str) -> tuple[Span, bool] | None:
        """Where the line's step is, and whether its words suggest that it recalls an earlier one."""
        return (
            _find_by_shape(self, line.encode().translate(ZEROED).decode())
            if self._by_shape and len(line) < 300
            else self.search(line)
        )

    def search(self, line: str) -> tuple[Span, bool] | None:
        recalled = None
        for match in self._pair.finditer(line):
            start = match.start()
            before = line[max(0, start - 40) : start]
            is_amount = (match[1] or "." in match[2]) and (_DURATION.search(before) or _UNIT.match(line, match.end()))
            if is_amount or _NO_STEP.search(before):
                continue
            # NaN, an infinity, or an exponent that may overflow.
            if _NOT_FINITE.search(match[2]):
                continue
            if not _RECALL_BEFORE.search(line, 0, start):
                return match.span(2), _RECALL_AFTER.search(line, match.end()) is not None
            # The line's own step may come later: "best epoch: 2, epoch: 5".
            if recalled is None or not _RECALL_BEFORE.search(before[-12:]):
                recalled = match.span(2), True
        if recalled is None and (glued := self._number_first.search(line)):
            return glued.span(1), _RECALL_BEFORE.search(line) is not None
        return recalled

    def find_all(self, lines: list[str]) -> list[float] | None:
        """The step of each line, if each has one that recalls none."""
        shapes = "\n".join(lines).encode().translate(ZEROED).split(b"\n")
        places = {}
        for shape, line in dict(zip(shapes, lines, strict=True)).items():
            if not (found := self.find(line)) or found[1]:
                return None
            places[shape] = slice(*found[0])
        return [step_value(line[places[shape]]) for shape, line in zip(shapes, lines, strict=True)]


_find_by_shape = lru_cache(maxsize=256)(StepFinder.search)
