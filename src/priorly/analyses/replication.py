"""Replicates of rows that look back at observations, drawn in order, so that a lag takes the replicate's own value."""

from collections.abc import Sequence

import numpy as np

from priorly.algebra.expression import Expr, Symbol, evaluate, substitute
from priorly.analyses.order import Order
from priorly.binding.attributes import replacing_data
from priorly.model.cells import Values
from priorly.model.chain import Chain
from priorly.model.graph import Factor, data_in, unknowns_in
from priorly.model.laws import Law
from priorly.model.recursion import written_in
from priorly.numerics.arrays import Floats, Integers
from priorly.posterior.forecaster import behind
from priorly.posterior.predictor import uncensored
from priorly.tables.data import Data
from priorly.tables.neighbours import Lag, OfGroup
from priorly.tables.rows import HeldRows


def looks_back(law: Law, observed: Sequence[Factor]) -> bool:
    """Whether it holds earlier values of these statements, by a lag or through a recursion."""
    lags = [datum for datum in behind(data_in(law.expressions)) if isinstance(datum, Lag)]
    targets = [target for factor in observed for target in factor.targets]
    return bool(_columns([*lags, *written_in(law.expressions)]) & _columns(targets))


def _columns(expressions: Sequence[Expr]) -> set[str]:
    plain = (datum for datum in behind(data_in(expressions)) if not isinstance(datum, Lag | OfGroup))
    return {name for datum in plain for name in datum.columns}


def in_order(
    factors: Sequence[Factor], order: Order, data: Data, values: Values, count: int, rng: np.random.Generator
) -> dict[str, Floats] | None:
    """By statement: draw, row and part. None if an earlier observation is used otherwise than as it is drawn."""
    size, targets = len(order.times), [target for factor in factors for target in factor.targets]
    lags = {own for factor in factors for own in data_in(factor.law.expressions) if isinstance(own, Lag)}
    own_values: dict[Expr, Expr] = {}
    sources: dict[Expr, tuple[Expr, Integers]] = {}
    for lag, target in ((lag, target) for lag in lags for target in targets):
        earlier = replacing_data(lambda own: Lag(own, lag.index, lag.time, lag.steps))(target)  # type: ignore[arg-type]  # noqa: B023
        symbol = own_values.setdefault(earlier, Symbol("earlier", len(own_values)))
        sources[symbol] = target, data.earlier_rows(lag, size)
    laws = [uncensored(factor.law).map(lambda expr: substitute(expr, own_values)) for factor in factors]
    if any(looks_back(law, factors) for law in laws) or any(order.of(factor) is None for factor in factors):
        return None
    # A row that a statement skips is conditioned on, and keeps its value.
    seen: dict[Expr, Floats] = {datum: data.values(datum, size) for datum in data_in(targets)}
    drawn = {target: np.tile(evaluate(target, seen), (count, 1)) for target in targets}
    rows = [factor.rows for factor in factors if isinstance(factor.rows, HeldRows)]
    for time in np.unique(order.times):
        for factor, law, own in zip(factors, laws, rows, strict=True):
            if not (now := np.flatnonzero(order.times[own.positions] == time)).size:
                continue
            at, chain = own.positions[now], Chain()
            given: dict[Expr, Floats] = {datum: own.evaluate(datum)[now] for datum in data_in(law.expressions)}
            given |= {symbol: drawn[target][:, before[at]] for symbol, (target, before) in sources.items()}
            for u in unknowns_in(law.expressions):
                given[u] = values[u.name][:, np.atleast_1d(evaluate(u.index, given) if u.index else 0).astype(np.intp)]
            step = law.map(lambda expr: chain.constant(evaluate(expr, given)))  # noqa: B023
            parts = chain.draw(step.represent(range(len(factor.targets)), chain), (count, len(at)), rng)
            for target, part in zip(factor.targets, parts, strict=True):
                drawn[target][:, at] = part
    return {
        factor.name: np.stack([drawn[target][:, own.positions] for target in factor.targets], axis=-1)
        for factor, own in zip(factors, rows, strict=True)
    }
