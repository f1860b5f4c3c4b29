"""Times as whole numbers of steps: a column of whole numbers, or of dates at an even pace."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.numerics.arrays import Integers
from priorly.tables.labels import Levels, is_number, meaning

_DAYS = [mark.join(order) for mark in "/.-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"))]
_SPELLINGS = [
    *(day + hour for day in _DAYS for hour in ("", " %H:%M", " %H:%M:%S")),
    *(day.replace("Y", "y") for day in _DAYS if day.endswith("Y")),
    *("%Y-%m", "%Y/%m", "%m/%Y", "%YM%m", "%b %Y", "%B %Y", "%b-%Y", "%Y %b", "%Y-%b"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])", re.IGNORECASE)
_UNITS = {"M": "month", "D": "day", "s": "second"}


class Clock(NamedTuple):
    """Step k is `origin + k * pace`: a plain number if there is no unit, and else so many units after 1970."""

    column: str
    unit: str = ""
    origin: int = 0
    pace: int = 1
    day: int = 0
    """Of a month, from 0. It is -1 for the last."""
    spelling: str = ""

    @classmethod
    def of(cls, column: str, labels: Sequence[str]) -> tuple[Clock, Integers]:
        """With the step of each label. The pace of dates is the longest that meets them all."""
        if (numbers := _whole_numbers(column, labels)) is not None:
            return cls(column), numbers
        spelling, moments = _moments(column, labels)
        days, months = moments.astype("M8[D]"), moments.astype("M8[M]")
        unit, day = "D" if (days == moments).all() else "s", 0
        for within in ((days - months).astype(int), (days - (months + 1)).astype(int)) if unit == "D" else ():
            if np.ptp(within) == 0 and within[0] >= -1:
                unit, day = "M", int(within[0])
        counts = moments.astype(f"M8[{unit}]").astype(np.int64)
        origin = int(counts.min())
        pace = max(int(np.gcd.reduce(counts - origin)), 1)
        return cls(column, unit, origin, pace, day, spelling), (counts - origin) // pace

    @property
    def interval(self) -> str:
        return f"{self.pace:,} {_UNITS[self.unit]}{'s' * (self.pace > 1)}"

    def times(self, steps: Integers) -> NDArray[Any]:
        if not self.unit:
            return steps
        moments = (self.origin + steps * self.pace).astype(f"M8[{self.unit}]")
        return (moments + (self.day < 0)).astype("M8[D]") + self.day if self.unit == "M" else moments

    def step(self, label: str) -> int:
        """Of any time at this pace, also beyond the column's own."""
        if not self.unit:
            if not re.fullmatch(r"[-+]?[0-9]{1,15}", whole := meaning(label)):
                raise DataError(f"{self.column} counts in whole numbers, so it has no {label}.")
            return int(whole)
        found = (_parsed([label], own) for own in (self.spelling, "", "%Y-%m"))
        if (moment := next((own for own in found if own is not None), None)) is None:
            raise DataError(f'{self.column} holds dates. Write {label} in quotes, as "{self.label(0)}" is.')
        step, left = divmod(int(moment.astype(f"M8[{self.unit}]").astype(np.int64)[0]) - self.origin, self.pace)
        if left or (self.unit == "D" and moment != moment.astype("M8[D]")):
            raise DataError(f"{self.column} goes in steps of {self.interval} from {self.label(0)}, which miss {label}.")
        return step

    def label(self, step: int) -> str:
        return Levels(self.times(np.array([step])))[0]


def _whole_numbers(column: str, labels: Sequence[str]) -> Integers | None:
    """None unless they are numbers."""
    values = Levels.of(labels).values
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "iuf"):
        try:
            values = np.array(list(labels), dtype=float)
        except ValueError:
            if not all(map(is_number, labels)):
                return None
            values = np.array([meaning(label).replace(",", ".") for label in labels], dtype=float)
    if (odd := ~((values == np.floor(values)) & (np.abs(values) < 1e15))).any():
        raise DataError(
            f"A step in {column} needs whole numbers or dates, but it holds {labels[int(np.argmax(odd))]}. Count the "
            f"steps in a definition, as in k = floor({column} * 12 + 0.5), or step by row."
        )
    whole: Integers = values.astype(np.int64)
    _refuse_run_together(column, whole)
    return whole


def _refuse_run_together(column: str, numbers: Integers) -> None:
    """From 202012 to 202101 would be 89 steps."""
    for months in (numbers, numbers // 100):
        dated = ((months > 180_000) & (months < 220_000) & (months % 100 >= 1) & (months % 100 <= 12)).all()
        if dated and np.ptp(numbers // 100) > 0 and (months is numbers or (numbers % 100 <= 31).all()):
            raise DataError(
                f"{column} looks like dates without their hyphens, as {numbers[0]} does, and would count steps that "
                "no calendar has. Write them as 2020-01-31 or 2020-01."
            )


def _moments(column: str, labels: Sequence[str]) -> tuple[str, NDArray[np.datetime64]]:
    """Their spelling, if only one reading fits them all."""
    if (moments := _parsed(labels, "")) is not None:
        return "", moments
    readings = [(own, found) for own in _SPELLINGS if (found := _parsed(labels, own)) is not None]
    if not readings:
        odd = next((own for own in labels if all(_parsed([own], way) is None for way in ["", *_SPELLINGS])), labels[0])
        raise DataError(
            f"A step in {column} needs whole numbers, or dates that are all spelt alike, but it holds {odd}. "
            "Write dates as 2020-01-31, or step by row."
        )
    if any((found != readings[0][1]).any() for _, found in readings):
        raise DataError(
            f"The dates in {column}, such as {labels[-1]}, could have the day or the month first. "
            "Write them as 2020-01-31."
        )
    return readings[0]


def _parsed(labels: Sequence[str], spelling: str) -> NDArray[np.datetime64] | None:
    """With no spelling, they are as ISO 8601 has them, or quarters."""
    with suppress(ValueError):
        if spelling:
            return np.array([datetime.strptime(label, spelling) for label in labels], dtype="M8[s]")
        texts = [_QUARTER.sub(lambda q: f"{q[1]}-{3 * int(q[2]) - 2:02}-01", meaning(label)) for label in labels]
        return np.array(texts, dtype="M8[s]") if all(map(_ISO.fullmatch, texts)) else None
    return None
