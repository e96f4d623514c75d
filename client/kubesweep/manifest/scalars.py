"""What an unquoted YAML value means to kubectl, whose rules are not exactly those of YAML 1.1 or 1.2."""

import math
import re
from decimal import Decimal

from kubesweep_api.values import Value

_WORDS: dict[str, Value | None] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "true", "on")),
        (False, ("n", "no", "false", "off")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGERS = (
    (re.compile(r"[-+]?(0|[1-9][0-9]{0,18})"), 10),
    (re.compile(r"[-+]?0[oO]?[0-7]+"), 8),
    (re.compile(r"[-+]?0[xX][0-9a-fA-F]+"), 16),
    (re.compile(r"[-+]?0[bB][01]+"), 2),
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def resolve(text: str) -> Value | None:
    """The value of unquoted `text`. Dates and times stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    # Underscores are ignored anywhere in a number, but only between digits if it starts with a point.
    digits = re.sub("(?<=[0-9])_(?=[0-9])" if text[0] == "." else "_", "", text)
    for pattern, base in _INTEGERS:
        if pattern.fullmatch(digits) and -(2**63) <= (whole := int(digits, base)) < 2**64:
            return whole if whole < 2**63 else float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # kubectl sends JSON, where a whole float is written, in its shortest digits, as an integer.
        return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 2**63 else number
    return text
