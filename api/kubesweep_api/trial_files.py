"""`trial.files`: config files with placeholders, which are written into ${trial.dir} before the trainer starts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field

from kubesweep_api.base import FieldError
from kubesweep_api.file_formats import FORMATS
from kubesweep_api.placeholders import PLACEHOLDER, substitute
from kubesweep_api.spelling import Passed, as_argument, as_literal

MAX_FILES = 16
MAX_NAME_BYTES = 255
# Of all files together. Each reaches the launcher as one argument, which Linux limits to 128 KiB.
MAX_BYTES = 64 * 1024


@dataclass(frozen=True, slots=True)
class _Slot:
    """A part of a file that holds placeholders. In YAML, JSON and TOML it is one scalar."""

    text: str
    is_bare: bool = False
    is_scalar: bool = True

    def filled(self, values: Mapping[str, Passed], texts: Mapping[str, str]) -> str:
        if self.is_bare and (whole := PLACEHOLDER.fullmatch(self.text)) and whole[1] in values:
            return as_literal(values[whole[1]])
        text = substitute(self.text, texts)
        return as_literal(text) if self.is_scalar else text


def fill_files(files: Mapping[str, str], values: Mapping[str, Passed]) -> dict[str, str]:
    texts = {name: as_argument(value) for name, value in values.items()}
    return {
        name: "".join(part if isinstance(part, str) else part.filled(values, texts) for part in _parts(name, text))
        for name, text in files.items()
    }


def check_filled_size(files: Mapping[str, str], longest: Mapping[str, int]) -> None:
    """`longest` has the most bytes that each placeholder can take. Paths start at `files`."""
    size = 0
    for name, text in files.items():
        for part in _parts(name, text):
            if isinstance(part, str):
                size += len(part.encode())
            else:
                size += len(as_literal(PLACEHOLDER.sub("", part.text)).encode())
                size += sum(longest[placeholder] for placeholder in PLACEHOLDER.findall(part.text))
    _check_size(size, "with their longest values the files")


@lru_cache(maxsize=256)
def _parts(name: str, text: str) -> tuple[str | _Slot, ...]:
    """The text, split into what stays as it is and what is filled in. Raises ValueError if it cannot be parsed."""
    placeholders = [match[0] for match in PLACEHOLDER.finditer(text)]
    if not placeholders:
        return (text,)
    if (find_scalars := FORMATS.get(PurePosixPath(name).suffix.lower())) is None:
        return (_Slot(text, is_scalar=False),)
    # Each placeholder becomes a plain word, which parses wherever a value can stand. No text contains its own hash.
    prefix, numbers = f"v{blake2b(text.encode(), digest_size=8).hexdigest()}", iter(range(len(placeholders)))
    marker = re.compile(f"{prefix}([0-9]+)v")
    marked = PLACEHOLDER.sub(lambda _: f"{prefix}{next(numbers)}v", text.removeprefix("\ufeff"))

    def unmarked(part: str) -> str:
        return marker.sub(lambda match: placeholders[int(match[1])], part)

    parts: list[str | _Slot] = []
    position = 0
    for span in find_scalars(marked, marker):
        parts += [unmarked(marked[position : span.start]), _Slot(unmarked(span.text), span.is_bare)]
        position = span.end
    return (*parts, unmarked(marked[position:]))


def _check_size(size: int, subject: str) -> None:
    if size > MAX_BYTES:
        raise FieldError(
            (), f"{subject} take {size:,} bytes, and the limit is {MAX_BYTES:,}; move fixed parts to the image"
        )


def _name_problem(name: str, names: set[str]) -> str | None:
    if any(part in ("", ".", "..") for part in name.split("/")):
        return "must be a path inside ${trial.dir}, such as config.yaml or conf/model.yaml, with no . or .. in it"
    if "${" in name or "\\" in name or not name.isprintable():
        return "has a placeholder, a backslash or a control character; use a fixed name, with / between folders"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"is longer than {MAX_NAME_BYTES} bytes; shorten it"
    if any(other.startswith(f"{name}/") for other in names):
        return "is also the folder of another file; rename one of them"
    return None


def _check_files(files: dict[str, str]) -> dict[str, str]:
    _check_size(sum(len(text.encode()) for text in files.values()), "the files")
    for name, text in files.items():
        if problem := _name_problem(name, set(files)):
            raise FieldError((name,), f"the name {name!r:.80} {problem}")
        if "\0" in text:
            raise FieldError((name,), "it has a NUL character; only text files can be written")
        try:
            _parts(name, text)
        except ValueError as error:
            kind = PurePosixPath(name).suffix[1:].upper().replace("YML", "YAML")
            remedy = "correct it, and put quotes around a placeholder that is part of a longer value"
            raise FieldError((name,), f"it is not valid {kind} ({error}); {remedy}") from None
    return files


Files = Annotated[
    dict[str, Annotated[str, Field(json_schema_extra={"maxLength": MAX_BYTES})]],
    Field(max_length=MAX_FILES),
    AfterValidator(_check_files),
]
