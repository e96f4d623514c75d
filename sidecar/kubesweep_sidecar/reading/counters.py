"""Finds what a line counts: its step, its fold, and whatever else tells it from a repeat of the line before."""

import math
import re
from functools import lru_cache

from kubesweep_sidecar.reading import vocabulary as known
from kubesweep_sidecar.reading.fields import NUMBER, NUMBER_ENDS, RULES, SEPARATOR, SPACED_SUFFIX, WRAPPER, Span
from kubesweep_sidecar.reading.vocabulary import any_of

# For `bytes.translate`. Lines that differ only in their digits have the same shape.
ZEROED = bytes.maketrans(b"123456789", b"000000000")

_NOT_FINITE = re.compile(r"[nN]|[eE].*[0-9]{3}|.{40}")
_FACTORS = {"": 1, "k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "G": 1e9, "Ki": 2**10, "Mi": 2**20}
STEP = rf"(?:[0-9]{{1,3}}(?:[,_'\u00a0\u202f][0-9]{{3}})++(?![0-9])|{NUMBER}(?:[KM]i|[kKMBG])?){NUMBER_ENDS}"
# Forms that only large counts take. After an epoch, they would be a batch number, a label or minutes.
_LARGE_STEP = (
    # "1 000", but not "5 100/100" or "5 120 ms".
    r"[0-9]{1,3}(?: [0-9]{3})++(?![\w%]|\.[0-9]|/(?![0-9]{1,3} [0-9]{3})| (?:\w*[^\Ws]s|s|\w+/\w+)\b(?![=:]| [0-9]))"
    rf"|{NUMBER}(?:{SPACED_SUFFIX}|m\b)"
    # Found so that it draws a warning: "1,5k", "1.000.000", "1.5mil".
    rf"|(?!{STEP})[0-9]++[.,][0-9][0-9.,]*(?<=[0-9])(?!m?s)[a-zA-Z]*+(?![0-9]|[.,][0-9])"
)
_STEP_PARTS = re.compile(rf"([0-9]{{1,3}}(?:[,_' \u00a0\u202f][0-9]{{3}})++|{NUMBER}) ?([a-zA-Z]*+)")
# "seconds per epoch: 35", "resuming from epoch 3", "max epoch: 90", "will stop at epoch 90".
_NO_STEP = re.compile(
    r"(?:\b(?:per|from|since|until|every|each|max|total|num|warmup|next|remaining|avg|mean|one|an?)|[a-z] /"
    r"|\b(?:will|next|scheduled?)(?: [a-z]++){1,4}(?<= at)) \Z",
    re.IGNORECASE,
)
_DURATION = re.compile(r"\b(?:(?:time|seconds|duration)(?: [a-z]++){0,3}|in|this) \Z", re.IGNORECASE)
_UNIT = re.compile(r" (?:m?s|secs?|seconds|min|mins|minutes|steps|batches|iterations)\b(?! *[=:0-9])")
_RECALL = any_of(known.RECALLS | {"early", "using", "keeping"})
_RECALL_BEFORE = re.compile(rf"(?<![a-zA-Z]){_RECALL}(?![a-zA-Z])")
_RECALL_AFTER = re.compile(rf"\b{_RECALL}\b(?![^0-9]{{0,24}}[0-9])")

# A line after which a script prints an earlier model's score again.
ANNOUNCES_BEST = re.compile(
    r"\b(?:(?:re)?load|restor|validat|evaluat|test)[a-z]*+\b[^\n]{0,200}\bbest|\bbest[ _](?:epoch|iteration|step)\b",
    re.IGNORECASE,
)
COUNTER = re.compile(
    rf"(?<![^\W_])(?:{any_of(known.COUNTERS)}\W{{0,4}}|(?<!\.)[Ee] ?(?=[0-9]++\b))([0-9][0-9,.]*+)"
    r"|(?<![\w./])([0-9]++) ?/ *+[0-9]++(?![\w./])"
)
_BATCH = re.compile(
    r"\[ *+[0-9]++/ *+[0-9]++[ \]]|\b(?i:batch|iter|iteration|step)\W{1,3}[0-9]"
    r"|(?<![:=] )(?<!\S)[0-9]++/[0-9]++ +[^\W\d]"
)
_EPOCH_OF = re.compile(r"\b(?i:epoch|ep|fold|run|seed|split|cv)\W{0,4}[0-9]++/ *+[0-9]++")
_FOLD = r"(?<![\w-])(?i:k?fold)[-\"' _#:=\[]{0,3}"
FOLD = re.compile(
    rf"(?:{_FOLD}|(?<![\w-])(?:[Ss]plit|[Ss]eed|[Rr]un:?|[Rr]epeat|CV) #?|^\W*[Ss]eed(?:=|: ))([0-9]{{1,9}})(?![\w.]\w)"
)
FOLD_HEADING = re.compile(r"(?<![\w-])(?:[Ff]old|FOLD)[- #:=\[]{1,3}([0-9]{1,9})\b")
# "[10]" in XGBoost and LightGBM, "10:" in CatBoost. With no tab after it, it could be a rank or a process.
ROUND = re.compile(r"(?<!\S)\[([0-9]{1,12})\](?:\t| ++(?=[\w-]+'s |\w++-[\w@.-]++:))|^([0-9]{1,12}):\t")
RANK = re.compile(r"(?:^|[\[(])(?i:rank)[ :=_]{0,2}([0-9]++)")


def step_value(text: str) -> float:
    """NaN if the text is no number that can be read."""
    if text.isdecimal():
        return float(text)
    if not (parts := _STEP_PARTS.fullmatch(text)):
        return math.nan
    number = float(re.sub("[,_' \u00a0\u202f]", "", parts[1]))
    return round(number * _FACTORS.get(parts[2], math.nan), 6) if parts[2] else number


def names_batch(line: str) -> bool:
    """On a line with a batch number, such as "[ 20/50]", "0.9 (0.7)" is the last batch and the average so far."""
    return _BATCH.search(_EPOCH_OF.sub("", line)) is not None


def counter_spans(line: str) -> tuple[Span, ...]:
    found = list(COUNTER.finditer(line))
    # Keras's "5/5" is the same in every epoch, and "batch=32" may be a size.
    counts = any(not each[0].startswith("batch=") if each[1] else line.endswith("[", 0, each.start()) for each in found)
    return tuple(each.span(each.lastindex or 0) for each in found) if counts else ()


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
        number = STEP if name.lower().startswith("ep") else f"{_LARGE_STEP}|{STEP}"
        self._pair = re.compile(rf"""{whole}{separator}(?:{WRAPPER})?[\[(#"']?+ *+({number})""")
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
        steps = [step_value(line[places[shape]]) for shape, line in zip(shapes, lines, strict=True)]
        return None if math.isnan(sum(steps)) else steps


_find_by_shape = lru_cache(maxsize=256)(StepFinder.search)
