"""trial.preload, and the commands that it works for."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from kubesweep_api.base import FieldError

_MAX_MODULES = 64
_PYTHON = re.compile(r"(?:[^$]*/)?python(?:3(?:\.\d+)?)?")
# The options that leave Python running a script once, from its first line.
_OPTION = re.compile(r"-[bBdEIOPqRsSu]+|-[WX][^$]+")
_MODULE = re.compile(r"[^\W\d]\w{0,99}(?:\.[^\W\d]\w{0,99}){0,9}")


def _preload(value: object) -> object:
    if value in ("auto", "none"):
        return value
    if not isinstance(value, list | tuple) or not 0 < len(value) <= _MAX_MODULES:
        raise ValueError(
            f"got {value!r:.80}; write auto, none, or a list of 1 to {_MAX_MODULES} modules, as in [torch]"
        )
    for index, name in enumerate(value):
        if not isinstance(name, str) or not _MODULE.fullmatch(name) or name in ("auto", "none"):
            raise FieldError(
                (index,), f"got {name!r:.80}; write a module's name as `import` takes it, such as torch.optim"
            )
    return tuple(value)


Preload = Annotated[
    Literal["auto", "none"] | tuple[str, ...],
    PlainValidator(_preload),
    PlainSerializer(lambda value: value if isinstance(value, str) else list(value)),
    WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True}),
]


def python_of(argv: Sequence[str]) -> tuple[str, ...]:
    """The interpreter and its options, if the command is `python SCRIPT` or `python -m MODULE`."""
    if not argv or not _PYTHON.fullmatch(argv[0]):
        return ()
    index = 1
    while index + 1 < len(argv) and (argv[index] in ("-W", "-X") or _OPTION.fullmatch(argv[index])):
        index += 2 if argv[index] in ("-W", "-X") else 1
    python, rest = tuple(argv[:index]), argv[index:]
    runs_a_script = rest and (not rest[0].startswith("-") or (rest[0] == "-m" and len(rest) > 1))
    return python if runs_a_script and not any("$" in word for word in python) else ()


def check_preload(preload: Preload, argv: Sequence[str], *, nodes: int) -> None:
    if isinstance(preload, str):
        return
    if nodes > 1:
        raise FieldError(
            ("trial", "preload"), f"a trial on {nodes} nodes always starts in fresh interpreters; remove it"
        )
    if not python_of(argv):
        command = f"{' '.join(argv):.60}"
        remedy = "write the command as [python, train.py] or [python, -m, package.train], or remove this"
        raise FieldError(("trial", "preload"), f"modules cannot be preloaded for the command {command!r}; {remedy}")
