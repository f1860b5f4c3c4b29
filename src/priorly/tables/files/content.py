"""The content of one file, in blocks, as often as it is asked for."""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from io import BufferedIOBase
from itertools import filterfalse
from typing import BinaryIO, cast

from priorly.errors import DataError
from priorly.tables.files.paths import STANDARD_INPUT
from priorly.tables.files.records import MAX_LINE
from priorly.tables.files.workspace import Workspace
from priorly.tables.text import encoding_of, read_text

BLOCK = 1 << 20
"""Bytes that are read at a time: a multiple of 4, the widest unit of an encoding."""
MAX_UNPACKED = 1_000_000_000
MAX_RATIO = 100
FORMATS = "Save the table as CSV in UTF-8, or as xlsx, Parquet or JSON Lines."
_UP_TO_ASCII = re.compile(rb"(?s)(?:..(?![\0-\x7f]{2})..)*+.{0,4}")


class Content:
    """A file, decompressed if it is gzip. What comes from a pipe is kept in the workspace."""

    def __init__(self, path: str, workspace: Workspace) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else path
        regular = path != STANDARD_INPUT and os.path.isfile(path)
        self.path = os.path.abspath(path) if regular else workspace.save(self._piped(path))
        self.done = 0.0
        """The share of the file that the latest pass has read."""
        with self._refusing(), open(self.path, "rb") as file:
            self.compressed = file.read(2) == b"\x1f\x8b"
        with self._open() as (_, stream):
            self.start = stream.read(100)
            self.size = self._unpacked(stream) if self.compressed else stream.seek(0, os.SEEK_END)
            """In bytes, after decompression."""

    def _unpacked(self, stream: BufferedIOBase) -> int:
        """Counted before any working copy is made, so that a small file cannot fill the disk."""
        limit = max(MAX_UNPACKED, MAX_RATIO * os.path.getsize(self.path))
        while stream.read(BLOCK):
            if stream.tell() > limit:
                raise DataError(
                    f"{self.name} unpacks to more than {MAX_UNPACKED:,} bytes and {MAX_RATIO} times its own size. "
                    "If that is meant, decompress it first."
                )
        return stream.tell()

    def text(self) -> Iterator[str]:
        try:
            with self._open() as (file, stream):
                size = max(os.fstat(file.fileno()).st_size, 1)
                for block in read_text(cast(BinaryIO, stream), self._encoding, BLOCK):
                    self.done = file.tell() / size
                    yield block
        except UnicodeError:
            raise DataError(
                f"{self.name} is binary, or text in an encoding that is not known or changes part way. {FORMATS}"
            ) from None

    def digest(self, extra: str = "") -> str:
        """The SHA-256 of the bytes as they are stored, followed by `extra`."""
        import hashlib

        with self._refusing(), open(self.path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(extra.encode())
        return digest.hexdigest()

    @cached_property
    def _encoding(self) -> str:
        """That of the first block that is not ASCII, taken up to two ASCII bytes so that no character is cut."""
        with self._open() as (_, stream):
            block = next(filterfalse(bytes.isascii, iter(partial(stream.read, BLOCK), b"")), b"")
            rest = _UP_TO_ASCII.match(stream.read(4 * MAX_LINE))
        return encoding_of(block + rest[0] if rest else block)

    @contextmanager
    def _open(self) -> Iterator[tuple[BinaryIO, BufferedIOBase]]:
        """The file, and its decompressed stream."""
        with self._refusing(), open(self.path, "rb") as file:
            file.seek(0)  # on some systems every opening of /dev/stdin shares one position
            if self.compressed:
                import gzip

                with gzip.GzipFile(fileobj=file) as stream:
                    yield file, stream
            else:
                yield file, file

    def _piped(self, path: str) -> Iterator[bytes]:
        if path == STANDARD_INPUT and not hasattr(sys.stdin, "buffer"):
            raise DataError("There is no standard input to read. Name a file.")
        with self._refusing(), nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as pipe:
            yield from iter(partial(pipe.read, BLOCK), b"")

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error}). Copy it again"
            raise DataError(f"{self.name} cannot be read: {cause}.") from None
