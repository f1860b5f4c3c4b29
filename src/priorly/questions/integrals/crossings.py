"""Where expressions cross zero as one variable moves, in each case."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from priorly.algebra.calculus import NoDerivative, derivative, divisors, kinks, zeros
from priorly.algebra.expression import Expr, Symbol
from priorly.distributions.base import Distribution
from priorly.distributions.regions import packed
from priorly.model.chain import Fixed
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.roots import find_root
from priorly.questions.integrals.cases import Cases, from_score

_SCORES = np.concatenate([[-37, -25, -15, -9], np.arange(-6, 6.01, 0.25), [9, 15, 25, 37]])


def crossings(switches: Sequence[Expr], variable: Symbol, law: Distribution, cases: Cases) -> Floats:
    """By case, points strictly inside the support among which are all sign changes, padded with NaN."""
    found = [np.empty((len(cases), 0))]
    for switch in switches:
        candidates = zeros(switch, variable, cases.chain.ranges)
        if candidates is None:
            found.append(_search(switch, variable, law, cases))
        else:
            found += [cases.evaluate(candidate)[:, None] for candidate in candidates]
    points = np.hstack(found)
    margin = 1.0 if law.discrete else 0.0
    inside = (points > law.lower[:, None] - margin) & (points < law.upper[:, None] + margin)
    return packed(np.where(inside, points, np.nan))


def _search(switch: Expr, variable: Symbol, law: Distribution, cases: Cases) -> Floats:
    """Scan the quantiles, with the kinks, poles and turning points added so that no close pair of roots is missed."""
    first = back = np.arange(len(cases))
    if isinstance(cases.chain.variables[variable], Fixed):  # Cases of one origin share their law.
        _, first, back = np.unique(cases.origin, return_index=True, return_inverse=True)
    spread = law[np.repeat(first, len(_SCORES))]
    grid = from_score(spread, np.tile(_SCORES, len(first))).reshape(len(first), -1)[back]
    breaks = crossings([*kinks(switch, variable), *divisors(switch, variable)], variable, law, cases)
    grid = np.hstack([grid, np.nextafter(breaks, -np.inf), np.nextafter(breaks, np.inf)])
    with suppress(NoDerivative):
        grid = np.hstack([grid, _roots(derivative(switch, variable), variable, grid, cases)])
    return _roots(switch, variable, grid, cases)


def _roots(expr: Expr, variable: Symbol, grid: Floats, cases: Cases) -> Floats:
    grid = np.sort(grid, axis=1)
    signs = np.sign(cases.repeat(grid.shape[1]).given(variable, grid.ravel()).evaluate(expr)).reshape(grid.shape)
    owner, at = np.nonzero((signs[:, 1:] != signs[:, :-1]) & ~np.isnan(signs[:, 1:] * signs[:, :-1]))

    def value(x: Floats, which: Integers) -> Floats:
        return cases.take(owner[which]).given(variable, x).evaluate(expr)

    roots = np.full((len(cases), np.bincount(owner).max(initial=0)), np.nan)
    roots[owner, np.arange(len(owner)) - np.searchsorted(owner, owner)] = find_root(
        value, grid[owner, at], grid[owner, at + 1]
    )
    return roots
