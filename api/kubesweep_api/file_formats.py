"""Finds the scalars of a YAML, JSON or TOML text that contain a marker, so that each can be replaced as a whole."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

MAX_DEPTH = 64

_BASIC_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TOML_STRING = rf'''"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{{3,5}}|\'\'\'[\s\S]*?'{{3,5}}|{_BASIC_STRING}|'[^'\n]*+\''''
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{MAX_DEPTH}}}")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    end: int
    text: str
    """The scalar's value, with its quotes, escapes and indentation resolved."""
    is_bare: bool


def yaml_scalars(text: str, marker: re.Pattern[str]) -> Iterator[Span]:
    try:
        depth = 0
        for event in yaml.parse(text, Loader=yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ValueError(_TOO_DEEP)
    except yaml.MarkedYAMLError as error:
        raise ValueError(
            f"{error.problem} at line {error.problem_mark.line + 1 if error.problem_mark else 1}"
        ) from None
    except yaml.YAMLError:
        raise ValueError("it has a control character") from None
    # Tokens rather than events, because an event's span includes the scalar's anchor and tag.
    tokens: Iterator[Any] = yaml.scan(text, Loader=yaml.CBaseLoader)
    for token in tokens:
        if token.id == yaml.ScalarToken.id and marker.search(token.value):
            start = token.start_mark.index
            # The span of a block scalar includes the line breaks after it, which the next key needs.
            end = start + len(text[start : token.end_mark.index].rstrip(" \t\r\n"))
            yield Span(start, end, token.value, token.plain)


def json_scalars(text: str, marker: re.Pattern[str]) -> Iterator[Span]:
    tokens = list(re.finditer(f'(?P<bare>{marker.pattern})|{_BASIC_STRING}|".*', text))
    _check_syntax(text, tokens, json.loads)
    return _spans(tokens, marker, json.loads)


def toml_scalars(text: str, marker: re.Pattern[str]) -> Iterator[Span]:
    pattern = re.compile(f"""(?P<bare>{marker.pattern})|(?P<comment>#.*)|{_TOML_STRING}|["'].*""")
    # tomllib's time and memory grow with the square of a dotted key's length.
    if _LONG_DOTTED_KEY.search(pattern.sub("", text)):
        raise ValueError(_TOO_DEEP)
    tokens = [token for token in pattern.finditer(text) if not token["comment"]]
    _check_syntax(text, tokens, tomllib.loads)
    return _spans(tokens, marker, lambda string: tomllib.loads(f"value = {string}")["value"])


def _check_syntax(text: str, tokens: list[re.Match[str]], parse: Callable[[str], object]) -> None:
    """Parses the text with each bare marker turned into a string of the same length."""
    characters = list(text)
    for token in tokens:
        if token["bare"]:
            characters[token.start()] = characters[token.end() - 1] = '"'
    try:
        parse("".join(characters))
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError as error:
        # Columns are left out, since a marker is not as long as the placeholder that it stands for.
        raise ValueError(re.sub(r",? column \d+( \(char \d+\))?", "", str(error))) from None


def _spans(tokens: list[re.Match[str]], marker: re.Pattern[str], decode: Callable[[str], str]) -> Iterator[Span]:
    for token in tokens:
        if marker.search(token[0]):
            is_bare = bool(token["bare"])
            yield Span(token.start(), token.end(), token[0] if is_bare else decode(token[0]), is_bare)


FORMATS = {".yaml": yaml_scalars, ".yml": yaml_scalars, ".json": json_scalars, ".toml": toml_scalars}
