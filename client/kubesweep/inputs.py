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


def read_input(file: Path, *, max_mebibytes: int) -> bytes:
    with open_input(file) as stream:
        data = stream.read(max_mebibytes * 2**20 + 1)
    if len(data) > max_mebibytes * 2**20:
        raise InputError(f"{file}: larger than the limit of {max_mebibytes} MiB; leave out what is bulky")
    return data
