"""Columns of labels, with levels in an order that does not depend on the order of the rows."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from priorly.tables.aggregates import ranked
from priorly.tables.cells import as_array, distinct_texts, spell
from priorly.tables.numerals import MARKS, MISSING, is_numeral, read_cell
from priorly.tables.table import Labels

_WHOLE = re.compile(r"(-?[0-9]+)\.0+")
_TRUTHS = {"true": "1", "false": "0"}
_DIGITS = re.compile("([0-9]{1,100})")


class _Spelt(Sequence[str]):
    """Sorted numbers or dates, each spelt only when it is asked for."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        return _Spelt(self._values[index]) if isinstance(index, slice) else spell(self._values[index])

    def __iter__(self) -> Iterator[str]:
        return map(str, self._values.tolist()) if self._values.dtype.kind in "iu" else map(spell, self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} levels, from {list(self[:3])}>"


def to_labels(values: object) -> Labels:
    """Any list or array as labels, sorted by value if all are numbers, and otherwise in natural order."""
    array = as_array(values)
    if array.dtype.kind in "biufM":
        present = array == array
        distinct, inverse = ranked(array[present])
        codes = np.full(len(array), -1, dtype=np.intp)
        codes[present] = inverse
        return Labels(codes, _Spelt(distinct))
    texts, codes = distinct_texts(array)
    texts = [unicodedata.normalize("NFC", text) for text in texts]  # É is one character on Windows, two on macOS
    meanings = list(map(_meaning, texts))
    spellings = {meaning: text for text, meaning in sorted(zip(texts, meanings, strict=True)) if text not in MISSING}
    levels = _in_order(list(spellings.values()))
    places = {_meaning(level): place for place, level in enumerate(levels)}
    return Labels(np.array([places.get(meaning, -1) for meaning in meanings], dtype=np.intp)[codes], levels)


def _meaning(label: str) -> str:
    """Equal for the ways in which programs write one truth or one whole number: True, TRUE and 1; 2 and 2.0."""
    whole = _WHOLE.fullmatch(label) if label.endswith("0") else None
    return whole[1] if whole else _TRUTHS.get(label.lower(), label)


def find_label(levels: Sequence[str], label: str) -> int:
    """Its position, or -2, which no row has."""
    meaning = _meaning(label)
    return next((place for place, level in enumerate(levels) if _meaning(level) == meaning), -2)


def _in_order(levels: list[str]) -> list[str]:
    levels = sorted(levels)  # breaks the ties of the stable sorts below, as between 7 and 007
    for mark in MARKS:
        if all(is_numeral(level, mark) for level in levels):
            return sorted(levels, key=lambda level: read_cell(level, mark))
    return sorted(levels, key=natural)


def natural(level: str) -> str:
    """A key that ignores case and puts B2 before B10, by writing its length before each run of digits."""
    parts = _DIGITS.split(level.casefold())
    for index in range(1, len(parts), 2):
        digits = parts[index].lstrip("0")
        parts[index] = f"0{chr(len(digits))}{digits}"
    return "".join(parts)
