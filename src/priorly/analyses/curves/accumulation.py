"""The posterior of one number after the first few rows, after more, and after all."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from priorly.algebra.expression import Expr
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.analyses.curves.updating import prior_law
from priorly.analyses.rows import held
from priorly.distributions.base import Distribution
from priorly.errors import PriorlyError
from priorly.model.graph import Factor
from priorly.numerics.arrays import Floats
from priorly.posterior.posterior import solve
from priorly.tables.rows import HeldRows

_STAGES = 4


def accumulation(source: Source, scalar: Scalar) -> dict[int, Distribution]:
    """By the number of rows, in the table's order. A stage that is improper, or cannot be solved, is left out."""
    if source.is_prior or not source.observed or not all(map(held, source.observed)):
        raise NoPicture("it needs the observed rows, in memory")
    if (total := max(int(factor.rows.count) for factor in source.observed)) < 2:
        raise NoPicture("there is only one row")
    laws = {} if (prior := prior_law(source, scalar)) is None else {0: prior}
    # Each stage has at least a fifth of the rows of the next, since a far wider curve would lie flat on the axis.
    for count in sorted(set(np.geomspace(max(total / 125, 1), total, _STAGES).round().astype(int).tolist()) - {total}):
        factors = tuple(
            _first(factor, count) if factor in source.observed else factor for factor in source.model.factors
        )
        with suppress(PriorlyError):
            laws[count] = Source(solve(source.model._replace(factors=factors), seed=source.posterior.seed)).law(scalar)
    return {**laws, total: source.law(scalar)}


def _first(factor: Factor, count: int) -> Factor:
    rows = factor.rows
    assert isinstance(rows, HeldRows)
    times = np.diff(np.minimum(np.cumsum(rows.times()), count), prepend=0)
    kept = np.flatnonzero(times)
    values: dict[Expr, Floats] = {datum: rows.evaluate(datum)[kept] for datum in factor.data}
    return factor._replace(rows=HeldRows(values, len(kept), times[kept].astype(float)))
