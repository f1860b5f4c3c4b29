"""How an observation follows one column, averaged over the values that the other columns have in the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, evaluate, substitute
from priorly.analyses.curves.observations import Settings, conditionals, settings, values_at
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.rows import held
from priorly.distributions.base import Distribution
from priorly.distributions.location_scale import LocationScale
from priorly.model.built_laws import Censored
from priorly.model.graph import Factor, data_in
from priorly.model.laws import Law, Named
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.posterior.predictor import uncensored
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Column, Filled, Missing

_POINTS, _MOST_DOTS = 60, 1_000
_PAIRS, _DRAWS, _ROWS = 10_000, 4_000, 30


class Regression(NamedTuple):
    x: Floats
    centre: Floats
    """The lower end, the median and the upper end of the posterior of the expected value, each by x."""
    new: Floats | None
    """The ends for one new observation, unless it is a bounded count."""
    dots: Floats
    """The x and y of some rows that are not censored."""
    of_median: bool
    """Whether the centre is the median of the law, which has no mean."""
    per_trial: bool
    averaged: bool


def predictors(factor: Factor) -> list[Column]:
    """The columns that move the centre of the law, those with the most values first."""
    if (rows := held(factor)) is None or isinstance(law := uncensored(factor.law), VectorLaw):
        return []
    columns = [datum for datum in data_in(_moving(law)) if isinstance(datum, Column) and not isinstance(datum, Missing)]
    counts = {column: min(len(np.unique(rows.evaluate(column)[:_PAIRS])), 10) for column in columns}
    return sorted((c for c in columns if np.ptp(rows.range(c)) > 0), key=lambda column: -counts[column])


def _moving(law: Law) -> Sequence[Expr]:
    """The arguments that set its centre, for each trial if it has several."""
    if isinstance(law, Named) and issubclass(law.family, LocationScale):
        return law.expressions[-2:-1]
    return law.expressions[law.name == "Binomial" :]


@quiet
def regression(source: Source, factor: Factor, column: Column, level: float) -> Regression:
    if (rows := held(factor)) is None:
        raise NoPicture(f"the rows of {factor.name} are not in memory")
    law = uncensored(factor.law)
    if isinstance(column, Filled):
        law = law.map(lambda expr: substitute(expr, {Missing(column.name): ZERO}))
        rows = rows.where(1 - Missing(column.name))
    x = _grid(rows.evaluate(column))
    averaged = len(data_in(law.expressions[law.name == "Binomial" :])) > 1
    count = max(map(len, source.draws.values()), default=1)

    def along(some: Settings, which: Integers) -> tuple[list[Distribution], Floats]:
        """The law at each x, and its number of trials."""
        values = values_at(law.expressions, some, source.draws, which % count)
        shape = np.broadcast_shapes(which.shape, some[column].shape)
        laws = [conditionals(law, {**values, column: np.array(at)}, shape) for at in x]
        return laws, np.asarray(evaluate(_trials(law), values))

    pairs = along(settings(factor, _PAIRS), source.rng().permutation(_PAIRS))
    table = along(
        settings(factor, _ROWS if averaged else 1), np.arange(min(count, _DRAWS // (1 + 9 * averaged)))[:, None]
    )
    of_median = bool((np.isfinite(table[0][0].median) & ~np.isfinite(table[0][0].mean)).any())
    tails = [(1 - level) / 2, 0.5, (1 + level) / 2]
    centres = _centres(*table, of_median).mean(axis=2)
    if averaged:
        # The few rows give the spread between draws, and the many pairs give the level.
        centres += (np.nanmean(_centres(*pairs, of_median), axis=1) - np.nanmean(centres, axis=1))[:, None]
    new = None
    if not (law.discrete and np.isfinite(pairs[0][0].upper).all()):
        # The same random numbers at every x keep the edges smooth.
        new = np.nanquantile([own.draw(source.rng().spawn(1)[0]) for own in pairs[0]], tails[::2], axis=1)
    centre = np.nanquantile(centres, tails, axis=1)
    return Regression(x, centre, new, _dots(factor, rows, column), of_median, _trials(law) != ONE, averaged)


def _centres(laws: Sequence[Distribution], trials: Floats, of_median: bool) -> Floats:
    return np.array([(law.median if of_median else law.mean) / trials for law in laws])


def _trials(law: Law) -> Expr:
    return law.expressions[0] if law.name == "Binomial" else ONE


def _grid(column: Floats) -> Floats:
    """A step between whole numbers, as at a change point, needs each of them."""
    lower, upper = column.min(), column.max()
    steps = _POINTS / 2 < upper - lower < 3 * _POINTS and (column == np.round(column)).all()
    return np.arange(lower, upper + 1) if steps else np.linspace(lower, upper, _POINTS)


def _dots(factor: Factor, rows: HeldRows, column: Column) -> Floats:
    law = factor.law
    if isinstance(law, Censored):
        rows = rows.where(law.exact(*factor.targets))
    dots = np.array([rows.evaluate(column), rows.evaluate(factor.targets[0]) / rows.evaluate(_trials(uncensored(law)))])
    return dots[:, :: max(-(-dots.shape[1] // _MOST_DOTS), 1)]
