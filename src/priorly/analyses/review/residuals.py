"""Predictive checks, through each row's place in its own distribution.

If the model is right then, at one draw of the unknowns, those places are independent and uniform (Johnson 2007). What
replicated data would show is therefore known without simulating any, for rows with predictors and censoring too. The
median of a p-value over draws is at most twice too small.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.analyses.rows import cells_at, rows_of, some_of
from priorly.model.built_laws import Censored
from priorly.model.cells import Values
from priorly.model.graph import Factor
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.posterior.posterior import Posterior
from priorly.tables.rows import HeldRows

ALARM = 0.004
"""A p-value below this is a complaint. With seven checks, a true model gets one about one time in a hundred."""
MOST_ROWS = 100_000
_CELLS, _LEAST_DRAWS, _MOST_DRAWS = 100_000, 15, 201
_LEAST_FOR_ORDER = 10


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


def check_residuals(posterior: Posterior) -> tuple[list[Check], list[str]]:
    checks: list[Check] = []
    remarks, rng = [], np.random.default_rng(posterior.seed)
    for factor in (factor for factor in posterior.model.factors if factor.observed):
        if isinstance(rows := rows_of(factor), str):
            remarks.append(rows)
        elif isinstance(factor.law, VectorLaw) or factor.law.name == "Categorical":
            remarks.append(f"{factor.name} is a vector or a label, which has no spread or extremes to check.")
        else:
            remarks += [f"Of {factor.name}, {MOST_ROWS:,} rows at random are checked."] * (rows.count > MOST_ROWS)
            count = int(np.clip(_CELLS / min(rows.count, MOST_ROWS), _LEAST_DRAWS, _MOST_DRAWS)) | 1
            checks += _check(factor, rows, posterior.draw(count, rng), count, rng)
    return checks, remarks


@quiet
def _check(factor: Factor, rows: HeldRows, values: Values, count: int, rng: np.random.Generator) -> list[Check]:
    chosen = some_of(rows, MOST_ROWS)
    cells, size = cells_at(factor, chosen), len(chosen)
    law, y = factor.law, rows.evaluate(factor.targets[0])[chosen]
    base, right, left = (law.base, law.right, law.left) if isinstance(law, Censored) else (law, None, None)
    each = base.realise(lambda expr: cells.evaluate(expr, values)).map(lambda a: np.broadcast_to(a, (count, size)))
    # A count, a point mass or a censored value covers a stretch of probability, and takes a random place in it.
    below = np.where(cells.evaluate(left, values) if left else 0, 0.0, each.cdf(each.just_below(y)))
    above = np.where(cells.evaluate(right, values) if right else 0, 0.0, each.sf(y))
    mass, share = (
        np.maximum(1 - below - above, 0) * (base.discrete or base.atomic or base is not law),
        rng.random(below.shape),
    )
    mass = np.where(base.discrete & (mass < 1e-6), np.exp(each.log_density(y)), np.where(mass < 1e-12, 0, mass))
    below, above = below + share * mass, above + (1 - share) * mass
    scores = np.clip(np.where(below < above, special.ndtri(below), -special.ndtri(above)), -38, 38)
    binary, centre = base.discrete and bool((each.upper - each.lower <= 1).all()), scores.mean(axis=1)
    off_centre = _two_sided(*special.ndtr([centre * size**0.5, -centre * size**0.5]))
    found = [Check(factor.name, "centre", float(np.median(centre)), 0.0, off_centre)]
    if not binary:
        squares = np.square(scores).sum(axis=1)
        p_value = _two_sided(special.chdtr(size, squares), special.chdtrc(size, squares))
        found += [Check(factor.name, "spread", float(np.median(squares / size)) ** 0.5, 1.0, p_value)] * (size > 1)
        for aspect, tails, sign in (("lowest", below, 1), ("highest", above, -1)):
            at, p_value = (
                int(np.argmin(np.median(tails, axis=0))),
                np.median(-np.expm1(size * np.log1p(-tails.min(axis=1)))),
            )
            typical = np.median(each[:, at].quantile(0.5 + sign * (0.5 - 0.5 ** (1 / size))))
            found.append(Check(factor.name, aspect, y[at], typical, p_value, int(rows.positions[chosen[at]]) + 1))
    if base.discrete and not binary and base is law and (each.lower <= 0).all():
        found.append(_zeros(factor.name, int((y == 0).sum()), np.exp(each.log_density(0.0))))
    ordered = rows.count == len(rows.positions) and size >= _LEAST_FOR_ORDER and np.ptp(below, axis=1).min() > 0
    return found + list(_order(factor.name, below) if ordered else ())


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
    yield Check(name, "neighbours", float(np.median(correlation)), 0.0, _two_sided(*special.ndtr([score, -score])))
    drift = np.abs(np.cumsum(z, axis=1)).max(axis=1) / size**0.5
    yield Check(
        name, "drift", float(np.median(drift)), special.kolmogi(0.5), float(np.median(special.kolmogorov(drift)))
    )
