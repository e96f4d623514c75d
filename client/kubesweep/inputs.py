"""Opens a file that the user named."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from kubesweep.errors import InputError


@contextmanager
def open_input(file: Path) -> Iterator[BinaryIO]:
    """`-` is standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if file == Path("-") else file.open("rb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; give the path of a file that you can read") from None


def read_text(file: Path, *, max_mebibytes: int) -> str:
    with open_input(file) as stream:
        data = stream.read(max_mebibytes * 2**20 + 1)
    if len(data) > max_mebibytes * 2**20:
        raise InputError(f"{file}: larger than the limit of {max_mebibytes} MiB; make it smaller")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}:{line}: this is not UTF-8 text; save the file with the encoding UTF-8") from None
