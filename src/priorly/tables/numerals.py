"""How numbers are spelt in text.

The *reading* of a cell is its value under one decimal mark: NaN if it is missing, infinite if it is no finite number.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from string import ascii_lowercase

import numpy as np

from priorly.errors import DataError
from priorly.numerics.arrays import Floats

MARKS = (".", ",")
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "#NULL!", "<NA>", "NaN", "nan", "NULL", "null"}).union(
    "." + letter for letter in ["", *ascii_lowercase]
)
"""SPSS writes #NULL! for Excel. SAS and Stata write a full stop, and Stata tells reasons apart as .a to .z."""
SPACES = " \t\n\v\f\r\u00a0\u2009\u202f"
STORED = "\x1e"
"""In the text of a sheet, it stands before a number that is stored as one, so that no decimal mark applies to it."""

_WORDS = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0} | dict.fromkeys(
    [*map(str.lower, MISSING), "-nan", "+nan"], math.nan
)
_AS_NAN = dict.fromkeys(MISSING, "nan")
_MINUSES = "−–"
_GROUPERS = {mark: " \u00a0\u2009\u202f'’" + other for mark, other in (".,", ",.")}
"""The characters that may group digits beside each decimal mark."""


def _numeral(mark: str) -> re.Pattern[str]:
    """Digits are grouped in threes, or the Indian way, as in 12,34,567."""
    sign, grouped = f"[-+{_MINUSES}]?", f"[1-9][0-9]{{0,2}}(?:[{_GROUPERS[mark]}][0-9]{{3}})+"
    if mark == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return re.compile(f"{sign}(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE]{sign}[0-9]+)?")


_NUMERALS = {mark: _numeral(mark) for mark in MARKS}
_PLAIN = {mark: str.maketrans(_MINUSES + mark, "-" * len(_MINUSES) + ".", _GROUPERS[mark]) for mark in MARKS}


def is_numeral(cell: str, mark: str) -> bool:
    return _NUMERALS[mark].fullmatch(cell) is not None


def read_cell(cell: str, mark: str) -> float:
    """The reading of one cell."""
    cell = cell.strip(SPACES)
    return float(cell.translate(_PLAIN[mark])) if is_numeral(cell, mark) else _WORDS.get(cell.lower(), math.inf)


def read_cells(cells: Sequence[str], mark: str) -> Floats:
    """The readings of many cells. On plain characters `float` follows the same rules, many times faster."""
    text = "".join(cells)
    if text.isascii() and "_" not in text and (mark == "." or "." not in text):
        for spelt in (cells, map(_AS_NAN.get, cells, cells)):
            with suppress(ValueError):
                plain = spelt if mark == "." else (cell.replace(",", ".") for cell in spelt)
                return np.fromiter(map(float, plain), float, len(cells))
    known = {cell: read_cell(cell, mark) for cell in set(cells)}
    return np.fromiter(map(known.__getitem__, cells), float, len(cells))


def no_number(name: str, index: int | None, text: str) -> DataError:
    """The refusal of a cell that holds no finite number."""
    text = text.strip(SPACES)
    point, comma = (is_numeral(text, mark) for mark in MARKS)
    overflows = (point or comma) and all(math.isinf(read_cell(text, mark)) for mark in MARKS)
    if overflows or text.lstrip("+-" + _MINUSES).lower() in ("inf", "infinity", "∞"):
        problem = "is infinite. Correct it, or leave the cell empty."
    elif point or comma:
        problem = f"is not a number with the decimal mark given. Try `--decimal {'.' if point else ','}`."
    elif re.search("[%$€£¥]", text):
        problem = "is not a number. Write the column as plain numbers, without signs for per cent or currency."
    elif re.fullmatch("-?[0-9]+:[0-9]{2}(?::[0-9.]+)?", text):
        problem = "is not a number, but a time or a duration. Write the column in one unit, such as seconds."
    else:
        problem = "is not a number. Correct it, or write NA if the value is missing."
        problem += f" In a model, labels can index an unknown, as in b[{name}]." * text[:1].isalpha()
    return DataError(f"{cell_named(name, index, text)} {problem}")


def cell_named(name: str, index: int | None, text: str) -> str:
    return f'In column `{name}`,{"" if index is None else f" row {index + 1},"} the value "{excerpt(text)}"'


def excerpt(text: str) -> str:
    """As much of a cell or a line as a refusal quotes."""
    text = text.replace(STORED, "").strip(" \n")
    return text if len(text) <= 60 else text[:57] + "..."
