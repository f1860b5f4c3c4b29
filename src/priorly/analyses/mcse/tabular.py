"""Chains in a table, with a row for each draw."""

import re
from collections.abc import Sequence

import numpy as np

from priorly.analyses.mcse.draws import MEND_CELL, Chain, check_finite, chosen
from priorly.errors import DataError
from priorly.numerics.arrays import Floats, Integers
from priorly.tables.labels import with_nan
from priorly.tables.table import Table

_CHAIN = (".chain", "chain", "chain__")
_COUNTERS = (".iteration", "iteration", "iter", "iter__", ".draw", "draw", "draw__")
HEADER = ("lp__", *_CHAIN, *_COUNTERS)
"""Names that pick out the header of a file."""
_ROW_NAMES = ("", "unnamed: 0", "...1")


def table_chains(table: Table, source: str, wanted: Sequence[str], warm_up: int = 0) -> list[Chain]:
    """One chain, or one for each label in the column `chain`. The first `warm_up` rows are dropped."""
    spelt = {name.strip().casefold(): name for name in table.names}
    label = [spelt[name] for name in _CHAIN if name in spelt][:1]
    counters = [spelt[name] for name in _COUNTERS if name in spelt]
    others = [name for name in table.names if name not in label and name.casefold() not in _ROW_NAMES]
    names = chosen(others, wanted)
    try:
        numbers, labels = table.read(read := list(dict.fromkeys([*names, *counters])), label)
    except DataError as error:  # the usual advice, to mark a faulty cell as missing, does not suit a chain
        raise DataError(re.sub(r"Correct it, or [^.]*(NA|empty).*", MEND_CELL, error.message)) from None
    if not read:
        return [Chain(source, [], np.empty((0, 0)))]
    check_finite(np.array([numbers[name][warm_up:] for name in read]), read, f"{source}, row", warm_up + 1)
    counters = [name for name in counters if (numbers[name] % 1 == 0).all()]  # any other is a parameter
    names = [name for name in names if name not in counters]
    groups = {source: np.arange(len(numbers[read[0]]))}
    for name, (codes, levels) in labels.items():
        check_finite(with_nan(codes)[None], [name], f"{source}, row")
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        groups = {f"{source}, chain {level}": rows for level, rows in zip(levels, members, strict=True)}
    chains = []
    for place, rows in groups.items():
        rows = (_in_order(rows, numbers[counters[0]], counters[0], place) if counters else rows)[warm_up:]
        chains.append(Chain(place, names, np.array([numbers[name][rows] for name in names]), warm_up))
    return chains


def _in_order(rows: Integers, counter: Floats, name: str, place: str) -> Integers:
    rows = rows[np.argsort(counter[rows], kind="stable")]
    if (repeated := np.flatnonzero(np.diff(counter[rows]) == 0)).size:
        first, second = rows[repeated[0] : repeated[0] + 2]
        raise DataError(
            f"{place}: `{name}` is {counter[first]:.0f} in both row {first + 1} and row {second + 1}. If there are "
            "several chains, add a column `chain`. If it is a parameter, rename it."
        )
    return rows
