"""A function of two unknowns that are independent at each of many points, integrated once and not once for each.

The first has its marginal law. Given its value, the points are reweighted, and the second's density on a grid is then
one matrix product.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from priorly.algebra.calculus import kinks
from priorly.algebra.expression import Expr, Number, Symbol, head, substitute, walk
from priorly.algebra.operations import TESTS
from priorly.distributions.base import Distribution
from priorly.distributions.tabulated import Table, Tabulated
from priorly.inference.points import Points
from priorly.model.chain import Chain, Fixed
from priorly.model.laws import Evaluator, Law, Rewriter
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.questions.mixture import PosteriorMixture
from priorly.questions.query import Query
from priorly.questions.reduction import law_of, simplify
from priorly.questions.tabulation import condense

_WORK = 1e8
"""Of the integrals over the two tables, which does not depend on the points."""
_NODES = 1_000
"""About how many densities are needed at each point."""
_ACCURACY = 1e-6
_ROW = np.zeros(1, dtype=np.intp)


class _Second(Law):
    """The second unknown, given the first. `laws` are the first's, and `densities` the second's, by point."""

    name = "a conditional posterior"

    def __init__(
        self, first: Expr, laws: Distribution, weights: Floats, marginal: Tabulated, densities: Floats, table: Table
    ) -> None:
        self.expressions, self._laws, self._weights = (first,), laws, weights
        self._marginal, self._densities, self._table = marginal, densities, table

    def log_density(self, *x: Expr) -> Expr:
        return self.method("log_density", x[0])

    def map(self, rewrite: Rewriter) -> Law:
        return _Second(
            rewrite(self.expressions[0]), self._laws, self._weights, self._marginal, self._densities, self._table
        )

    def bounds(self) -> tuple[Expr, Expr]:
        return Number(self._marginal.lower.item()), Number(self._marginal.upper.item())

    def realise(self, value: Evaluator) -> Distribution:
        return self.given(np.asarray(value(self.expressions[0])))

    @quiet
    def given(self, first: Floats) -> Tabulated:
        distinct, rows = np.unique(first, return_inverse=True)
        logs = (
            np.nan_to_num(self._laws.quick_log_density(distinct, np.zeros(1)), nan=-1e300)
            + np.log(self._weights)[:, None]
        )
        mixed = np.exp(logs - logs.max(axis=0)).T @ self._densities
        table = self._table._replace(log_density=np.log(np.maximum(mixed, 1e-200)))
        return Tabulated(table, (self._marginal.lower, self._marginal.upper)).map(lambda _: rows.reshape(first.shape))


@quiet
def paired(query: Query, points: Points, whole_law: bool, budget: float) -> tuple[Distribution, float] | None:
    """The law of the query, with batch (1,), and the error of the tables; None where this way does not serve."""
    if query.groups > 1 or query.is_irreducible or len(points) * (query.cells + _NODES) + _WORK > budget:
        return None
    expr, chain = simplify(*query.represent(points.values, {}))
    variables = chain.ancestry([expr])
    fixed = [law.distribution for law in map(chain.variables.get, variables) if isinstance(law, Fixed)]
    constants = {s: chain.constants[s] for s in expr.symbols if s in chain.constants}
    if len(variables) != 2 or len(fixed) != 2 or any(np.ptp(constant) for constant in constants.values()):
        return None
    laws = [law.broadcast((len(points), 1)) for law in fixed]
    mixtures = [_mixture(law, points) for law in laws]
    # A table does not know how heavy its tails are, so it gives only the moments of what grows slowly.
    if not whole_law and not (_grows_slowly(expr) and all(np.isfinite(mixture.sd).all() for mixture in mixtures)):
        return None
    (first, first_error), (second, second_error) = map(partial(condense, budget=budget, goal=_ACCURACY / 10), mixtures)
    if not isinstance(first, Tabulated) or not isinstance(second, Tabulated):
        return None
    if first.table.transform.logarithmic and first.table.stretch.widths < second.table.stretch.widths:
        # An end of the second's support makes a kink in the first, so the second should be the one that shuns its ends.
        first, second, laws, variables = second, first, laws[::-1], variables[::-1]
    probes = first.quantile(np.array([1e-3, 0.1, 0.5, 0.9, 0.999]))
    for refinement in (1, 2, 4):
        table, u, _ = _finer(second.table, refinement)
        densities = np.nan_to_num(
            np.exp(laws[1].quick_log_density(table.transform.constrain(u), table.transform.log_slope(u)))
        )
        inner = _Second(variables[0], laws[0], points.weights, second, densities, table)
        if (error := inner.given(probes).interpolation_error()) < _ACCURACY / 10:
            break
    both = laws[0].cdf(probes)[:, :, None] * laws[1].cdf(second.bulk()[:, 0])[:, None]
    error += first_error + second_error + first.outside() + second.outside()
    error += float(np.abs(np.tensordot(points.checks, both, 1)).max(initial=0))
    expr = substitute(expr, {symbol: Number(float(constant.flat[0])) for symbol, constant in constants.items()})
    if error > 100 * _ACCURACY:
        return None
    if not whole_law or kinks(expr, variables[0]):
        joint = Chain()
        joint.variables = {variables[0]: Fixed(first[None]), variables[1]: inner}
        return _mixture(law_of(expr, joint, (1, 1), _ACCURACY / 20), Points({}, np.ones(1), np.zeros((1, 1)))), error
    return _over_nodes(expr, variables, first, inner), error


def _finer(table: Table, refinement: int) -> tuple[Table, Floats, Floats]:
    """The same grid with more nodes; their u, and the log of du/dt."""
    step = table.step / refinement
    t = table.start + step * np.arange((table.log_density.shape[1] - 1) * refinement + 1)
    return table._replace(step=step), *table.stretch.forward(t, _ROW)[:2]


def _over_nodes(expr: Expr, variables: Sequence[Symbol], first: Tabulated, inner: _Second) -> PosteriorMixture:
    """The trapezoid rule over the first unknown, refined until the cdf settles, with a law at each node."""
    for refinement in (2, 4, 8, 16, 32):
        table, u, log_slope = _finer(first.table, refinement)
        x = table.transform.constrain(u)
        weights = np.exp(first.log_density(x) + table.transform.log_slope(u) + log_slope)
        weights /= weights.sum()
        chain = Chain()
        known: dict[Expr, Expr] = {
            variables[0]: chain.constant(x[:, None]),
            variables[1]: chain.variable(inner.given(x[:, None])),
        }
        laws = law_of(substitute(expr, known), chain, (len(x), 1), _ACCURACY / 20)
        mixture = _mixture(laws, Points({}, weights, np.where(np.arange(len(x)) % 2, weights, -weights)[None]))
        low, middle, high = mixture.heaviest.bulk()
        if mixture.cdf_error(middle + (high - low) * np.linspace(-2, 2, 17)[:, None]).max() < _ACCURACY:
            break
    return mixture


def _mixture(laws: Distribution | None, points: Points) -> PosteriorMixture:
    assert laws is not None
    return PosteriorMixture(lambda _, block: laws[block], Points({}, points.weights, points.checks), 1, 1)


def _grows_slowly(expr: Expr) -> bool:
    if head(expr) in TESTS or not expr.args:
        return True
    if head(expr) in ("log", "log10", "logit"):
        return all(head(node) in ("", "*", "/") and not isinstance(node, Number) for node in walk(expr.args[0]))
    if head(expr) in ("*", "weigh"):
        return sum(bool(arg.symbols) and head(arg) not in TESTS for arg in expr.args) < 2 and all(
            map(_grows_slowly, expr.args)
        )
    plain = head(expr) in ("+", "neg", "min", "max", "abs", "where") or (head(expr) == "/" and not expr.args[1].symbols)
    return plain and all(map(_grows_slowly, expr.args))
