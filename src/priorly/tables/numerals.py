"""How numbers are spelt in text, and which decimal mark a column uses.

A *reading* of a column is its values under one decimal mark: NaN where a cell is missing, and infinite where it is
no finite number. Python and SQL build their readings from the same patterns.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.numerics.arrays import Floats

MARKS = (".", ",")
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "#NULL!", "<NA>", "NaN", "nan", "NULL", "null"}).union(
    "." + letter for letter in ["", *ascii_lowercase]
)
"""SPSS writes #NULL! for Excel. SAS and Stata write a full stop, and Stata tells reasons apart as .a to .z."""
WORDS = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0} | {word.lower(): math.nan for word in sorted(MISSING)}
SPACES = " \t\n\r\u00a0\u2009\u202f"
MINUSES = "−–"

_GROUPERS = " \u00a0\u2009\u202f'’"


def groupers(mark: str) -> str:
    """The characters that may group digits beside this decimal mark."""
    return _GROUPERS + ("," if mark == "." else ".")


def numeral(mark: str) -> str:
    """The pattern of a number. Digits are grouped in threes, or the Indian way, as in 12,34,567."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{groupers(mark)}][0-9]{{3}})+"
    if mark == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return f"[-+{MINUSES}]?(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+{MINUSES}]?[0-9]+)?"


_NUMERALS = {mark: re.compile(numeral(mark)) for mark in MARKS}
_PLAIN = {mark: str.maketrans(MINUSES + mark, "-" * len(MINUSES) + ".", groupers(mark)) for mark in MARKS}


def is_numeral(cell: str, mark: str) -> bool:
    return _NUMERALS[mark].fullmatch(cell) is not None


def read_cell(cell: str, mark: str) -> float:
    """The reading of one cell."""
    cell = cell.strip(SPACES)
    return float(cell.translate(_PLAIN[mark])) if is_numeral(cell, mark) else WORDS.get(cell.lower(), math.inf)


def read_cells(cells: Sequence[str], mark: str) -> Floats:
    """The reading of a column. On plain characters `float` follows the same rules, many times faster."""
    if mark == "." and re.fullmatch("[-+0-9.eE ]*", "".join(cells)):
        with suppress(ValueError):
            return np.fromiter(map(float, cells), float, len(cells))
    known = {cell: read_cell(cell, mark) for cell in set(cells)}
    return np.fromiter(map(known.__getitem__, cells), float, len(cells))


class Signs(NamedTuple):
    """What a column's readings show, each as the index of the first such cell, or None."""

    faults: Mapping[str, int | None]
    """For each mark, a cell that is no finite number under it."""
    hopeless: int | None
    """A cell that is none under any mark."""
    differs: int | None
    """A cell whose value depends on the mark."""


def settle(
    readings: Mapping[str, Mapping[str, Floats]], cell: Callable[[str, int], str], usual: str | None
) -> dict[str, Floats]:
    """Choose each column's reading, or refuse; `cell` gives the text at a column and an index."""
    marks = choose_marks({name: _signs(column) for name, column in readings.items()}, cell, usual)
    return {name: readings[name][mark] for name, mark in marks.items()}


def _signs(column: Mapping[str, Floats]) -> Signs:
    def first(found: NDArray[np.bool_]) -> int | None:
        return int(found.argmax()) if found.any() else None

    values = list(column.values())
    faults = {mark: np.isinf(reading) for mark, reading in column.items()}
    if len(values) == 1:
        hopeless = first(*faults.values())
        return Signs(dict.fromkeys(column, hopeless), hopeless, None)
    return Signs(
        {mark: first(fault) for mark, fault in faults.items()},
        first(np.logical_and.reduce(list(faults.values()))),
        first((values[0] != values[-1]) & ~np.isnan(values[0])),
    )


def choose_marks(signs: Mapping[str, Signs], cell: Callable[[str, int], str], usual: str | None) -> dict[str, str]:
    """Choose each column's decimal mark, or refuse.

    Where both marks suit a column and give different values, the other columns decide, and failing them `usual`.
    """
    suited = {name: _suited_marks(name, column, cell) for name, column in signs.items()}
    shown = {marks[0] for name, marks in suited.items() if len(marks) < len(signs[name].faults)}
    chosen = {}
    for name, marks in suited.items():
        index = signs[name].differs
        if len(marks) == 1 or index is None:
            chosen[name] = marks[0]
        elif len(shown) == 1:
            chosen[name] = next(iter(shown))
        else:
            text = cell(name, index)
            if shown or usual is None or usual not in text:
                raise DataError(
                    f"{_where(name, index, text)} is ambiguous: it is {read_cell(text, '.'):g} with a decimal point "
                    f"and {read_cell(text, ','):g} with a decimal comma. Say which with `--decimal .` or "
                    "`--decimal ,` (`decimal=` in Python)."
                )
            chosen[name] = usual
    return chosen


def _suited_marks(name: str, signs: Signs, cell: Callable[[str, int], str]) -> list[str]:
    """The marks under which every cell of the column can be read, of which there must be one."""
    faults = {mark: index for mark, index in signs.faults.items() if index is not None}
    if marks := [mark for mark in signs.faults if mark not in faults]:
        return marks
    if signs.hopeless is not None:
        raise no_number(name, signs.hopeless, cell(name, signs.hopeless))
    comma, point = (faults[mark] for mark in MARKS)
    raise DataError(
        f"Column `{name}` mixes decimal marks: row {point + 1} has {_short(cell(name, point))} and row {comma + 1} "
        f"has {_short(cell(name, comma))}. Write them all one way."
    )


def no_number(name: str, index: int | None, text: str) -> DataError:
    """The refusal of a cell that holds no finite number."""
    text = text.strip(SPACES)
    point, comma = (is_numeral(text, mark) for mark in MARKS)
    overflows = (point or comma) and all(math.isinf(read_cell(text, mark)) for mark in MARKS)
    if overflows or text.lstrip("+-" + MINUSES).lower() in ("inf", "infinity", "∞"):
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
    return DataError(f"{_where(name, index, text)} {problem}")


def _where(name: str, index: int | None, text: str) -> str:
    return f"In column `{name}`,{'' if index is None else f' row {index + 1},'} the value {_short(text)}"


def _short(text: str) -> str:
    text = text.strip(SPACES)
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'
