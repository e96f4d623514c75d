"""What all models have in common: camelCase on the wire, frozen in memory, and errors that name the field."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

Path = tuple[str | int, ...]
Json = dict[str, Any]


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class ManifestModel(Model):
    """A part of a manifest. An unknown field is an error, and null means unset, as it does to Kubernetes."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known and key not in cls.model_fields:
                raise FieldError((key,), f"unknown field; {suggest(str(key), known)}")
        return {key: value for key, value in data.items() if value is not None}


@dataclass
class FieldError(ValueError):
    """Something wrong with one field, and its remedy. Raised in a validator, `path` is relative to that model."""

    path: Path
    message: str

    @property
    def field(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that does not exist: the most similar name, or else a list of the names."""
    names = list(known)
    nearest = get_close_matches(word, names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"use one of: {', '.join(names[:20])}"


def field_errors_in(error: ValidationError) -> list[FieldError]:
    return [_as_field_error(details) for details in error.errors(include_url=False)]


def _as_field_error(details: ErrorDetails) -> FieldError:
    path, given = details["loc"], details["input"]
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, FieldError):
        return FieldError(path + cause.path, cause.message)
    if cause is not None:
        return FieldError(path, str(cause))
    shown = f"{given!r:.80}"
    match details["type"]:
        case "missing":
            return FieldError(path, "this field is required; add it")
        case "int_type" | "float_type" if isinstance(given, str):
            return FieldError(path, f"{shown} is text, not a number; write a number, without quotes")
        case "string_type" if isinstance(given, bool | int | float):
            return FieldError(path, f"YAML reads this as {shown}, not as text; put it in quotes")
        case "string_type" if isinstance(given, dict | list):
            return FieldError(path, f"got {shown}; write text here: in quotes, or as indented lines below a |")
        case "model_type" | "dict_type":
            return FieldError(path, f"got {shown}; write a mapping here, as in {{field: value}}")
        case "tuple_type" | "list_type":
            return FieldError(path, f"got {shown}; write a list here, as in [first, second]")
    return FieldError(path, f"got {shown}; {details['msg'].replace('Input should', 'it should')}")
