"""Fingerprints of a file's rows, by which they are known again in another file, whatever its format.

The first and the last rows are kept as polynomial hashes, which are then sought at every position (Karp and Rabin
1987). For rows that have been sorted anew there is a bottom-k sketch of the observed values (Broder 1997).
"""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.tables.labels import Labels, meaning
from priorly.tables.numerals import MARKS, is_numeral, read_cell

Hashes = NDArray[np.uint64]

RUN = 64
"""Rows at each end. A longer run would be more often broken by a corrected cell."""
SKETCH = 12
CERTAIN_BITS = 32
"""New rows do not repeat this much by chance, at any of the places where it is sought."""
LIKELY_BITS = 8
"""Nor often this much at one of the two ends, and a needless refusal costs less than rows counted twice."""
_CHANCE = 1e-4
_BASE = np.uint64(0x9E3779B97F4A7C15)
_FRACTION_BITS = 6
"""What a measurement, a date or a name tells, at least, beyond its being one of the values seen."""


class HashedRows(NamedTuple):
    """By row: of all the columns that the model reads, of those that it observes, and of each of the file's others."""

    used: Hashes
    observed: Hashes
    others: Mapping[str, Hashes]
    measured: bool
    """Whether the observed values have fractions."""


class Run(NamedTuple):
    """Some successive rows."""

    length: int
    used: int
    bits: int
    """Roughly how much the observed values tell."""
    others: Mapping[str, Sequence[int]]
    """Where they tell little, the hash and the bits of each other column, such as a date."""

    @classmethod
    def of(cls, rows: HashedRows, chosen: slice) -> Run:
        bits = _bits(rows.observed[chosen], rows.measured)
        others = {name: [_digest(own[chosen]), _bits(own[chosen], True)] for name, own in rows.others.items()}
        return cls(len(rows.used[chosen]), _digest(rows.used[chosen]), bits, others if bits < CERTAIN_BITS else {})

    def is_in(self, rows: HashedRows, own_end: int, same_name: bool) -> bool:
        """`own_end` is 0 or -1: the end at which it stood, where it stays as long as the file grows at the other."""
        if self.length > len(rows.used):
            return False
        found, bits = _occurs(rows.used, self.length, self.used), self.bits
        for name in self.others.keys() & rows.others.keys():
            found &= _occurs(rows.others[name], self.length, self.others[name][0])
            bits += self.others[name][1]
        return bool(found.any() if bits >= CERTAIN_BITS else found[own_end] and (same_name or bits >= LIKELY_BITS))


class Fingerprint(NamedTuple):
    first: Run
    last: Run
    sketch: Sequence[int]

    @classmethod
    def of(cls, rows: HashedRows) -> Fingerprint:
        sketch = np.unique(rows.observed)[:SKETCH].tolist()
        return cls(Run.of(rows, slice(RUN)), Run.of(rows, slice(-RUN, None)), sketch)

    def is_in(self, rows: HashedRows, same_name: bool) -> bool:
        if self.first.is_in(rows, 0, same_name) or self.last.is_in(rows, -1, same_name):
            return True
        values, counts = np.unique(rows.observed, return_counts=True)
        # The chance that an independent observation is among these is estimated as by Good (1953).
        chance = 1 - np.count_nonzero(counts == 1) / (len(rows.observed) + 1)
        return bool(chance ** len(self.sketch) < _CHANCE and np.isin(np.array(self.sketch, np.uint64), values).all())


@quiet
def hash_numbers(values: Floats) -> Hashes:
    """In single precision, since a spreadsheet rounds what it saves."""
    singles = np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float32)
    return singles.view(np.uint32).astype(np.uint64)


def hash_labels(labels: Labels) -> Hashes:
    present, places = np.unique(labels.codes, return_inverse=True)
    texts = ["" if code < 0 else _essence(labels.levels[code]) for code in present.tolist()]
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], dtype=np.uint64)[places]


def _essence(label: str) -> str:
    """What a spreadsheet leaves of a cell when it spells numbers and dates in its own way."""
    if mark := next((mark for mark in MARKS if is_numeral(label, mark)), None):
        return f"{read_cell(label, mark):.15g}"
    return " ".join(sorted(word.lstrip("0") for word in re.findall(r"\w+", meaning(label, "ignore")))) or label


def hash_rows(columns: Sequence[Hashes], size: int) -> Hashes:
    """With the finaliser of SplitMix64 after each column."""
    state = np.zeros(size, dtype=np.uint64)
    for column in columns:
        state = state + column + _BASE
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def _digest(hashes: Hashes) -> int:
    return int((hashes * np.cumprod(np.full(len(hashes), _BASE))).sum())


def _occurs(hashes: Hashes, length: int, digest: int) -> NDArray[np.bool_]:
    """For each position, whether the run that begins there has this digest. All arithmetic is modulo 2^64."""
    powers = np.cumprod(np.full(len(hashes), _BASE))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes * powers)])
    return np.asarray((sums[length:] - sums[:-length]) * _BASE == powers[: len(sums) - length] * np.uint64(digest))


def _bits(hashes: Hashes, measured: bool) -> int:
    """Only a change from one row to the next counts, so that sorted or constant values tell little."""
    changes = 1 + np.count_nonzero(hashes[1:] != hashes[:-1])
    return int(changes * (math.log2(len(np.unique(hashes)) + 1) + _FRACTION_BITS * measured))
