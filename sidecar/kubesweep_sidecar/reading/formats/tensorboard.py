"""Scalars in TensorBoard event files, decoded by tensorboardX. Importing this module loads numpy and protobuf."""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy
from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from kubesweep_sidecar.reading.steps import Values

# A record is its length, that length's checksum, an Event, and the Event's checksum.
_HEADER_BYTES = 12
_CHECKSUM_BYTES = 4
# Larger records are images, graphs and the like.
_MAX_SCALAR_BYTES = 64 * 1024
# By TensorFlow's DataType: float and double.
_PACKED = {1: struct.Struct("<f"), 2: struct.Struct("<d")}


def read_events(file: BinaryIO, size: int, tags: dict[str, str]) -> Iterator[tuple[int, float, int, Values]]:
    """Each whole record from the file's position on: where it ends, its time, its step, and the values of `tags`.

    `tags` maps a tag to the name to report it by. Raises ValueError where the file is damaged.
    """
    wanted = [tag.encode() for tag in tags]
    while len(header := file.read(_HEADER_BYTES)) == _HEADER_BYTES:
        end = file.tell() + int.from_bytes(_checked(header), "little") + _CHECKSUM_BYTES
        if end > size:
            return
        record = file.read(end - file.tell()) if end - file.tell() <= _MAX_SCALAR_BYTES else b""
        file.seek(end)
        yield (end, *_decode(_checked(record), tags)) if any(tag in record for tag in wanted) else (end, 0, 0, {})


def _checked(data: bytes) -> bytes:
    content = data[:-_CHECKSUM_BYTES]
    if masked_crc32c(content) != int.from_bytes(data[-_CHECKSUM_BYTES:], "little"):
        raise ValueError("a record is damaged")
    return content


def _decode(record: bytes, tags: dict[str, str]) -> tuple[float, int, Values]:
    try:
        event = Event.FromString(record)
    except DecodeError as error:
        raise ValueError(str(error)) from None
    scalars = ((tags[value.tag], _scalar(value)) for value in event.summary.value if value.tag in tags)
    return event.wall_time, event.step, {name: scalar for name, scalar in scalars if scalar is not None}


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return _shortest(value.simple_value)
    tensor = value.tensor
    numbers = [*tensor.float_val, *tensor.double_val]
    if (packed := _PACKED.get(tensor.dtype)) and len(tensor.tensor_content) == packed.size:
        numbers = list(packed.unpack(tensor.tensor_content))
    if len(numbers) != 1:
        return None
    return _shortest(numbers[0]) if tensor.dtype == 1 else float(numbers[0])


def _shortest(single: float) -> float:
    """The number that was logged: 0.1, rather than the 0.10000000149 that 32 bits make of it."""
    return float(str(numpy.float32(single)))
