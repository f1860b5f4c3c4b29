"""Predictive checks, through each row's place in its own distribution.

If the model is right then, at one draw of the unknowns, those places are independent and uniform (Johnson 2007). What
replicated data would show is therefore known without simulating any, for rows with predictors and censoring too. The
median of a p-value over draws is at most twice too small. The same holds in a series, for each row given the earlier
ones (Rosenblatt 1952), and its neighbours are then those in time.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.algebra.expression import INFINITY
from priorly.analyses.order import Order
from priorly.analyses.rows import cells_at, rows_of, some_of
from priorly.distributions.base import Distribution
from priorly.model.built_laws import Censored
from priorly.model.cells import Values
from priorly.model.graph import Factor
from priorly.model.laws import Evaluator
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictor import uncensored
from priorly.tables.rows import HeldRows

ALARM = 0.004
"""A p-value below this is a complaint. With seven checks, a true model gets one about one time in a hundred."""
MOST_ROWS = 100_000
_CELLS, _LEAST_DRAWS, _MOST_DRAWS = 100_000, 15, 201
_FARTHEST = 38
"""The Normal score of the smallest double."""
_LEAST_FOR_ORDER = 10
"""Rows. With fewer, the limiting laws of the tests of order do not hold."""


class Check(NamedTuple):
    name: str
    aspect: str
    """One of centre, spread, lowest, highest, zeros, neighbours and drift."""
    observed: float
    expected: float
    p_value: float
    row: int | None = None

    @property
    def complains(self) -> bool:
        return bool(self.p_value < ALARM)


@quiet
def check_residuals(posterior: Posterior, order: Order | None) -> tuple[list[Check], list[str]]:
    checks: list[Check] = []
    remarks, rng = [], np.random.default_rng(posterior.seed)
    draws = cache(partial(posterior.draw, rng=rng))
    for factor in (factor for factor in posterior.model.factors if factor.observed):
        if isinstance(rows := rows_of(factor), str):
            remarks.append(rows)
        elif isinstance(factor.law, VectorLaw) or factor.law.name == "Categorical":
            remarks.append(f"{factor.name} is a vector or a label, which has no spread or extremes to check.")
        else:
            remarks += [f"Of {factor.name}, {MOST_ROWS:,} rows at random are checked."] * (rows.count > MOST_ROWS)
            count = int(np.clip(_CELLS / min(rows.count, MOST_ROWS), _LEAST_DRAWS, _MOST_DRAWS)) | 1
            chosen = some_of(rows, MOST_ROWS)
            if order and (positions := order.of(factor)) is not None:
                chosen = chosen[np.lexsort((order.times[positions[chosen]], order.series[positions[chosen]]))]
            checks += _check(factor, rows, chosen, draws(count), count, rng)
    return checks, remarks


def _check(
    factor: Factor, rows: HeldRows, chosen: Integers, values: Values, count: int, rng: np.random.Generator
) -> Iterator[Check]:
    name, law = factor.name, factor.law
    value, size = partial(cells_at(factor, chosen).evaluate, values=values), len(chosen)
    each = uncensored(law).realise(value).map(lambda array: np.broadcast_to(array, (count, size)))
    y = rows.evaluate(factor.targets[0])[chosen]
    below, above = _probability_transform(factor, each, y, value, rng)
    scores = np.clip(np.where(below < above, special.ndtri(below), -special.ndtri(above)), -_FARTHEST, _FARTHEST)
    centre = scores.mean(axis=1)
    yield Check(name, "centre", float(np.median(centre)), 0.0, _normal_p_value(centre * size**0.5))
    if not (law.discrete and (each.upper - each.lower <= 1).all()):
        if size > 1:
            yield _spread(name, scores)
        for aspect, tails, level in (("lowest", below, 1 - 0.5 ** (1 / size)), ("highest", above, 0.5 ** (1 / size))):
            at = int(np.argmin(np.median(tails, axis=0)))
            typical = np.median(each[:, at].quantile(level))
            p_value = np.median(-np.expm1(size * np.log1p(-tails.min(axis=1))))
            yield Check(name, aspect, y[at], typical, p_value, int(rows.positions[chosen[at]]) + 1)
        if law.discrete and not isinstance(law, Censored) and (each.lower <= 0).all():
            yield _zeros(name, int((y == 0).sum()), np.exp(each.log_density(0.0)))
    if rows.count == len(rows.positions) and size >= _LEAST_FOR_ORDER and np.ptp(below, axis=1).min() > 0:
        yield from _order(name, below)


def _probability_transform(
    factor: Factor, each: Distribution, y: Floats, value: Evaluator, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """By draw and row, the probabilities below and above the observation.

    A count, a point mass or a censored value covers a stretch of probability, and takes a random place in it.
    """
    law, below, above = factor.law, each.cdf(each.just_below(y)), each.sf(y)
    for test, lower, upper in law.intervals(*factor.targets) if isinstance(law, Censored) else ():
        below = np.where(value(test), 0.0 if lower == -INFINITY else each.cdf(value(lower)), below)
        above = np.where(value(test), 0.0 if upper == INFINITY else each.sf(value(upper)), above)
    mass = np.maximum(1 - below - above, 0) * (law.discrete or law.atomic or isinstance(law, Censored))
    mass = np.where(law.discrete & (mass < 1e-6), np.exp(each.log_density(y)), np.where(mass < 1e-12, 0, mass))
    share = rng.random(below.shape)
    return below + share * mass, above + (1 - share) * mass


def _spread(name: str, scores: Floats) -> Check:
    size, squares = scores.shape[1], np.square(scores).sum(axis=1)
    p_value = _two_sided(special.chdtr(size, squares), special.chdtrc(size, squares))
    return Check(name, "spread", float(np.median(squares / size)) ** 0.5, 1.0, p_value)


def _normal_p_value(scores: Floats) -> float:
    return _two_sided(*special.ndtr([scores, -scores]))


def _two_sided(below: Floats, above: Floats) -> float:
    return float(np.median(np.minimum(2 * np.minimum(below, above), 1)))


def _zeros(name: str, observed: int, chances: Floats) -> Check:
    """Their number is nearly a Binomial with the same mean and variance."""
    mean = np.maximum(chances.sum(axis=1), 1e-300)
    p = np.clip(np.square(chances).sum(axis=1) / mean, 1e-12, 1 - 1e-12)
    others = np.maximum(mean / p - observed, 0)
    below = np.where(others > 0, special.betaincc(observed + 1, others, p), 1.0)
    above = special.betainc(observed, others + 1, p) if observed else np.ones(len(p))
    return Check(name, "zeros", observed, float(np.median(mean)), _two_sided(below, above))


def _order(name: str, places: Floats) -> Iterator[Check]:
    """Against all other orders of the same places: the correlation of neighbours, and the largest running sum."""
    size = places.shape[1]
    z = np.nan_to_num((places - places.mean(axis=1, keepdims=True)) / places.std(axis=1, keepdims=True))
    correlation = (z[:, 1:] * z[:, :-1]).mean(axis=1)
    score = (correlation + 1 / size) * size**0.5
    yield Check(name, "neighbours", float(np.median(correlation)), 0.0, _normal_p_value(score))
    drift = np.abs(np.cumsum(z, axis=1)).max(axis=1) / size**0.5
    yield Check(
        name, "drift", float(np.median(drift)), special.kolmogi(0.5), float(np.median(special.kolmogorov(drift)))
    )
