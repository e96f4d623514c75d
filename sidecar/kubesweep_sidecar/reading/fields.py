"""Splits a line into labelled values. Nothing here depends on the digits of a value, so results can be reused."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kubesweep_sidecar.reading import vocabulary as known
from kubesweep_sidecar.reading.vocabulary import any_of

Span = tuple[int, int]

NUMBER = r"[-+]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+|(?i:nan|inf(?:inity)?+))"
# Fails where a number goes on: 12k, 1.2.3, 1,234, 10:30, 2026-03.
NUMBER_ENDS = r"(?!\w|[.,:'-][0-9])"
WORD_STARTS = r"(?<![\w./@-])"
# Only a few words start with a digit, such as "5-shot", "3D" and "2nd".
_LEADING_DIGITS = r"(?:[0-9]++-|[0-9](?=(?:D|st|nd|rd|th) ))?+"
WORD = rf"(?:{any_of(known.PARTS)} [0-9]++(?=:? [^\W\d])|{_LEADING_DIGITS}[^\W\d]\w*+(?:['./@+-]\w++)*+)"
WRAPPER = r"(?:[\w.]*(?:[Tt]ensor|[Aa]rray|float\d*|int\d*|Decimal)\(|<tf\.Tensor: [^>\r\n]{0,80}numpy=) *+"
# U+FF1A is the colon of Chinese and Japanese keyboards.
SEPARATOR = r"""\\?+["']?+[ \t]*+[=:\uff1a][ \t]*+"""
RULES = "|│┃"
# "1.5 M", but not "100 k=5" or "100 G loss".
SPACED_SUFFIX = r" (?:[kKM]|(?<=\.[0-9] )[BG])(?![\w'-]| ?[=]|:? ?[-0-9])"

_SPACE = rf"(?: (?:is|was)(?= [0-9]*\.[0-9]))?[ \t]++|[ \t]*+[{RULES}][ \t]*+(?=\S++\s*+(?:[{RULES}]|$))"
# A list counts only if it holds one number.
_OPENING = rf"(?:{WRAPPER})?(?:\[++ *+(?=[^\s,\]]{{1,40}}+ *+\])(?:{WRAPPER})?)?"
_ARROW = r"-++>|=++>|>>|[→⇒⟶➜]|to(?= [0-9]*+\.[0-9])"
_AVERAGE = r"(?i:avg|average|mean)[.:= ]{1,3}"
_VALUE = re.compile(
    rf"""(?:{SEPARATOR}(?:{_OPENING}|\\?["'])|(?P<spaced>{_SPACE})(?!\[ *+[0-9]++[\]/]){_OPENING})"""
    # "81/100 (81%)" gives its percentage, and "0.9 -> 0.6" its new value.
    rf"(?:[0-9]++/[0-9]++ \( *+(?=[0-9.]++ ?%\))|(?P<old>{NUMBER})%? *+(?:{_ARROW}) *+)?"
    rf"(?P<number>{NUMBER}){NUMBER_ENDS}(?!/[0-9])(?P<percent>%)?"
    rf"(?: *+\( *+(?:(?:{_AVERAGE})?(?P<bracket>(?![-+]){NUMBER})(?(percent)%?)|(?P<split>{any_of(known.SPLITS)}))\))?"
)
# A number that goes on after a space: "1 200.5", "1.2 k".
_SPACED_NUMBER = re.compile(
    rf"-?[0-9]{{1,3}}(?: [0-9]{{3}})++(?:\.[0-9]++|(?=\s*+(?:[,|]|\Z)))|{NUMBER}{SPACED_SUFFIX}"
)
_NO_NUMBER = re.compile(
    rf"""{SEPARATOR}(?:(?P<text>["']?[-+\u2212]?\.?[0-9]\S{{0,24}})|None\b|null\b|N/A\b)"""
    r"| (?P<spaced>[0-9]++,[0-9][0-9.,]*+)(?! [a-z])"
)
# What may follow a name within its label: "loss (ema)", "F1 score", "accuracy on 500 test images".
_AFTER_NAME = re.compile(
    rf"(?: ?\([\w %-]{{1,30}}\))?(?: {any_of(known.SPLITS | known.SUMMARIES | {'score', 'value'})}\b)?"
    rf"(?: {any_of(known.PREPOSITIONS)}(?: ++[\w%'/-]++(?:,[0-9]{{3}})*+){{1,8}}+)?(?={SEPARATOR})"
    r"| ?\([\w %-]{1,30}\)(?= ++[0-9]*\.[0-9])"
)
_COUNTED = re.compile(rf"\b{any_of(known.COUNTERS | {'fold'})} ++[0-9][0-9,/]*+|\b[0-9][0-9,]*+(?= )")
_OPENS_OBJECT = re.compile(r"""\\?["'] *: *[\["\\]*\Z""")
_SPLIT_AS_VALUE = re.compile(rf"\b(?:split|mode|phase|stage|subset)\W{{1,4}}({any_of(known.SPLITS)})\b")
# What sets a tag off from the label after it: "[aux] loss", "cat: loss", "cat - loss", "cat | loss".
_AFTER_TAG = re.compile(rf"[\])]:? ++\Z|:[ \t]++\Z|[ \t]++(?:-|[{RULES}])[ \t]++\Z")
# A phrase after these is a value or a unit: "optimizer: adam", "200 batches".
_BEFORE_VALUE = re.compile(r"(?:[:=] *+|(?<![:,.0-9])[0-9]++ )\Z")
# "camera 2 acc: 0.1" is not the bare "acc". The number may be a count that grows to "1,000" or "1.5k".
_NUMBERED_TAG = re.compile(r"(?<!\S)([^\W\d]++) ++[0-9][0-9,_/]*+(?:(?:\.[0-9]++)?[kKM])?:? \Z")
_MAX_TAG_WORDS = 3
_HAS_DIGIT = re.compile(r"\S*[0-9]\S*")
_BEST_COUNTER = re.compile(rf"(?i:best)_{any_of(known.COUNTERS)}\Z")
_NO_TAG = known.SUMMARIES | known.COUNTERS | known.TAGS | known.NOTICES | known.IGNORED | known.PROCESSES | {"lr"}
_HAS_SPLIT = re.compile(rf"(?<![^\W_]){any_of(known.SPLITS)}(?![a-zA-Z])")


@dataclass(frozen=True, slots=True, kw_only=True)
class Field:
    """One labelled value. In "[valid] top-5 acc: 0.9" the tag is "valid", the word "top-5" and the head "acc"."""

    head: str
    words: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # Words earlier on the line that make it a notice, such as "New best, saving".
    notice: tuple[str, ...] = ()
    # Whether the line names an epoch or a step before those words.
    counter_first: bool = False
    # None where the value is no plain number. `unreadable` is then its span, unless it is None or null.
    number: Span | None = None
    unreadable: Span | None = None
    # The second number of "0.9 (0.7)".
    bracket: Span | None = None
    # Only a space sets the number off, or words follow the head.
    loose: bool = False
    # Printed in a form that scripts use to repeat a report, such as "0.9 -> 0.6".
    may_repeat: bool = False
    # The line calls its values averages, as in "[Avg] loss: 0.4".
    is_average: bool = False


class Splitter:
    """`heads` are the last words of the names that are looked for, or whole names if they are not made of words."""

    def __init__(self, heads: Iterable[str], name_words: Iterable[str] = ()) -> None:
        self.heads = frozenset(heads)
        self.prose = known.PROSE.difference(name_words)
        self.literals = sorted((head for head in self.heads if not re.fullmatch(WORD, head)), key=len, reverse=True)
        literals = "".join(rf"{re.escape(literal)}(?!\w)|" for literal in self.literals)
        self.token = re.compile(rf"[{{}}]|{WORD_STARTS}(?:{literals}{WORD})")

    def split(self, line: str, headings: tuple[str, ...] = ()) -> "SplitLine":
        return SplitLine(self, line, headings)


class SplitLine:
    """One pass over a line, from left to right."""

    def __init__(self, splitter: Splitter, line: str, headings: tuple[str, ...]) -> None:
        self.fields: list[Field] = []
        self.word_spans: list[Span] = []
        # The key of each object that is open at this point.
        self.keys: list[tuple[str, ...]] = []
        self._splitter, self._line, self._headings = splitter, line, headings
        self._phrase: list[str] = []
        self._tag = found[1] if (found := _SPLIT_AS_VALUE.search(line)) else None
        # The phrase that the tag was taken from, without it: in "val loss: 1, loss: 2" the tag does not carry on.
        self._tag_source: list[str] | None = None
        self._other_tag: tuple[str, ...] = ()
        self._phrase_start = 0
        # Words that are a tag if the next phrase labels a value.
        self._lead: tuple[str, ...] = ()
        self._notice: tuple[str, ...] = ()
        self._record_head: str | None = None
        self._seen_counter = self._counter_first = False
        # Whether the phrase directly follows a number that only a space set off.
        self._may_be_prose = False
        self._scan()

    def _scan(self) -> None:
        line, position = self._line, 0
        while token := self._splitter.token.search(line, position):
            gap, word = line[position : token.start()], token[0]
            position = token.end()
            if word == "{":
                is_key = _OPENS_OBJECT.match(gap)
                self.keys.append(tuple(self._phrase) if is_key else ())
                self._phrase = [] if is_key else self._phrase
            is_abbreviated = gap == ". " and self._phrase and self._phrase[-1].lower() in known.ABBREVIATIONS
            if (gap != " " and not is_abbreviated) or word in "{}":
                self._end_phrase(gap)
            if word == "}":
                del self.keys[-1:]
            elif word != "{":
                position = self._take_word(token, gap)
        self._end_phrase(line[position:])

    def _take_word(self, token: re.Match[str], gap: str) -> int:
        """Returns where to go on."""
        word, start = token[0], token.start()
        if not self._phrase:
            self._phrase_start = start
        self._phrase.append(word)
        self.word_spans.append(token.span())
        position = self._take_value(token.end())
        # Neither "optimizer=adam" nor "took 3 min" is the start of the next label.
        is_unit = word == "min" and self.fields and self.fields[-1].head.lower() in known.DURATIONS
        if self._phrase == [word] and ((gap.endswith("=") and len(gap) == 1) or is_unit):
            self._note_context([word] if word.lower() in known.TAGS else [])
            self._phrase, self._may_be_prose, self._lead = [], False, ()
        return position

    def _end_phrase(self, following: str) -> None:
        """Handles a phrase that is not followed by a number."""
        phrase, self._phrase = self._phrase, []
        lowered = {word.lower() for word in phrase}
        # "accuracy 3 times" is a sentence. "loss 0.3 time 8ms" and "loss 0.3 saved" are not.
        labels_something = following.lstrip(" ")[:1] in tuple(":=[0123456789")
        if self._may_be_prose and phrase and not labels_something and not lowered <= known.NOTICES | known.IGNORED:
            self.fields.pop()
        self._may_be_prose = False
        self._note_context(phrase)
        self._lead = tuple(phrase) if self._is_tag(phrase, following) else ()
        # A cell or a tag that starts with a split, as in "train_inner | loss=3".
        if len(phrase) == 1 and following.startswith((" |", "]")) and _HAS_SPLIT.match(phrase[0]):
            self._tag, self._tag_source = phrase[0], None
        self._seen_counter |= not lowered.isdisjoint(known.COUNTERS) and labels_something

    def _is_tag(self, phrase: list[str], following: str) -> bool:
        if not (0 < len(phrase) <= _MAX_TAG_WORDS and _AFTER_TAG.match(following)):
            return False
        before = self._line[max(self._phrase_start - 20, 0) : self._phrase_start]
        if following[0] != ":" and (_BEFORE_VALUE.search(before) or (following[0] in "])" and before[-1:] not in "[(")):
            return False
        # "Epoch 3 | lr reduced | loss" and "Epoch 3 (warmup): loss" describe the epoch.
        if self._seen_counter and following[0] != ":" and following[1] != " ":
            return False
        # A word with a digit in it may be a host or a run, which differs between trials.
        return not any(word.lower() in _NO_TAG or _HAS_DIGIT.fullmatch(word) for word in phrase)

    def _note_context(self, words: list[str]) -> None:
        is_negated = any(word.lower() in ("no", "not", "without") for word in words)
        for word in words:
            if word.lower() in known.SPLITS:
                self._tag, self._tag_source = word, None
            elif word.lower() in known.TAGS:
                self._other_tag = (word,)
            elif word.lower() in known.NOTICES and not is_negated:
                self._counter_first = self._counter_first if self._notice else self._seen_counter
                self._notice += (word,)

    def _take_value(self, position: int) -> int:
        """If a value follows the phrase, records the field. Returns where to go on."""
        line, start, after = self._line, position, []
        if self._phrase[-1] in self._splitter.heads and (more := _AFTER_NAME.match(line, position)) and more[0]:
            after = re.findall(r"[\w'/-]+", _COUNTED.sub("", more[0]))
            if self._splitter.heads.isdisjoint(after[-1:]):
                start = more.end()
                # A number that ends the label is part of it: "accuracy for class 3".
                self.word_spans += [(start - len(word), start) for word in after[-1:] if more[0].endswith(word)]
            else:
                after = []
        if value := _VALUE.match(line, start):
            spaced = _SPACED_NUMBER.match(line, value.start("number"))
            if spaced and self._phrase[-1] in self._splitter.heads:
                loose = start > position or value["spaced"] is not None
                self.fields.append(replace(self._label(after), unreadable=spaced.span(), loose=loose))
            else:
                self._add_value(value, after, loose=start > position)
            return (spaced or value).end()
        if self._phrase[-1] in self._splitter.heads and (other := _NO_NUMBER.match(line, start)):
            span = other.span(other.lastgroup) if other.lastgroup else None
            self.fields.append(
                replace(self._label(after), unreadable=span, loose=start > position or bool(other["spaced"]))
            )
        return position

    def _add_value(self, value: re.Match[str], after: list[str], *, loose: bool) -> None:
        spaced, lowered = value["spaced"] is not None, [word.lower() for word in self._phrase]
        is_sentence = spaced and not self._splitter.prose.isdisjoint(lowered)
        if lowered[-1] in known.COUNTERS and self._phrase[-1] not in self._splitter.heads:
            # "best epoch 2" after the line's own epoch is one more value, and at its start a notice.
            skipped = known.NOTICES if self._seen_counter or self.fields else frozenset()
            self._note_context([word for word in self._phrase if word.lower() not in skipped])
            self._seen_counter, self._phrase, self._may_be_prose, self._lead = True, [], False, ()
            return
        if is_sentence or (spaced and lowered[-1] in known.TAGS and self._phrase[-1] not in self._splitter.heads):
            self._may_be_prose = self._may_be_prose and is_sentence
            self._end_phrase("")
            return
        if not spaced and (tag := self._numbered_tag()):
            self._lead = (tag,)
        field = self._label([*after, *filter(None, [value["split"]])], quoted=value[0][0] in "\\\"'")
        self.fields.append(
            replace(
                field,
                number=value.span("number"),
                bracket=value.span("bracket") if value["bracket"] else None,
                loose=loose or spaced,
                may_repeat=value["old"] is not None,
            )
        )
        self._may_be_prose = spaced and not (self._seen_counter and "." in value["number"])

    def _numbered_tag(self) -> str | None:
        found = _NUMBERED_TAG.search(self._line, max(self._phrase_start - 40, 0), self._phrase_start)
        if not found or len(self._phrase) > 1 or found[1].lower() in _NO_TAG or found[1] in self._splitter.heads:
            return None
        return found[1] if all(field.head == found[1] for field in self.fields) else None

    def _label(self, after: list[str], *, quoted: bool = False) -> Field:
        """Makes a field of the phrase, and notes what it means for the rest of the line."""
        phrase, self._phrase, self._may_be_prose = self._phrase, [], False
        head, words = phrase[-1], (*phrase[:-1], *after)
        self._other_tag, self._lead = self._lead or self._other_tag, ()
        tags = (*self._headings, *self._other_tag, *(word for key in self.keys for word in key))
        if self._tag and phrase != self._tag_source:
            tags += (self._tag,)
        if _HAS_SPLIT.search(" ".join((*words, head))):
            tags = tuple(tag for tag in tags if tag.lower() not in known.SPLITS)
        if not quoted and (own := [word for word in phrase[:-1] if word.lower() in known.SPLITS]):
            self._tag, self._tag_source = own[-1], [word for word in phrase if word not in own]
        # The rest of a line that opens with "Best acc: 0.9" describes that model too.
        notice = ("best",) if self._record_head not in (None, head) else ()
        is_record = "best" in map(str.lower, words) or _BEST_COUNTER.match(head)
        if is_record and not (self.fields or self._seen_counter or quoted):
            self._record_head = head
        return Field(head=head, words=words, tags=tags, notice=self._notice + notice, counter_first=self._counter_first)
