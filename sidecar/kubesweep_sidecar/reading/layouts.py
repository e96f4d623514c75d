"""What a line holds for the names that are looked for. Lines that differ only in their numbers are parsed once."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from kubesweep_sidecar.protocol import Reading
from kubesweep_sidecar.reading.counters import FOLD, RANK, ROUND, ZEROED, StepFinder, counter_spans, names_batch
from kubesweep_sidecar.reading.fields import Field, Span, Splitter
from kubesweep_sidecar.reading.labels import Label, Name

_MAX_SHAPES = 256
_MAX_CACHED_LINE = 2000
_AVERAGE = re.compile(r"\[(?i:avg|average|mean)\]")
_LETTERS = re.compile(r"(?<![\w.])[^\W\d]{2,}+")
_DIGIT = re.compile("[0-9]")
# The digits of a decimal that is a whole value, as in "a=0.25 bc=" or "{'a': -1.5e-05}". Their count changes no parse.
_DECIMAL = re.compile(
    r"((?:=|: '?)-?)([0-9]{1,12}+\.[0-9]{1,20}+)(?=(?:e[-+][0-9]{2})?+'?(?:, |\}| ++[^\W\d][\w/]++[=:]|\s*+\Z))"
)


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

    def moved(self, move: Callable[[Span], Span]) -> "Layout":
        def moved_field(field: Field) -> Field:
            number, unreadable, bracket = (s and move(s) for s in (field.number, field.unreadable, field.bracket))
            return replace(field, number=number, unreadable=unreadable, bracket=bracket)

        return replace(
            self,
            candidates={
                name: [Candidate(moved_field(each.field), each.label, each.plain_label) for each in found]
                for name, found in self.candidates.items()
            },
            step=self.step and move(self.step),
            round=self.round and move(self.round),
            fold=self.fold and move(self.fold),
            counters=tuple(map(move, self.counters)),
            fixed=tuple(map(move, self.fixed)),
        )


class Layouts:
    def __init__(self, reading: Reading, names: Iterable[Name], step: StepFinder | None) -> None:
        self._names = list(names)
        self._step = step
        self._counts_reports = reading.step is None
        self.splitter = Splitter((name.head for name in self._names), (w for n in self._names for w in n.words))
        self._cache: dict[object, tuple[tuple[Span, ...], dict[object, Layout]]] = {}
        # By its shape without its decimals: a parsed line, where its pieces start, and its layout.
        self._parsed: dict[object, tuple[str, list[int], Layout]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}, "_parsed": {}}

    def of(self, line: str, headings: tuple[str, ...] = ()) -> Layout:
        shape = line.encode().translate(ZEROED), headings, *map(line.__contains__, self.splitter.literals)
        fixed, by_words = self._cache.get(shape) or ((), {})
        if layout := by_words.get(tuple([line[start:end] for start, end in fixed])):
            return layout
        layout = self._like_earlier_line(line, headings, shape[1:])
        if len(self._cache) >= _MAX_SHAPES or len(by_words) >= 16:
            self._cache, by_words = {}, {}
        if len(line) <= _MAX_CACHED_LINE:
            by_words[_fixed_words(line, layout)] = layout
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

    def _like_earlier_line(self, line: str, headings: tuple[str, ...], context: object) -> Layout:
        """With twenty unrounded values on each line, no two lines have the same shape, and parsing one takes 0.7 ms."""
        pieces = _DECIMAL.split(line)
        starts = [0, *accumulate(map(len, pieces))]
        pieces[2::3] = "\n" * (len(pieces) // 3)
        shape = "".join(pieces).encode().translate(ZEROED), len(pieces), context
        if earlier := self._parsed.get(shape):
            earlier_line, earlier_starts, earlier_layout = earlier

            def move(position: int) -> int:
                piece = bisect_right(earlier_starts, position) - 1
                return starts[piece] + position - earlier_starts[piece]

            layout = earlier_layout.moved(lambda span: (move(span[0]), move(span[1])))
            if _fixed_words(line, layout) == _fixed_words(earlier_line, earlier_layout):
                return layout
        layout = self._parse(line, headings)
        if len(self._parsed) >= _MAX_SHAPES:
            self._parsed = {}
        if len(line) <= _MAX_CACHED_LINE:
            self._parsed[shape] = line, starts, layout
        return layout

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


def _fixed_words(line: str, layout: Layout) -> tuple[str, ...]:
    return tuple(line[start:end] for start, end in layout.fixed)
