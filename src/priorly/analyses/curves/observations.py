"""The rows of an observed statement: its values, its histogram, and its law in each row."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, Expr, evaluate
from priorly.analyses.curves.shapes import MOST_BARS, Window, bin_edges, has_bars
from priorly.analyses.curves.source import NoPicture
from priorly.analyses.rows import held
from priorly.distributions.base import Distribution
from priorly.errors import PriorlyError
from priorly.inference.draws import resampled
from priorly.model.built_laws import Censored
from priorly.model.cells import Values
from priorly.model.graph import Factor, data_in, unknowns_in
from priorly.model.laws import Law
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.posterior.predictor import uncensored
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Level

Settings = Mapping[Expr, Floats]
"""The value of each datum in some rows."""


class Observations(NamedTuple):
    values: Floats
    shares: Floats
    """They sum to 1, less what lies beyond a last value that is censored."""
    rows: int
    censored: int


class Histogram(NamedTuple):
    edges: Floats
    heights: Floats
    """A share of all the rows for each unit of the axis, so that rows outside the edges take their area with them."""


def censoring(factor: Factor, rows: HeldRows) -> tuple[Floats, Floats]:
    """The ends between which each row's value lies. They are equal where it is known."""
    ends, law = np.tile(rows.evaluate(factor.targets[0]), (2, 1)), factor.law
    for test, lower, upper in law.intervals(*factor.targets) if isinstance(law, Censored) else ():
        ends = np.where(rows.evaluate(test), [rows.evaluate(lower + law.discrete), rows.evaluate(upper)], ends)
    return ends[0], ends[1]


def kaplan_meier(values: Floats, censored: Booleans, times: Integers, discrete: bool) -> tuple[Floats, Floats]:
    """The values in order, and their shares. A censored row hands its share on to those beyond it."""
    order = np.lexsort((censored != discrete, values))  # A censored count may equal its bound.
    hazard = (times * ~censored)[order] / np.cumsum(times[order][::-1])[::-1]
    return values[order], hazard * np.append(1.0, np.cumprod(1 - hazard)[:-1])


def observations(factor: Factor) -> Observations | None:
    """None if the rows are not at hand, or are censored otherwise than on one side."""
    if (rows := held(factor)) is None or not rows.count:
        return None
    (lower, upper), times = censoring(factor, rows), rows.times()
    if not (bounds := lower != upper).any():
        return Observations(lower, times / times.sum(), int(times.sum()), 0)
    for sign, near, far in ((1, lower, upper), (-1, upper, lower)):
        if np.isinf(far[bounds]).all():
            values, shares = kaplan_meier(sign * near, bounds, times, factor.law.discrete)
            return Observations(sign * values, shares, int(times.sum()), int(times[bounds].sum()))
    return None


def histogram(seen: Observations, window: Window, discrete: bool, spikes: Floats) -> Histogram:
    """Rows on a point mass are left out, as that mass is left out of the density."""
    seen = seen._replace(shares=seen.shares * ~np.isin(seen.values, spikes))
    inside = seen.values[window.holds(seen.values)]
    # The rule of Freedman and Diaconis, a little finer.
    spread = float(np.ptp(np.quantile(window.place(inside), [0.25, 0.75]))) if inside.size else 0.0
    count = int(np.clip(seen.rows ** (1 / 3) * window.width / (1.7 * spread or window.width / 3), 10, MOST_BARS))
    if discrete and has_bars(window):
        count = MOST_BARS
    whole = not window.log and (discrete or (window.width > 8 and bool((inside == np.round(inside)).all())))
    edges = bin_edges(window, count, whole)
    if not discrete and whole and window.lower == 0:
        edges = edges + 0.5
    return Histogram(edges, np.histogram(seen.values, edges, weights=seen.shares)[0] / np.diff(window.place(edges)))


def table_of(factor: Factor) -> tuple[Settings, Floats]:
    """The data that its law needs, and how often each row of them occurs."""
    data = data_in(uncensored(factor.law).expressions)
    if (rows := held(factor)) is not None:
        columns, times = [rows.evaluate(datum) for datum in data], rows.times().astype(float)
    elif not data:
        return {}, np.ones(1)
    elif all(isinstance(datum, Level) for datum in data):
        try:
            columns, times = factor.rows.keys(data), factor.rows.totals(data, ONE)
        except PriorlyError:
            raise NoPicture(f"the rows of {factor.name} are not in memory") from None
    else:
        raise NoPicture(f"the rows of {factor.name} are not in memory")
    return dict(zip(data, columns, strict=True)), times


def settings(factor: Factor, count: int) -> Settings:
    """Of so many rows, spread evenly through the table and repeated as often as need be."""
    table, times = table_of(factor)
    chosen = resampled(times / times.sum(), count)
    return {datum: column[chosen] for datum, column in table.items()}


def values_at(expressions: tuple[Expr, ...], rows: Settings, draws: Values, which: Integers) -> dict[Expr, Floats]:
    """Of every symbol, with the draws `which` set against the rows."""
    values = dict(rows)
    for unknown in unknowns_in(expressions):
        group = 0 if unknown.index is None else np.asarray(evaluate(unknown.index, rows)).astype(np.intp)
        values[unknown] = draws[unknown.name][which, group]
    return values


def conditionals(law: Law, values: Mapping[Expr, Floats], shape: tuple[int, ...]) -> Distribution:
    return law.realise(lambda expr: np.broadcast_to(evaluate(expr, values), shape))
