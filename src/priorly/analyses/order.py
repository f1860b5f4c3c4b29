"""The order in time of a model's rows, which checks, scores and replicates follow."""

from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE
from priorly.analyses.rows import held
from priorly.model.graph import Factor, Model
from priorly.model.linked import Series
from priorly.numerics.arrays import Floats, Integers
from priorly.posterior.forecaster import behind, index_of, indices_of
from priorly.tables.data import Data
from priorly.tables.neighbours import Lag
from priorly.wording import listing


class Order(NamedTuple):
    column: str
    times: Floats
    series: Integers
    """Both are by row of the table."""

    def of(self, factor: Factor) -> Integers | None:
        """The positions of its rows in the table, unless its values stand apart from that."""
        rows = held(factor)
        return rows.positions if rows and factor.observed and len(rows.column(ONE)) == len(self.times) else None


def order_of(model: Model, data: Data) -> Order | str | None:
    """Or why there is none to follow; None if the rows need none.

    Latent series along several columns, as of age and period, leave the rows independent given the unknowns.
    """
    indices, observed = indices_of(model), [factor for factor in model.factors if factor.observed]
    size = max((len(rows.column(ONE)) for rows in map(held, observed) if rows), default=0)
    if not indices or not size:
        return None
    if len(columns := list(dict.fromkeys(index.time for index in indices))) > 1:
        latent = {index_of(datum) for own in model.factors if isinstance(own.law, Series) for datum in own.data}
        lags = any(isinstance(datum, Lag) for own in observed for datum in behind(own.data))
        if not lags and latent.issuperset(indices):
            return None
        return f"Its rows look back along {listing(columns)}, so they have no one order. Use one column of times."
    others = tuple(max(indices, key=lambda index: len(index.columns)).others)
    times = data.steps(columns[0], size)[1]
    return Order(columns[0], times, data.labels(others).codes if others else np.zeros(len(times), dtype=np.intp))
