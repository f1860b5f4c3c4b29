"""The types that Parquet lacks, which Arrow stores as plain integers and describes in the file's metadata.

The description is an Arrow IPC message in base 64. The slots below are those of Arrow's Message.fbs and Schema.fbs.
"""

import base64
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flatbuffers.number_types import Int16Flags, Uint8Flags
from flatbuffers.table import Table

_HEADER, _FIELDS, _TYPE_CODE, _TYPE, _METADATA, _VALUE, _UNIT = 8, 6, 8, 10, 16, 6, 4
_DURATION, _MILLISECOND = 18, 1


class ArrowType(NamedTuple):
    microseconds: float | None
    """In each tick, if it is a duration."""
    metadata: str
    """Which names an extension type."""


def arrow_types(message: bytes) -> list[ArrowType]:
    """By column; none if the message is damaged."""
    with suppress(ValueError, TypeError, LookupError, struct.error):
        content = base64.b64decode(message).removeprefix(b"\xff" * 4)[4:]
        start = Table(content, 0)
        return list(map(_described, _tables(_table(Table(content, start.Indirect(0)), _HEADER), _FIELDS)))
    return []


def _described(field: Table) -> ArrowType:
    texts = [pair.String(pair.Pos + at) for pair in _tables(field, _METADATA) if (at := pair.Offset(_VALUE))]
    duration = field.GetSlot(_TYPE_CODE, 0, Uint8Flags) == _DURATION
    unit = _table(field, _TYPE).GetSlot(_UNIT, _MILLISECOND, Int16Flags) if duration else None
    return ArrowType(None if unit is None else 1000.0 ** (2 - unit), str(texts))


def _table(owner: Table, slot: int) -> Table:
    return Table(owner.Bytes, owner.Indirect(owner.Pos + owner.Offset(slot)))


def _tables(owner: Table, slot: int) -> Iterator[Table]:
    if at := owner.Offset(slot):
        for index in range(owner.VectorLen(at)):
            yield Table(owner.Bytes, owner.Indirect(owner.Vector(at) + 4 * index))
