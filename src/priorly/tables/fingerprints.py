"""Fingerprints of a file's rows, by which they are known again in another file, whatever its format.

Some runs of rows, or shingles, are kept as polynomial hashes and sought at every position (Karp and Rabin 1987). Each
has its surprisal: new rows repeat b bits of observed values, at one of m places, with a chance of about m / 2^b. For
measurements that have been shuffled there is a bottom-k sketch (Broder 1997).
"""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.tables.labels import Labels, meaning, natural
from priorly.tables.numerals import MARKS, is_numeral, read_cell

Hashes = NDArray[np.uint64]

SKETCH = 12
ANCHORS = 8
"""Shingles lie at this many places from the first row to the last, so that a corrected cell leaves some whole."""
CERTAIN_BITS = 20
"""Of a shingle, beyond the cost of the search. New rows reach this about once in 100,000 times."""
SAME_NAME_BITS = 4
"""What it tells that a file has the name of an old one."""
LIKELY_BITS = 10
"""Of a whole file at one end of another, where a needless refusal costs less than rows counted twice."""
_AMPLE_BITS = 56
"""Enough for a search of thousands of large files."""
_CHECK_BITS = 10
"""All that is kept of the columns that the model does not use: too little to single out a name."""
_DATES = 3
"""In a shingle of dates. Files that follow each other may share one, and a week's rolling export shares few."""
_CHANCE = 1e-4
_BASE = np.uint64(0x9E3779B97F4A7C15)
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)\b(.*)|(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b(.*)")


class Windows:
    """The digests of all runs of some rows. Arithmetic is modulo 2^64, where the odd base has an inverse."""

    def __init__(self, hashes: Hashes) -> None:
        self._hashes = hashes
        self._sorted: dict[int, Hashes] = {}

    def digests(self, length: int) -> Hashes:
        size = len(self._hashes)
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(self._hashes * np.cumprod(np.full(size, _BASE)))])
        back = np.cumprod(np.full(max(size - length + 1, 0), np.uint64(pow(int(_BASE), -1, 2**64))))
        return np.asarray((sums[length:] - sums[: len(back)]) * back * _BASE)

    def has(self, length: int, digest: int) -> bool:
        if length not in self._sorted:
            self._sorted[length] = np.sort(self.digests(length))
        known = self._sorted[length]
        return (at := int(known.searchsorted(np.uint64(digest)))) < len(known) and int(known[at]) == digest


class HashedRows:
    def __init__(self, observed: Sequence[Floats], given: Sequence[Hashes], others: Mapping[str, Labels]) -> None:
        """The columns that a model observes, the rest of those that it reads, and the file's others."""
        self.size, self._values, self.others = len([*observed, *given][0]), observed, others
        self.observed, self._given = (
            hash_rows(list(map(hash_numbers, observed)), self.size),
            hash_rows(given, self.size),
        )
        self.used = hash_rows([self.observed, self._given], self.size)

    @cached_property
    def _key(self) -> tuple[Labels, Sequence[str], bool] | None:
        """A column of dates, or else of serial numbers; its levels as they are to be sorted; and which it is."""
        for column in self.others.values():
            if column.levels and all(map(_DATE.fullmatch, column.levels)):
                return column, _year_first(column.levels), True
        serial = (own for own in self.others.values() if len(own.levels) == self.size and "".join(own.levels).isdigit())
        return next(((column, column.levels, False) for column in serial), None)

    @cached_property
    def orders(self) -> list[Integers]:
        """That of the file and, last, that of its key, which no sorting of the file changes."""
        own = np.arange(self.size)
        if not self._key:
            return [own]
        ranks = np.unique(["", *map(natural, self._key[1])], return_inverse=True)[1]
        keyed = np.lexsort((self._given, ranks[self._key[0].codes + 1]))
        return [own] if (keyed == own).all() else [own, keyed]

    @cached_property
    def windows(self) -> Windows:
        """In each order, and upside down."""
        return Windows(np.concatenate([*(self.used[order] for order in self.orders), self.used[::-1]]))

    @cached_property
    def dated(self) -> tuple[int, Windows]:
        """A check of the period that the file covers, and each date with all its rows."""
        if not (self._key and self._key[2]):
            return 0, Windows(self.used[:0])
        dates = hash_rows([hash_labels(self._key[0])], self.size)
        order = self.orders[-1]
        firsts = np.flatnonzero(np.append(True, np.diff(dates[order]) != 0))
        sums = np.add.reduceat(hash_rows([dates, self.used], self.size)[order], firsts)
        return _check(np.unique(dates)), Windows(sums)

    @cached_property
    def distinct(self) -> tuple[Hashes, float]:
        """The observed values, and the chance that an independent one is among them, as by Good (1953)."""
        values, counts = np.unique(self.observed, return_counts=True)
        return values, 1 - int(np.count_nonzero(counts == 1)) / (self.size + 1)

    def bits(self, order: Integers) -> Floats:
        """The surprisal of the first 0, 1, 2, ... rows. One column counts, since the others may follow from it."""
        columns = [_surprisals(values[order], self._given[order]) for values in self._values]
        return np.append(0, np.cumsum(max(columns, key=np.sum, default=np.zeros(self.size))))

    def check(self, names: Sequence[str], chosen: slice) -> int:
        return _check(hash_rows([hash_labels(self.others[name]) for name in names], self.size)[chosen])


