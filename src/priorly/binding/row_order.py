"""A step by `row` takes the table's order for that of time, which a column of times may contradict."""

from contextlib import suppress

import numpy as np

from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.data import Data

_CALENDAR = ("date", "datetime", "timestamp", "year")
_COUNTED = ("t", "time", "period", "quarter", "month", "week", "day")
"""These may also be durations, or go round in a cycle."""


def refuse_disorder(data: Data) -> None:
    """Times that run backwards, or that tell the rows apart and do not ascend."""
    for name in data.names:
        word = name.strip().casefold()
        if word in _CALENDAR + _COUNTED and data.in_table(name) and (times := _times(name, data)).size > 2:
            rises = np.diff(times)
            is_index = len(np.unique(times)) == len(times) and (word in _CALENDAR or np.ptp(times) == len(rises))
            if (rises < 0).any() and (is_index or (rises <= 0).all()):
                raise DataError(
                    f"The model steps by row, but the rows are not in the order of {name}. Sort them, or step by "
                    f"that column, as in y[{name} - 1]. If it is no time, rename it."
                )


def _times(name: str, data: Data) -> Floats:
    """Of the rows that have one; none if it holds neither numbers nor dates."""
    for as_dates in (False, True):
        with suppress(DataError):
            times = data.steps(name, 0)[1] if as_dates else data.numbers(name)
            return times[~np.isnan(times)]
    return np.zeros(0)
