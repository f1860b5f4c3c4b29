"""The odds that a row holds the sums or means of other rows, rather than data that agree with them by chance.

Each column gives a Bayes factor. A row of totals has a column's sum, or its mean, or something else, such as a rate; a
row of data has a value from the Student t that the other rows predict. So 3 beneath 1 and 2 says nothing, and 18
beneath 3, 5, 4 and 6 says much. A label's factor is a judgement of how much more often a total has such a label.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from priorly.numerics.arrays import Floats

PRIOR_ODDS = 1 / 50
"""That a table's first or last row is a total."""
SUMMARY = re.compile(
    r"(?i)\b(?:(?:sub)?tota+l\w*|\w*summ[ae]|sum[ae]?|somm?[ae]?|\w*gesamt\w*|all|overall|mean|average|avg|mittelwert"
    r"|moyenne|promedio|итого|всего|合計|合计|总计)\b"
)
"""Words that make a chance agreement less likely. None is needed."""

_SUM, _MEAN, _OTHER = 0.5, 0.01, 0.5
"""About how often a number in such a row is each of these."""
_WORD, _UNLIKE, _HINT, _REPEATED = 200.0, 20.0, 5.0, 0.2
"""The factors of a label: a word for totals; empty or of another kind; a little odd; one that other rows have."""
_ROUNDING, _DRIFT, _PRECISION = 0.05, 0.01, 1e-12
"""The most, relatively, that a total is moved by its own rounding, by that of its terms, and by floating point."""


class Row(NamedTuple):
    cells: Sequence[str]
    values: Floats
    """NaN where a cell holds no number."""


class Odds(NamedTuple):
    """Each is 0 if no column agrees."""

    total: float
    grand_total: float
    """That it holds half of their sum, as in a table with subtotals."""


def statistics(values: Floats) -> Floats:
    """For each column of a matrix: its sum, how many numbers it has, and how many of them are not 0."""
    return np.array([np.nansum(values, axis=0), np.sum(values == values, axis=0), np.sum(abs(values) > 0, axis=0)])


def total_odds(row: Row, sample: Sequence[Row], stored: Floats) -> Odds:
    """The odds, given a sample of the other rows with the nearest last, and the `statistics` of them all."""
    if len(sample) < 2:
        return Odds(0.0, 0.0)
    columns = np.array([other.values for other in sample]).T
    whole, half = [], []
    for value, column, (total, count, terms) in zip(row.values.tolist(), columns, stored.T.tolist(), strict=True):
        others = column[column == column]
        if math.isnan(value) or len(others) < 2 or (terms < 2 and value == total):
            continue
        as_sum = _agreement(value, total, others, terms) if terms > 1 else 0.0
        if as_sum and _is_natural(value, total, others):
            whole.append(1.0)
        elif np.ptp(others) or value != others[0]:
            whole.append(_OTHER + _SUM * as_sum + _MEAN * _agreement(value, total / count, others, 0))
            as_half = _agreement(value, total / 2, others, terms) if terms > 4 else 0.0
            half.append(_OTHER + as_half * (1 if as_half and _has_subtotal(others) else _MEAN))
    prior = PRIOR_ODDS * label_factor(row, sample) if max(whole + half, default=0) > _OTHER else 0.0
    return Odds(prior * _product(whole), prior * _product(half))


def _product(factors: Sequence[float]) -> float:
    """Columns that are multiples of each other have the same factor, and are one coincidence."""
    agreeing = {round(math.log(factor), 9) for factor in factors if factor > _OTHER}
    return math.exp(min(sum(agreeing) + factors.count(_OTHER) * math.log(_OTHER), 100)) if agreeing else 0.0


def _is_natural(value: float, total: float, others: Floats) -> bool:
    """Whether data explain the sum: as 1, 2, 3, a series that doubles, or a tie with a row that dwarfs the rest."""
    doubles = np.allclose([4 * others[-2], 2 * others[-1]], value, rtol=2 * _DRIFT, atol=0)
    tie = np.sort(abs(others))[:-1].sum() <= 2 * abs(value - total) + _PRECISION * abs(value)
    return bool(doubles or tie or [*others, value] == [1, 2, 3])


def _has_subtotal(values: Floats) -> bool:
    """Whether they begin with a group and its sum, or with a sum and its group."""
    sums = np.cumsum(values)[2:]
    return bool(np.isclose(sums, [2 * values[2:], np.full(len(sums), 2 * values[0])], rtol=1e-3, atol=0).any())


def _agreement(value: float, target: float, others: Floats, terms: float) -> float:
    """1 over the chance that a row of data is so near the target; or 0, if rounding cannot explain the gap."""
    gap = abs(value - target)
    allowed = min(_last_place(value) / 2, _ROUNDING * abs(target)) + _PRECISION * max(abs(target), *abs(others))
    if terms and allowed < gap <= allowed + _DRIFT * abs(target):
        # Each term is off by up to half of its last place, and their sum by more than this once in 2,000 times.
        allowed += min(terms / 2, math.sqrt(terms)) * min(map(_last_place, others))
    if gap > allowed:
        return 0.0
    exact = [Fraction(f"{number:.12g}") for number in (value, *others)]
    step = math.gcd(*(each.numerator for each in exact)) / math.lcm(*(each.denominator for each in exact))
    width = max(step, 2 * gap, _PRECISION * abs(value)) or 1.0
    scale = max(float(others.std(ddof=1)), width) * math.sqrt(1 + 1 / len(others))
    # Tables have outliers, so the tail is never lighter than with three degrees of freedom.
    freedom, distance = min(len(others) - 1, 3), min(abs(value - float(others.mean())) / scale, 1e12)
    at_mode = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(math.pi * freedom)
    return scale / width / at_mode * math.pow(1 + distance**2 / freedom, (freedom + 1) / 2)


def _last_place(value: float) -> float:
    return math.pow(10, min(int(Decimal(f"{value:.12g}").as_tuple().exponent), 0))


def label_factor(row: Row, sample: Sequence[Row], columns: int | None = None) -> float:
    """The Bayes factor of the cells that are no numbers, among the first so many. The oddest speaks for them all."""
    factors = [1.0]
    for at in np.flatnonzero(np.isnan(row.values[:columns])).tolist():
        cell, counts = row.cells[at], Counter(other.cells[at] for other in sample)
        if cell in counts:
            factors.append(_REPEATED if cell and len(counts) > 1 else 1.0)
        elif not cell:
            factors.append(_HINT if at and not math.isnan(sample[0].values[at]) else _UNLIKE)
        elif SUMMARY.search(cell):
            factors.append(_WORD)
        elif all(map(_has_digit, counts)):
            factors.append(_UNLIKE if not (at or _has_digit(cell)) else 1.0)
        else:
            new = (list(counts.values()).count(1) + 1) / (len(sample) + 1)  # Good and Turing's chance of a new label
            lengths = set(map(len, counts))
            factors.append(max(min(1 / new, _UNLIKE), _HINT * (len(lengths) == 1 and len(cell) > min(lengths) + 1)))
    return max(factors) * min(factors)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
