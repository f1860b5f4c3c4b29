"""Where expressions cross zero as one variable moves, in each case."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from priorly.algebra.calculus import NoDerivative, derivative, divisors, kinks, zeros
from priorly.algebra.expression import Expr, Symbol, head, walk
from priorly.distributions.base import Distribution
from priorly.distributions.regions import packed
from priorly.model.chain import Fixed
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.roots import find_root
from priorly.questions.integrals.cases import Cases, from_score
from priorly.questions.work import NoIntegral

_SCORES = np.concatenate([[-37, -25, -15, -9], np.arange(-6, 6.01, 0.25), [9, 15, 25, 37]])
_MOST_IN_WAVES = 200_000


def crossings(switches: Sequence[Expr], variable: Symbol, law: Distribution, cases: Cases) -> Floats:
    """By case, points strictly inside the support among which are all sign changes, padded with NaN."""

    def of_all(switches: Sequence[Expr]) -> Floats:
        points = np.hstack([np.empty((len(cases), 0)), *map(of_one, switches)])
        margin = 1.0 if law.discrete else 0.0
        inside = (points > law.lower[:, None] - margin) & (points < law.upper[:, None] + margin)
        return packed(np.where(inside, points, np.nan))

    @cache
    def of_one(switch: Expr) -> Floats:
        """Failing a formula, a scan with the kinks, poles and turning points added, so that no close pair is missed."""
        if (solved := zeros(switch, variable, cases.chain.ranges)) is not None:
            return np.reshape([cases.evaluate(own) for own in solved], (len(solved), len(cases))).T
        waves = _within_waves(switch, variable, quantiles()[:, np.abs(_SCORES) < 10], cases)
        breaks = of_all([*kinks(switch, variable), *divisors(switch, variable)])
        # A break that was itself searched for may be a few doubles off.
        grid = np.hstack([quantiles(), waves, *(breaks + doubles * np.spacing(breaks) for doubles in (-64, -1, 1, 64))])
        with suppress(NoDerivative):
            grid = np.hstack([grid, _roots(derivative(switch, variable), variable, grid, cases)])
        return _roots(switch, variable, grid, cases)

    @cache
    def quantiles() -> Floats:
        first = back = np.arange(len(cases))
        if isinstance(cases.chain.variables[variable], Fixed):  # Cases of one origin share their law.
            _, first, back = np.unique(cases.origin, return_index=True, return_inverse=True)
        spread = law[np.repeat(first, len(_SCORES))]
        return from_score(spread, np.tile(_SCORES, len(first))).reshape(len(first), -1)[back]

    return of_all(switches)


def _within_waves(switch: Expr, variable: Symbol, grid: Floats, cases: Cases) -> Floats:
    """Points between those of the grid, so that no sine or cosine turns by more than a radian from one to the next."""
    phases = [node.args[0] for node in walk(switch) if head(node) in ("sin", "cos") and variable in node.symbols]
    if not phases:
        return grid[:, :0]
    at = cases.repeat(grid.shape[1]).given(variable, grid.ravel())
    turns = np.abs([np.diff(at.evaluate(phase).reshape(grid.shape)) for phase in phases])
    parts = np.ceil(np.fmax.reduce(turns, axis=(0, 1), initial=0))
    if not parts.sum() * len(grid) <= _MOST_IN_WAVES:
        raise NoIntegral
    return np.hstack(
        [np.linspace(grid[:, k], grid[:, k + 1], int(n) + 1, axis=1)[:, 1:-1] for k, n in enumerate(parts)]
    )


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