class Fingerprint(NamedTuple):
    whole: Sequence[int]
    """The length, digest and bits of all the rows."""
    others: Sequence[str]
    check: int
    """Of those other columns, such as a date, which tell tiny files apart."""
    shingles: Sequence[Sequence[int]]
    """The length, digest and bits of each."""
    period: int
    dated: Sequence[int]
    sketch: Sequence[int]

    @classmethod
    def of(cls, rows: HashedRows) -> Fingerprint:
        whole = [rows.size, _digest(rows.used), int(rows.bits(rows.orders[0])[-1])]
        shingles = sorted({found for order in rows.orders for found in _shingles(rows.used[order], rows.bits(order))})
        others, (period, windows) = list(rows.others), rows.dated
        dated = windows.digests(_DATES)
        anchored = np.unique(dated[_anchors(len(dated))]).tolist() if len(dated) else []
        sketch = rows.distinct[0][:SKETCH].tolist()
        return cls(whole, others, rows.check(others, slice(None)), shingles, period, anchored, sketch)

    @classmethod
    def read(cls, record: Sequence[Any]) -> Fingerprint:
        """From JSON. Raises a `TypeError`, `ValueError` or `OverflowError` if it is none."""

        def whole_numbers(values: Any, *shape: int) -> Any:
            return np.array(values, np.uint64).reshape(shape).tolist()

        whole, others, check, shingles, period, dated, sketch = record
        whole, shingles = whole_numbers(whole, 3), whole_numbers(shingles, -1, 3)
        if not all(length for length, *_ in [whole, *shingles]):
            raise ValueError("A run has at least one row.")
        dated, sketch = whole_numbers(dated, -1), whole_numbers(sketch, -1)
        return cls(whole, list(map(str, others)), int(check), shingles, int(period), dated, sketch)

    def is_in(self, rows: HashedRows, same_name: bool, pairs: int, together: bool) -> bool:
        """`pairs` of files are compared in all. Files that come `together` may well share their dates or ids."""
        cost = 0 if same_name else math.log2(pairs)
        needed = CERTAIN_BITS + cost - SAME_NAME_BITS * same_name
        for length, digest, bits in self.shingles:
            places = (rows.size - length + 1) * (len(rows.orders) + 1)
            if places > 0 and bits >= needed + math.log2(places) and rows.windows.has(length, digest):
                return True
        if same_name and self.period != rows.dated[0] and any(rows.dated[1].has(_DATES, d) for d in self.dated):
            return True
        length, digest, bits = self.whole
        checked = bool(self.others) and rows.others.keys() >= set(self.others)
        if length <= rows.size and (same_name or bits + _CHECK_BITS * (checked and not together) >= LIKELY_BITS + cost):
            for end in (slice(length), slice(-length, None)):
                if _digest(rows.used[end]) == digest and (not checked or rows.check(self.others, end) == self.check):
                    return True
        values, chance = rows.distinct
        sketch = np.array(self.sketch, np.uint64)
        return chance ** len(sketch) < _CHANCE / pairs and bool(np.isin(sketch, values).all())


def _anchors(places: int) -> Integers:
    return np.arange(ANCHORS) * (places - 1) // (ANCHORS - 1)


def _shingles(hashes: Hashes, bits: Floats) -> Iterator[tuple[int, int, int]]:
    """Of 4, 6, 8, 12, 16, ... rows: with few lengths, one search of a new file serves all the old ones."""
    wanting = np.ones(ANCHORS, dtype=bool)
    for length in (base << doublings for doublings in range(len(hashes).bit_length()) for base in (4, 6)):
        if length <= len(hashes):
            starts = _anchors(len(hashes) - length + 1)
            own = bits[starts + length] - bits[starts]
            for at in np.flatnonzero(wanting & (own >= CERTAIN_BITS - SAME_NAME_BITS)):
                yield length, _digest(hashes[starts[at] : starts[at] + length]), int(own[at])
            wanting &= own < _AMPLE_BITS


def _surprisals(values: Floats, given: Hashes) -> Floats:
    """In bits, by the shorter of two codes: of each value within its group, or of the steps in rank, if sorted."""
    distinct, ranks = np.unique(values, return_inverse=True)
    repeats, size = _repeats(ranks), len(values) + 1
    within = (_repeats(given + ranks.astype(np.uint64)) - 1 + repeats / size) / _repeats(given)
    bits = min(-np.log2(within), -np.log2(_repeats(np.diff(ranks, prepend=0)) / size), key=np.sum)
    # A value that occurs once might have been any of those that fit between its neighbours.
    gaps = np.diff(distinct[np.isfinite(distinct)])
    return np.asarray(bits + (repeats == 1) * (np.log2(np.median(gaps)) - np.log2(gaps.min()) if len(gaps) else 0))


def _repeats(values: NDArray[Any]) -> Integers:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[places]


def _year_first(dates: Sequence[str]) -> list[str]:
    parts = [match.groups("") for match in map(_DATE.fullmatch, dates) if match]
    month, day = (5, 4) if any(int(own[4] or 0) > 12 for own in parts) else (4, 5)
    return [" ".join(own[:4] if own[0] else (own[6], own[month], own[day], own[7])) for own in parts]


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


def _check(hashes: Hashes) -> int:
    return _digest(hashes) >> (64 - _CHECK_BITS)
