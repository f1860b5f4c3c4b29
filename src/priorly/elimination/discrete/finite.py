"""Summing out an unknown with a few values in each group, such as the class of each row."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from priorly.distributions.finite import Finite
from priorly.elimination.bounds import Bounds
from priorly.elimination.conjugate.update import Independent
from priorly.elimination.step import Conditional, Declined, Page, Piece, Step
from priorly.model.cells import NUMPY, Arithmetic, Values
from priorly.model.graph import Parameter, names_in, unknowns_in
from priorly.model.sums import RowSum, total_of
from priorly.numerics.arrays import Value
from priorly.numerics.logarithms import log_sum

MAX_VALUES = 1_000
"""Each takes a pass over the rows."""


class FiniteSum(Step):
    def __init__(self, name: str, pieces: Sequence[Piece], parameters: Mapping[str, Parameter], bounds: Bounds) -> None:
        self.name, self.names, self.bounds = name, [name], bounds
        if not parameters[name].discrete or not bounds.upper.max() - bounds.lower.min() < MAX_VALUES:
            raise Declined(f"{name} has more than {MAX_VALUES:,} values")
        self.values = np.arange(bounds.lower.min(), bounds.upper.max() + 1)
        self.left = [piece for piece in pieces if not piece.holds([name])]
        self.sums, used = [], []
        for factor, expr in (piece for piece in pieces if piece.holds([name])):
            t, *others = (unknown for unknown in unknowns_in([expr]) if unknown.name == name)
            if others:
                raise Declined(f"{factor.name} depends on more than one {name} in a row")
            self.sums.append(RowSum(expr, factor.rows, parameters, t.index, parameters[name].size))
            used.append(expr)
        self.given = [other for other in names_in(used) if other != name]
        self.cells = len(self.values) * (parameters[name].size + sum(row_sum.cells for row_sum in self.sums))

    def _log_joint(self, values: Values, on: Arithmetic = NUMPY) -> Value:
        """By point, group and value."""
        terms = [total_of(self.sums, {**values, self.name: np.full((1, 1), value)}, on) for value in self.values]
        inside = (self.bounds.lower[:, None] <= self.values) & (self.values <= self.bounds.upper[:, None])
        joint = on.xp.stack(on.xp.broadcast_arrays(*terms), axis=-1)
        return on.xp.where(inside & ~on.xp.isnan(joint), joint, -np.inf)

    def log_marginal(self, values: Values, on: Arithmetic = NUMPY) -> Value:
        return log_sum(self._log_joint(values, on), -1, on.xp).sum(axis=1)

    def report(self, page: Page, values: Values) -> None:
        page.say(f"In each group, prior times likelihood is summed over the {len(self.values)} values of {self.name}.")

    def condition(self, values: Values) -> Conditional:
        with np.errstate(invalid="ignore"):
            shares = softmax(self._log_joint(values), axis=-1)
        return Independent(self.name, lambda groups: Finite(self.values, shares[:, groups]))
