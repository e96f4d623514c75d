"""What a line holds for the names that are looked for. Lines that differ only in their numbers are parsed once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from kubesweep_sidecar.protocol import Reading
from kubesweep_sidecar.reading.counters import FOLD, RANK, ROUND, ZEROED, StepFinder, counter_spans, names_batch
from kubesweep_sidecar.reading.fields import Field, Span, Splitter
from kubesweep_sidecar.reading.labels import Label, Name

_MAX_SHAPES = 256
_MAX_CACHED_LINE = 1000
_AVERAGE = re.compile(r"\[(?i:avg|average|mean)\]")
_LETTERS = re.compile(r"(?<![\w.])[^\W\d]{2,}+")
_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True, slots=True)
class Candidate:
    field: Field
    label: Label | None
    # The label without the line's notice. "Epoch 3: new best, loss=1" is that epoch's report if it had none yet.
    plain_label: Label | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    # By the metric's name.
    candidates: dict[str, list[Candidate]]
    step: Span | None = None
    step_may_recall: bool = False
    round: Span | None = None
    fold: Span | None = None
    counters: tuple[Span, ...] = ()
    names_batch: bool = False
    # The line's words. They tell a report from a remark that quotes it.
    wording: frozenset[str] = frozenset()
    # The words with digits in them, such as "top-5". Another line has this layout only if they are the same.
    fixed: tuple[Span, ...] = ()


class Layouts:
    def __init__(self, reading: Reading, names: Iterable[Name], step: StepFinder | None) -> None:
        self._names = list(names)
        self._step = step
        self._counts_reports = reading.step is None
        self.splitter = Splitter((name.head for name in self._names), (w for n in self._names for w in n.words))
        self._cache: dict[object, tuple[tuple[Span, ...], dict[object, Layout]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    def of(self, line: str, headings: tuple[str, ...] = ()) -> Layout:
        shape = line.encode().translate(ZEROED), headings, *map(line.__contains__, self.splitter.literals)
        fixed, by_words = self._cache.get(shape) or ((), {})
        if layout := by_words.get(tuple([line[start:end] for start, end in fixed])):
            return layout
        layout = self._parse(line, headings)
        if len(self._cache) >= _MAX_SHAPES or len(by_words) >= 16:
            self._cache, by_words = {}, {}
        if len(line) <= _MAX_CACHED_LINE:
            by_words[tuple(line[start:end] for start, end in layout.fixed)] = layout
            self._cache[shape] = layout.fixed, by_words
        return layout

    def candidates(self, fields: Iterable[Field]) -> dict[str, list[Candidate]]:
        found: dict[str, list[Candidate]] = {}
        for field in fields:
            fitting = [(name, label) for name in self._names if (label := name.fit(field, ()))]
            # With the holdout "test loss", that label is no candidate for the objective "loss".
            for name, plain in fitting:
                if not any(other.words > name.words for other, _ in fitting):
                    label = name.fit(field, field.notice) if field.notice else plain
                    found.setdefault(name.text, []).append(Candidate(field, label, plain))
            for name in self._names if field.notice else ():
                if name not in dict(fitting) and (label := name.fit(field, field.notice)):
                    found.setdefault(name.text, []).append(Candidate(field, label, label))
        return found

    def _parse(self, line: str, headings: tuple[str, ...]) -> Layout:
        split = self.splitter.split(line, headings)
        fields = [field for field in split.fields if field.head in self.splitter.heads]
        fixed = [span for span in split.word_spans if _DIGIT.search(line, *span)]
        step = self._step.find(line) if self._step else None
        fold = FOLD.search(line)
        if fold and ((step and step[0] == fold.span(1)) or any(name in line for name in self.splitter.literals)):
            fold = None
        tags: tuple[str, ...] = ("fold",) if fold else ()
        if rank := RANK.search(line):
            fixed.append(rank.span(1))
            tags += ("rank",) if rank[1].strip("0") else ()
        is_average = _AVERAGE.search(line) is not None
        boosting = ROUND.search(line) if self._counts_reports else None
        return Layout(
            candidates=self.candidates(
                replace(field, tags=tags + field.tags, is_average=is_average) for field in fields
            ),
            step=step and step[0],
            step_may_recall=bool(step and step[1]),
            round=boosting and boosting.span(boosting.lastindex or 0),
            fold=fold and fold.span(1),
            counters=counter_spans(line),
            names_batch=names_batch(line),
            wording=frozenset(_LETTERS.findall(line.lower())) - {"nan", "inf"},
            fixed=tuple(fixed),
        )
