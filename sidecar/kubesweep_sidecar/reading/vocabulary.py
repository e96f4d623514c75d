"""The words that change what a printed number means. All are in lower case."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SPLITS = _words("train training trn val valid validation validate validating test testing eval evaluation dev holdout")
# Like a split, these belong to the labels that follow them on a line: "[ema] acc: 0.9".
TAGS = SPLITS | _words("ema swa teacher student")
# A number after one of these is part of the label, as in "top 5 accuracy".
PARTS = _words("top class task layer head label category client dataset level domain stage expert agent branch")
COUNTERS = _words("epoch ep step steps iter iters iteration it batch round update updates episode global_step")
PROCESSES = _words("rank worker gpu node proc process pid")

# The value is a best so far, or was measured earlier. Anywhere before a value, these mark the line as a notice: a line
# that repeats a value and is not a new report.
RECALLS = _words(
    "best lowest highest improved improvement loaded loading restored restoring resumed resuming reverting "
    "selected chosen kept optimal record better decreased increased"
)
# Notices that a script may also print as its only report, and its settings. A line without them is preferred.
ASIDES = _words("saving saved wrote writing storing stored checkpoint checkpointing namespace config args")
NOTICES = RECALLS | ASIDES
# In a label, these mean that the value is no measurement of the metric.
NOT_MEASURED = _words(
    "max min maximum minimum top peak worst std stdev stddev sd var variance deviation stderr sem ci spread "
    "smallest largest previous prev old initial target baseline threshold expected chance delta"
)
# What a script calls the mean over its folds.
SUMMARIES = _words("mean avg average averaged overall final cv cross-validation cross-validated oof")
# A full stop after one of these does not end the label.
ABBREVIATIONS = NOT_MEASURED | _words("aux avg val valid dev eval reg opt dec enc gen disc")
DURATIONS = _words("time took elapsed eta duration")

# These may follow a metric's name within its label, as in "accuracy on the test set".
PREPOSITIONS = _words("of on over for at after in across")
# In front of a number that only a space sets off, these mark a sentence.
PROSE = PREPOSITIONS | _words(
    "a an to if when until unless will would should must may can not no than below above under by from with every "
    "is are be has have use using"
)
# Log levels, units and filler. They do not tell two labels apart.
IGNORED = (
    PREPOSITIONS
    | _words("info debug warning warn notice the an and with is set")
    | _words("s ms us sec secs second seconds mins minutes it/s s/it mb gb mib gib")
)


def any_of(words: frozenset[str]) -> str:
    """A regular expression for any of the words, in any case."""
    return f"(?i:{'|'.join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))})"
