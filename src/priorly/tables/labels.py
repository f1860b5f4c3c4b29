"""The one rule for labels: which spellings are the same label, and in what order the levels of a column stand."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.numerics.arrays import Floats, Integers
from priorly.tables.aggregates import ranked
from priorly.tables.cells import as_array, distinct_texts, spell
from priorly.tables.numerals import MARKS, MISSING, is_numeral, read_cell
from priorly.wording import listing

CASES = ("keep", "ignore")
ABSENT = -2
"""The position of a label that is not among the levels. No row has it, since an empty cell has -1."""

_WHOLE = re.compile(r"(?:-(?=0\.))?(-?[0-9]+)\.0+")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?(?:Z|[-+]\d\d:?\d\d)?")
_SCIENTIFIC = re.compile(r"-?[1-9](?:\.[0-9]+)?[eE][-+][0-9]{2}")
_ROUNDED = re.compile(r"^-?[1-9][.,][0-9]{4,}[eE]\+(?:1[1-9]|[2-9][0-9])$", re.MULTILINE)
"""How a spreadsheet shows a whole number of twelve digits or more, and Python a float of seventeen."""
_TRUTHS = {"true": "1", "false": "0"}
_DIGITS = re.compile("([0-9]{1,100})")


def meaning(label: str, case: str | None = None) -> str:
    """Equal for the ways in which programs write one value: True, TRUE and 1; 2 and 2.0; 1e+05 and 100000; a date
    and its midnight.

    Commas join the labels of several columns, and the rule holds for each.
    """
    if "," in label:
        return ",".join(meaning(part, case) for part in label.split(","))
    if label[-1:].isdigit():
        if whole := _WHOLE.fullmatch(label):
            return whole[1]
        if _SCIENTIFIC.fullmatch(label):
            return spell(Decimal(label))
    if ":" in label and _MOMENT.fullmatch(label):
        with suppress(ValueError, OverflowError):
            return spell(datetime.fromisoformat(label))
    label = unicodedata.normalize("NFC", label)  # É is one character on Windows, and two on macOS.
    return _TRUTHS.get(label.lower(), label.casefold() if case == "ignore" else label)


def is_number(label: str) -> bool:
    return any(is_numeral(_TRUTHS.get(label.lower(), label), mark) for mark in MARKS)


class Levels(Sequence[str]):
    """Distinct labels in order. Numbers and dates are spelt only when they are asked for."""

    def __init__(self, values: Sequence[str] | NDArray[Any], case: str | None = None) -> None:
        """`case` is the user's choice about letter case, if there was one."""
        self.values, self.case = values, case

    @classmethod
    def of(cls, levels: Sequence[str], case: str | None = None) -> Levels:
        return levels if isinstance(levels, Levels) else cls(levels, case)

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        return Levels(self.values[index], self.case) if isinstance(index, slice) else spell(self.values[index])

    def __iter__(self) -> Iterator[str]:
        if not isinstance(self.values, np.ndarray):
            return iter(self.values)
        return map(str, self.values.tolist()) if self.values.dtype.kind in "iu" else map(spell, self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} levels, from {list(self[:3])}>"

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self)}

    @cached_property
    def _by_meaning(self) -> dict[str, int]:
        return {meaning(level, self.case): position for level, position in self._by_spelling.items()}

    def find(self, label: str) -> int:
        """Its position, or `ABSENT`."""
        if label in self._by_spelling:
            return self._by_spelling[label]
        return self._by_meaning.get(meaning(label, self.case), ABSENT)

    @cached_property
    def _by_likeness(self) -> dict[tuple[object, ...], str]:
        return {self._likeness(level): level for level in self}

    def _likeness(self, label: str) -> tuple[object, ...]:
        parts = [label] if is_numeral(label, ",") else label.split(",")
        plain = [part.replace(",", ".") for part in parts]
        fold = "keep" if self.case == "keep" else "ignore"
        return tuple(Decimal(p) if re.fullmatch(r"-?[0-9]*\.?[0-9]+", p) else meaning(p, fold) for p in plain)

    def look_alike(self, label: str) -> str | None:
        """A level that someone who wrote this label may well have meant: 0.50 for 0.5, 007 for 7, North for north."""
        return self._by_likeness.get(self._likeness(label))

    @cached_property
    def _kinds(self) -> set[bool]:
        return set(map(is_number, self))

    def is_of_other_kind(self, label: str) -> bool:
        """Whether it is a number among texts or a text among numbers, as a code is among its value labels."""
        return self._kinds == {not is_number(label)}

    @property
    def may_be_split(self) -> bool:
        """Whether two of these could be one label, as two sources spell it."""
        return len(self._kinds) > 1 or len(self._by_likeness) < len(self)

    @cached_property
    def twins(self) -> tuple[str, str] | None:
        """Two levels that differ only by letter case."""
        if isinstance(self.values, np.ndarray):
            return None
        firsts: dict[str, str] = {}
        for level in self.values:
            if (first := firsts.setdefault(level.casefold(), level)) != level:
                return first, level
        return None


