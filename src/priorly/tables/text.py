"""Bytes as text, with line feeds for line ends."""

import io
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def encoding_of(sample: bytes) -> str:
    """The encoding that a byte-order mark names, or else the first that decodes the sample; or a UnicodeError."""
    # No chunk is scored as prose, which a table is not: one in UTF-8 with a few symbols would score better in cp1252.
    match = from_bytes(sample, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise UnicodeError
    return match.encoding


def read_text(stream: IO[bytes], encoding: str, size: int = -1) -> Iterator[str]:
    """The text without its byte-order mark, in blocks of so many characters; or a UnicodeError."""
    with io.TextIOWrapper(stream, encoding.replace("utf_8", "utf_8_sig")) as reader:
        while text := reader.read(size):
            if "\0" in text:
                raise UnicodeError
            yield text


def decode(content: bytes) -> str | None:
    """The text; None if the bytes are not text."""
    try:
        return "".join(read_text(io.BytesIO(content), encoding_of(content)))
    except UnicodeError:
        return None
