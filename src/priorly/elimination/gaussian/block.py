"""The Gaussian block: all unknowns that enter Normal means linearly, integrated out together.

If one unknown scales every precision, it is integrated out next, by its kernel, and the block's law becomes a t.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from priorly.elimination.bounds import Bounds
from priorly.elimination.conjugate.kernel import LOG, Power
from priorly.elimination.conjugate.recognition import Coefficients
from priorly.elimination.conjugate.update import Update
from priorly.elimination.gaussian.conditional import GaussianLaw, Scale
from priorly.elimination.gaussian.design import Design
from priorly.elimination.gaussian.factoring import Factored, OneWay, Rotations
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Conditional, Piece, Step, trial_point
from priorly.errors import ImproperError
from priorly.model.cells import Values, in_blocks
from priorly.model.graph import Parameter, unknowns_in
from priorly.model.sums import RowSum
from priorly.numerics.arrays import EPSILON, Booleans, Floats
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI

_SINGULAR = 2e-13
"""A pivot this small, beside its column, is rounding error."""


def _dependent_columns(head: Floats, sizes: Sequence[Floats]) -> Booleans:
    """By group and column, whether a pivot is lost in the rounding of the columns that combine to give it."""
    _, width, columns, _ = head.shape
    # Columns are counted from the last, which all tiers share.
    size = np.max([nesting[-columns:, 0][:width] for nesting in sizes], axis=0)
    root = head[:, :, :width, 0]
    vanished = np.einsum("gjj->gj", root) == 0
    with np.errstate(all="ignore"):
        combinations = np.linalg.inv(root + vanished[:, None] * np.eye(width))
        return np.asarray(vanished | (_SINGULAR * np.abs(size[:, None] * combinations) >= 1).any(axis=1))


class GaussianBlock(Step):
    def __init__(
        self,
        names: Sequence[str],
        squares: Sequence[Square],
        left: Sequence[Piece],
        parameters: Mapping[str, Parameter],
    ) -> None:
        self.linear, self.names, self.squares, self.left, self.parameters = names, names, squares, left, parameters
        self.given = list(dict.fromkeys(name for square in squares for name in square.inputs))
        self.design = Design(names, squares, parameters)
        self.count = sum(parameters[name].size for name in names)
        self.scale: Update | None = None
        self.power = Fraction(0)
        self._rotations = Rotations(self.design)
        self.cells = self._rotations.cells
        self._refuse_singular()

    def absorb_scale(self, name: str, power: Fraction, bounds: Bounds) -> None:
        """Integrate out the unknown to whose power every precision is proportional, or decline and change nothing."""
        scale = Update(name, self.left, self.parameters, bounds, extra=(LOG, Power(power)))
        given = list(dict.fromkeys(other for other in [*self.given, *scale.given] if other != name))
        values = trial_point(given, self.parameters)
        scale.verify(values, self._kernel(self._measured({**values, name: np.ones((1, 1))}, scale.size), power))
        self.scale, self.power, self.given, self.left = scale, power, given, scale.left
        self.names = [*self.linear, name]

    @cached_property
    def _one_way(self) -> OneWay | None:
        suits = self.scale is None and self.given and OneWay.suits(self.design)
        return OneWay(self.design, trial_point(self.given, self.parameters)) if suits else None

    @property
    def room(self) -> int:
        return min(self._one_way.room, self.cells) if self._one_way else self.cells

    def _points(self, values: Values) -> int:
        return max((len(values[name]) for name in self.given if name in values), default=1)

    def _measured(self, values: Values, apart: int = 1) -> Factored:
        return self._rotations.factor(values, self._points(values), True, apart)

    def _refuse_singular(self) -> None:
        """Only under a flat prior can a pivot vanish."""
        flat = {
            name: piece.factor for piece in self.left for name in piece.factor.defines if not piece.factor.law.proper
        }
        if flat.keys().isdisjoint(self.linear):
            return
        design, factored = self.design, self._measured(trial_point(self.given, self.parameters))
        dependent = [_dependent_columns(head, factored.sizes[: k + 1]) for k, head in enumerate(factored.heads)]
        for name in (name for name in self.linear if name in flat):
            k, plate = design.tier_of(name), self.parameters[name].plate
            width = len(plate) if plate is not None and k == len(design.nestings) else 1
            first = design.columns[name] - (
                design.nestings[k].start if k < len(design.nestings) else design.dense_start
            )
            if (singular := dependent[k][:, first : first + width].ravel()).any():
                label = name if plate is None else f"{name}[{plate.levels[int(np.argmax(singular))]}]"
                raise ImproperError(
                    f"The posterior is improper: under its flat prior, the data cannot tell {label} apart from "
                    "the other coefficients (its predictor is collinear with theirs, or there are too few rows). "
                    f"Remove that term, or give {name} a proper prior.",
                    flat[name].place,
                )

    def _kernel(self, factored: Factored, power: Fraction) -> Coefficients:
        """What integrating out the block adds to the kernel of its scale."""
        noise = 8 * EPSILON * np.max([sizes[-1] for sizes in factored.sizes], axis=0)[:, None]
        residuals = np.where(np.sqrt(factored.residuals) <= noise, 0.0, factored.residuals)
        return {Power(power): -residuals / 2, LOG: np.full((1, 1), -float(power) / 2 * self.count / residuals.shape[1])}

    def solve_given(self, values: Values) -> tuple[Factored, Coefficients]:
        """The factors with any scale set to 1, and the block's part in that scale's kernel."""
        if self.scale is None:
            quick = self._one_way and self._one_way.factor(values, self._points(values), True)
            return quick or self._measured(values), {}
        factored = self._measured({**values, self.scale.name: np.ones((1, 1))}, self.scale.size)
        return factored, self._kernel(factored, self.power)

    @quiet
    def log_marginal(self, values: Values) -> Floats:
        if self.scale:
            factored, kernel = self.solve_given(values)
            return floats(self._log_volume(factored) + self.scale.log_marginal(values, kernel))
        if self._one_way and (quick := self._one_way.factor(values, self._points(values), False)):
            return self._log_integral(quick)
        return in_blocks(self._by_rotations, {name: values[name] for name in self.given}, self.cells)

    def _by_rotations(self, values: Values) -> Floats:
        return self._log_integral(self._rotations.factor(values, self._points(values), False))

    def _log_volume(self, factored: Factored) -> Floats:
        return self.count * LOG_ROOT_TWO_PI - factored.log_pivots

    def _log_integral(self, factored: Factored) -> Floats:
        return self._log_volume(factored) - factored.residuals[:, 0] / 2

    def condition(self, values: Values) -> Conditional:
        factored, kernel = self.solve_given(values)
        scale = Scale(self.scale.name, self.scale.law(values, kernel), -self.power / 2) if self.scale else None
        return GaussianLaw(self.linear, self.design, self.parameters, factored.heads, scale)

    def shrinkage(self, values: Values) -> dict[str, Floats]:
        """A prior's precision over the posterior's, given all the other unknowns, for the finest grouping."""
        at = {**values, **({self.scale.name: np.ones((1, 1))} if self.scale else {})}
        head, shares = self.solve_given(values)[0].heads[0], {}
        first = self.design.nestings[0].names if self.design.nestings else self.linear if self.count == 1 else []
        for square in self.squares:
            if (own := square.factor.defines) and own[0] in first and len(own) == 1:
                index, size = unknowns_in(square.factor.targets)[0].index, self.parameters[own[0]].size
                precision = RowSum(square.precision, square.factor.rows, self.parameters, index, size)(at)[0]
                shares[own[0]] = precision / np.square(head[:, :, first.index(own[0]), 0]).sum(axis=1)
        return shares

    def rounding(self, values: Values) -> float:
        """Each residual is as uncertain as the last digit of the values that it is a difference of."""
        factored = self.solve_given(values)[0]
        noise = 4 * EPSILON * max(float(sizes[-1, 0]) for sizes in factored.sizes)
        residuals = float(factored.residuals[0].sum())
        rows = sum(square.factor.rows.count for square in self.squares)
        if self.scale is None:
            return noise * math.sqrt(residuals)
        return rows * noise / math.sqrt(residuals) if residuals else 0.0
