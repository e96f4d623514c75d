"""Decides which of the labels that a script prints a metric's name stands for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from kubesweep_sidecar.protocol import AMBIGUOUS_NAME
from kubesweep_sidecar.reading import vocabulary as known
from kubesweep_sidecar.reading.fields import WORD, Field
from kubesweep_sidecar.reading.steps import Steps

MAX_LABEL_LENGTH = 128
_MAX_RIVALS = 12
# Words that change from line to line: "epoch3", "model_3.pt", "第3轮".
_COUNTED = known.any_of(known.COUNTERS | known.PROCESSES | {"e", "fold"})
_NUMBERED = re.compile(rf"(?:{_COUNTED}[_-]?[0-9]+|(?=.*[0-9]).*[./\u3000-\U0001ffff].*)\Z")
_UNKNOWN_WEAKNESS = 99


@dataclass(frozen=True, slots=True)
class Label:
    """A printed label that holds all of a name's words."""

    # The words that it has besides the name's.
    extra: frozenset[str]
    # Orders labels with the same words: "val loss: 1" fits better than "[val] loss: 1", and that than "val loss 1".
    weakness: int
    # Given as a name, this selects the label.
    text: str = field(compare=False)


def telling_words(words: Iterable[str]) -> dict[str, str]:
    """Those that tell labels apart, from lower case to the printed form."""
    return {word.lower(): word for word in words if word.lower() not in known.IGNORED and not _NUMBERED.match(word)}


def text_of(found: Field, notice: tuple[str, ...] = ()) -> str:
    return " ".join((*telling_words((*notice, *found.tags, *found.words)).values(), found.head))[-MAX_LABEL_LENGTH:]


class Name:
    """A metric as the manifest names it. One that is not made of words, such as "mAP50(B)", is matched as a whole."""

    def __init__(self, text: str, *, is_holdout: bool = False) -> None:
        words = re.findall(WORD, text)
        *front, head = words if " ".join(words) == text else [text]
        self.text, self.head = text, str(head)
        self.words = frozenset(word.lower() for word in front)
        # A holdout is often measured once, on the best model.
        self._refused = known.NOT_MEASURED if is_holdout else known.NOT_MEASURED | known.RECALLS

    def fit(self, found: Field, notice: tuple[str, ...]) -> Label | None:
        own = {word.lower() for word in found.words}
        context = {word.lower() for word in (*notice, *found.tags)}
        if found.head != self.head or not self.words <= own | context:
            return None
        extra = frozenset(telling_words(own | context)) - self.words
        # A name such as "best acc" asks for the notice.
        refused = self._refused if self.words.isdisjoint(known.RECALLS) else known.NOT_MEASURED
        # Also as part of a word, as in "best-so-far", but not of "top-5".
        parts = {part for word in extra if not word[-1].isdigit() for part in re.split("[-_]", word)}
        if not parts.isdisjoint(refused):
            return None
        return Label(
            extra, 4 * found.loose + 2 * (not self.words <= own) + (not found.is_average), text_of(found, notice)
        )


class Binding:
    """The label that a name reads: of those seen, the one whose words are in all the others."""

    def __init__(self, name: Name, steps: Steps, earlier: str | None = None) -> None:
        """`earlier` is a label that another attempt or trial has read under this name."""
        self.name = name
        self.label: Label | None = None
        self._steps = steps
        self._rivals: list[Label] = []
        self._is_objective = name.text == steps.reading.objective
        if earlier:
            extra = frozenset(telling_words(re.findall(WORD, earlier.removesuffix(name.head)))) - name.words
            self.see(Label(extra, _UNKNOWN_WEAKNESS, earlier))

    def see(self, label: Label) -> None:
        if label in self._rivals or any(self._is_closer(rival, label) for rival in self._rivals):
            return
        self._rivals = [*(rival for rival in self._rivals if not self._is_closer(label, rival)), label][:_MAX_RIVALS]
        before, self.label = self.label, label if len(self._rivals) == 1 else None
        if before and before.weakness != _UNKNOWN_WEAKNESS:
            self._steps.retract(self.name.text)
        if self._is_objective:
            self._steps.label = self.label.text if self.label else None
        if self.label:
            self._steps.warnings.pop(self._warning_kind, None)
        else:
            self.warn_of_ambiguity(f"fits {', '.join(repr(rival.text) for rival in self._rivals)} equally")

    def warn_of_ambiguity(self, problem: str, remedy: str = "to one of these") -> None:
        is_holdout = self.name.text == self._steps.reading.holdout
        setting = "objective.metric" if self._is_objective else "objective.holdout" if is_holdout else "metrics.extra"
        self._steps.warnings[self._warning_kind] = (
            f"{self.name.text!r} {problem}, so no value was read; set {setting} {remedy}."
        )

    @property
    def _warning_kind(self) -> str:
        return AMBIGUOUS_NAME if self._is_objective else "AmbiguousExtra"

    def _is_closer(self, one: Label, other: Label) -> bool:
        # A script's own mean over its folds is preferred to the folds.
        if ("fold" in one.extra) != ("fold" in other.extra) or self._steps.folds.several:
            is_mean = not one.extra.isdisjoint(known.SUMMARIES) and other.extra.isdisjoint(known.SUMMARIES)
            if is_mean and one.extra - known.SUMMARIES <= other.extra:
                return True
            if one.extra.isdisjoint(known.SUMMARIES) and other.extra - known.SUMMARIES <= one.extra - {"fold"}:
                return one.extra < other.extra and other.extra.isdisjoint(known.SUMMARIES)
        return one.extra < other.extra or (one.extra == other.extra and one.weakness < other.weakness)
