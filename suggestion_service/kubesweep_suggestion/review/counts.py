"""Floats that are probably counts. A search spends trials on 6.2 and 6.4 layers, which the script trains alike."""

import re
from collections.abc import Sequence

from kubesweep_api.parameters import Parameter

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_COUNTING_PREFIXES = frozenset({"n", "num", "nb", "number"})
# The last word of a name says what it is: layer_decay is a decay, and batch_size a size.
_COUNTED = re.compile(
    r"n?(layer|unit|head|block|epoch|step|filter|channel|neuron|node|tree|estimator|neighbou?r|round|iteration|expert)s"
    r"|leaves|depth|width|hidden|dims?|count|batch|batchsize|bs|patience|rank|stride|kernel|iters?|len|length"
)
_SIZED = re.compile(r"batch|hidden|kernel|layer|embed(ding)?|emb|window|vocab|patch|beam|buffer|leaf|image|pool")


def named_like_counts(parameters: Sequence[Parameter]) -> list[str]:
    return [parameter.name for parameter in parameters if _has_whole_bounds(parameter) and _counts(parameter.name)]


def rounding_warning(names: Sequence[str], evidence: str) -> dict[str, str]:
    if not names:
        return {}
    subject = names[0] if len(names) == 1 else f"each of {', '.join(names)}"
    return {
        "RoundedFloat": f"a float looks like an integer that the script rounds: {subject} {evidence}; "
        "write type: int, so that no trial repeats another (or, if fractions do matter, set a step)"
    }


def is_continuous(parameter: Parameter) -> bool:
    return parameter.type == "float" and parameter.step is None and parameter.min != parameter.max


def _has_whole_bounds(parameter: Parameter) -> bool:
    low, high = parameter.min or 0.0, parameter.max or 0.0
    return is_continuous(parameter) and low.is_integer() and high.is_integer() and 0 <= low <= high - 2


def _counts(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name.rpartition(".")[2])]
    match words:
        case [] | ["log", *_]:
            return False
        case [*_, what, "size"] if _SIZED.fullmatch(what):
            return True
    return words[0] in _COUNTING_PREFIXES or bool(_COUNTED.fullmatch(words[-1]))
