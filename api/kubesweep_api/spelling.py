"""How a value is written for a trainer: in an argument, in a variable and in a config file."""

import json
import re
from decimal import Decimal

from kubesweep_api.parameters import Parameter
from kubesweep_api.values import Value, canonical

# A value with the type that the trainer is to see. Unlike in a stored Trial, a float may be whole.
Passed = Value | list["Passed"] | dict[str, "Passed"]

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
# JSON allows these in a string. YAML and TOML forbid some, and YAML reads the others as line breaks.
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def as_passed(parameter: Parameter, value: Value) -> Passed:
    if parameter.pass_as == "list" and parameter.shape is None:
        return [_item(word) for word in as_argument(value).split()]
    is_float = parameter.type == "float" or parameter.pass_as == "float"
    return float(value) if is_float and not isinstance(value, bool | str) else canonical(value)


def as_argument(value: Passed) -> str:
    return value if isinstance(value, str) else as_literal(value)


def as_literal(value: Passed) -> str:
    """Text that JSON, YAML and TOML all read as this value. (TOML has another syntax for a mapping.)"""
    match value:
        case str():
            return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
        case float():
            # Without an exponent: PyYAML reads 1e-05 as a string, and argparse reads -4e-05 as a flag.
            digits = format(Decimal(repr(value)), "f")
            return digits if "." in digits else f"{digits}.0"
        case list():
            return f"[{','.join(map(as_literal, value))}]"
        case dict():
            return "{" + ",".join(f"{as_literal(key)}:{as_literal(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def _item(word: str) -> Value:
    item: Value = json.loads(word) if _NUMBER.fullmatch(word) or word in ("true", "false") else word
    return item