class Labels(NamedTuple):
    """A column of labels: each row's position in `levels`, or -1 where the cell is empty."""

    codes: Integers
    levels: Sequence[str]

    def under(self, case: str | None) -> Labels:
        """With the user's choice about letter case."""
        if (levels := Levels.of(self.levels)).case == case:
            return self
        if case != "ignore" or not levels.twins:
            return Labels(self.codes, Levels(levels.values, case))
        places, merged = merge_spellings(levels, case)
        return Labels(np.append(places, -1)[self.codes], merged)

    def settled(self, column: str, case: str | None) -> Labels:
        """The same, and a refusal where a choice is needed and has not been made."""
        if case is None and (twins := Levels.of(self.levels).twins):
            raise DataError(
                f'The column `{column}` has the labels "{twins[0]}" and "{twins[1]}", which differ only by letter '
                "case. If they are one label, give --case ignore; if they are two, --case keep (`case=` in Python)."
            )
        return self.under(case)


def with_nan(codes: Integers) -> Floats:
    """Positions as a column of numbers, in which an empty cell is NaN."""
    return np.where(codes < 0, np.nan, codes)


def without_nan(positions: Floats) -> Integers:
    return np.nan_to_num(positions, nan=-1).astype(np.intp)


def refuse_rounded(column: str, levels: Sequence[str]) -> None:
    """Long identifiers that have been through floating point have lost their last digits, and some have merged."""
    values = Levels.of(levels).values
    ends = [*levels[:1], *levels[-1:]] if isinstance(values, np.ndarray) else values
    if rounded := _ROUNDED.search("\n".join(ends)):
        raise DataError(
            f"The column `{column}` has the label {rounded[0]}, a long number that has been rounded, so different "
            "labels may have become one. Keep such labels as text or as integers, from their source on."
        )


def refuse_respelt(column: str, known: Sequence[str], new: Sequence[str], source: str, case: str | None) -> None:
    """Refuse labels that may be known ones as another source spells them. Rows with both show that they are not."""
    known, new = Levels(list(known), case or "keep"), Levels(list(new), case or "keep")  # `settled` sees to case.
    fresh = [label for label in new if known.find(label) < 0]
    for label in fresh:
        if (alike := known.look_alike(label)) and new.find(alike) < 0:
            doubt = f"which looks like the known {alike}"
        elif len(fresh) == len(new) and known.is_of_other_kind(label):
            doubt, alike = f"which is unlike the known ones, {listing(known)}", known[0]
        else:
            continue
        raise DataError(
            f"In {source}, `{column}` has the label {label}, {doubt}. Write each label as before. If it really is "
            f"another, add a row there with the label {alike}; its observations may be empty."
        )


def to_labels(values: object) -> Labels:
    """Any list or array as labels, sorted by value if all are numbers, and otherwise in natural order."""
    array = as_array(values)
    if array.dtype.kind in "biufM":
        present = array == array
        distinct, inverse = ranked(array[present])
        codes = np.full(len(array), -1, dtype=np.intp)
        codes[present] = inverse
        return Labels(codes, Levels(distinct))
    texts, codes = distinct_texts(array)
    # Stata's .a to .z are missing, unless they stand among such labels as .py and .txt.
    endings = any(text[0] == "." and text[1:].isalpha() for text in texts if text not in MISSING)
    given = np.array(
        [text not in MISSING or (endings and text[:1] == "." and len(text) > 1) for text in texts], dtype=bool
    )
    places = np.full(len(texts), -1, dtype=np.intp)
    places[given], levels = merge_spellings(list(compress(texts, given)))
    return Labels(places[codes], levels)


def merge_spellings(spellings: Sequence[str], case: str | None = None, apart: int = 0) -> Labels:
    """Each label takes one of its spellings, whatever their order: under `ignore`, North before NORTH and north.

    The first `apart` stay apart, as a saved fit has them that was made under an earlier rule.
    """
    texts = [unicodedata.normalize("NFC", text) for text in spellings]
    meanings = [meaning(text, case) for text in texts]
    if len(set(meanings[:apart])) < apart:
        texts, first = list(spellings), Levels(spellings[:apart], case)
        meanings = [f"{first.find(text)} {key}" for text, key in zip(texts, meanings, strict=True)]
    ranking = sorted(zip(texts, meanings, strict=True))
    if case == "ignore":
        ranking.sort(key=lambda pair: pair[0].istitle())
    chosen = {text: key for key, text in {key: text for text, key in ranking}.items()}
    levels = _in_order(list(chosen))
    places = {chosen[level]: place for place, level in enumerate(levels)}
    return Labels(np.array([places[key] for key in meanings], dtype=np.intp), Levels(levels, case))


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
