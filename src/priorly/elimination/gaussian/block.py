"""The Gaussian block: all unknowns that enter Normal means linearly, integrated out together.

If one unknown scales every precision, it is integrated out next, by its kernel, and the block's law becomes a t.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property, partial, reduce

import numpy as np

from priorly.algebra.expression import ZERO, head, substitute
from priorly.elimination.bounds import Bounds
from priorly.elimination.conjugate.kernel import LOG, Power
from priorly.elimination.conjugate.recognition import Coefficients, GammaPower
from priorly.elimination.conjugate.update import Update
from priorly.elimination.derivation import Page
from priorly.elimination.gaussian.conditional import GaussianLaw, Scale
from priorly.elimination.gaussian.derivation import complete_square, show_squares
from priorly.elimination.gaussian.design import Design
from priorly.elimination.gaussian.factoring import Factored, OneWay, Rotations
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Conditional, Piece, Predictor, Step, trial_point
from priorly.errors import ImproperError
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values, in_blocks
from priorly.model.graph import Factor, Parameter, unknowns_in
from priorly.model.sums import RowSum
from priorly.numerics.arrays import EPSILON, Booleans, Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.wording import listing

_SINGULAR = 2e-13
"""A pivot this small, beside its column, is rounding error."""
_ARRAYS = 4
"""Of the size of the rows, which a factorisation holds at one time."""
_LEAST_SPARE = 1e-10
"""A row whose leverage is nearer to 1 than this alone determines some unknown."""


def _dependent_columns(rows: Floats, sizes: Sequence[Floats]) -> Booleans:
    """By group and column, whether a pivot is lost in the rounding of the columns that combine to give it."""
    _, width, columns, _ = rows.shape
    # Columns are counted from the last, which all nestings share.
    size = np.max([nesting[-columns:, 0][:width] for nesting in sizes], axis=0)
    root = rows[:, :, :width, 0]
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
        self._refuse_singular()

    def absorb_scale(self, name: str, power: Fraction, bounds: Bounds) -> None:
        """Integrate out the unknown to whose power every precision is proportional, or decline and change nothing."""
        scale = Update(name, self.left, self.parameters, bounds, extra=(LOG, Power(power)))
        given = list(dict.fromkeys(other for other in [*self.given, *scale.given] if other != name))
        values = trial_point(given, self.parameters)
        unit = {**values, name: np.ones((1, 1))}
        scale.verify(values, self._kernel(self._rotations.factor(unit, True, apart=scale.size), power))
        self.scale, self.power, self.given, self.left = scale, power, given, scale.left
        self.names, self.truncated = [*self.linear, name], scale.truncated

    @cached_property
    def _one_way(self) -> OneWay | None:
        suits = self.scale is None and self.given and OneWay.suits(self.design)
        return OneWay(self.design, trial_point(self.given, self.parameters)) if suits else None

    @property
    def cells(self) -> int:  # type: ignore[override]
        if self.scale:
            return 2 * self._rotations.cells + self.scale.cells
        return (self._one_way or self._rotations).cells

    @property
    def conditional_cells(self) -> int:
        return _ARRAYS * self._rotations.cells

    @property
    def leading(self) -> Sequence[str]:
        return self.linear

    def _points(self, values: Values) -> int:
        return max((len(values[name]) for name in self.given if name in values), default=1)

    def _at_unit_scale(self, values: Values) -> Values:
        return {**values, self.scale.name: np.ones((1, 1))} if self.scale else values

    def _refuse_singular(self) -> None:
        """Only under a flat prior can a pivot vanish."""
        flat = {
            name: piece.factor for piece in self.left for name in piece.factor.defines if not piece.factor.law.proper
        }
        if flat.keys().isdisjoint(self.linear):
            return
        design, factored = self.design, self._rotations.factor(trial_point(self.given, self.parameters), True)
        dependent = [_dependent_columns(rows, factored.sizes[: k + 1]) for k, rows in enumerate(factored.heads)]
        for name in (name for name in self.linear if name in flat):
            k, plate = design.nesting_of(name), self.parameters[name].plate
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

    def _kernel(self, factored: Factored, power: Fraction, xp: Value = np) -> Coefficients:
        """What integrating out the block adds to the kernel of its scale."""
        noise = 8 * EPSILON * reduce(xp.maximum, [sizes[-1] for sizes in factored.sizes])[:, None]
        residuals = xp.where(xp.sqrt(factored.residuals) <= noise, 0.0, factored.residuals)
        return {Power(power): -residuals / 2, LOG: np.full((1, 1), -float(power) / 2 * self.count / residuals.shape[1])}

    def solve_given(self, values: Values, on: Arithmetic = NUMPY) -> tuple[Factored, Coefficients]:
        """The factors with any scale set to 1, and the block's part in that scale's kernel."""
        if self.scale is None:
            quick = self._one_way and self._one_way.factor(values, self._points(values), True)
            return quick or self._rotations.factor(values, True), {}
        factored = self._rotations.factor(self._at_unit_scale(values), True, on, self.scale.size)
        return factored, self._kernel(factored, self.power, on.xp)

    @quiet
    def log_marginal(self, values: Values, on: Arithmetic = NUMPY) -> Value:
        if self.scale:
            factored, kernel = self.solve_given(values, on)
            return self._log_volume(factored) + self.scale.log_marginal(values, on, kernel)
        # The formula looks at its numbers to see whether they are safe, which those of a compiled program do not allow.
        if on.xp is not np:
            return self._by_rotations(values, on)
        given = {name: values[name] for name in self.given}
        return in_blocks(self._by_formula, given, self._one_way.numbers if self._one_way else self.conditional_cells)

    def _by_formula(self, values: Values) -> Floats:
        if self._one_way and (quick := self._one_way.factor(values, self._points(values), False)):
            return self._log_volume(quick) - quick.residuals[:, 0] / 2
        return in_blocks(self._by_rotations, values, self.conditional_cells)

    def _by_rotations(self, values: Values, on: Arithmetic = NUMPY) -> Floats:
        factored = self._rotations.factor(values, False, on)
        return self._log_volume(factored) - factored.residuals[:, 0] / 2

    def _log_volume(self, factored: Factored) -> Floats:
        return self.count * LOG_ROOT_TWO_PI - factored.log_pivots

    def condition(self, values: Values) -> Conditional:
        factored, kernel = self.solve_given(values)
        scale = Scale(self.scale.name, self.scale.law(values, kernel), -self.power / 2) if self.scale else None
        return GaussianLaw(self.linear, self.design, self.parameters, factored.heads, scale)

    def leave_one_out(self, factor: Factor) -> Predictor | None:
        squares = [square for square in self.squares if square.factor is factor]
        plain = len(squares) == 1 and (self.scale is None or self.scale.is_plain)
        return partial(self._predict_rows, squares[0]) if plain else None

    def _predict_rows(self, square: Square, cells: CellValues, values: Values) -> Floats:
        """From each row's residual and leverage."""
        (solution, kernel), at = self.solve_given(values), self._at_unit_scale(values)
        form = [
            (u.name, cells.positions(u.index) if u.index else np.zeros(1, dtype=np.intp), cells.evaluate(slope, at))
            for u, slope in square.slopes.items()
        ]
        mean, loadings = GaussianLaw(self.linear, self.design, self.parameters, solution.heads, None).moments(form)
        precision = cells.evaluate(square.precision, at)
        spare = 1 - precision * sum(np.square(array).sum(axis=1).T for array in loadings.values())
        spare = np.where(spare > _LEAST_SPARE, spare, np.nan)
        misfit = -precision * np.square(mean + cells.evaluate(square.intercept, at)) / spare / 2
        rest = substitute(square.factor.log_density, lambda node: ZERO if head(node) == "square" else None)
        if self.scale is None:
            return np.asarray(cells.evaluate(rest, values) + misfit + np.log(spare) / 2)
        own: Coefficients = {Power(self.power): misfit}
        return self.scale.predict_rows(square.factor, rest, kernel, own, cells, values) + np.log(spare) / 2

    def derive(self, page: Page, values: Values) -> None:
        names, scale, (solution, kernel) = listing(list(self.linear), 6), self.scale, self.solve_given(values)
        page.say(f"The log density holds {names} only in these squares of linear forms, each times -1/2:")
        show_squares(page, self.squares, self.parameters, bool(self.design.nestings))
        complete_square(page, solution, self.count, scale.name if scale else None)
        for label, share in self.shrinkage(values).items() if self.count == 1 else ():
            page.say(f"In the posterior mean of {label}, the prior's mean has {100 * share[0]:.3g}% of the weight.")
        if scale:
            page.heading(f"Integrating out {scale.name}")
            page.say(f"Q and S are proportional to {scale.name} to the power {self.power}.")
            scale.derive(page, values, kernel)
            shape, averaged = scale.components[0].shape, "a mixture of Normals"
            if scale.is_plain and isinstance(shape, GammaPower):
                df = 2 * scale.coefficients(values, kernel)[LOG][0, 0] / shape.k
                averaged = f"a Student t with {df:g} degrees of freedom"
            where = " in the first group" * (scale.size > 1)
            page.say(f"Averaged over {scale.name}, the law of {names} is {averaged}{where}.")

    def shrinkage(self, values: Values) -> dict[str, Floats]:
        """A prior's precision over the posterior's, given all the other unknowns, for the finest grouping."""
        at = self._at_unit_scale(values)
        rows, shares = self.solve_given(values)[0].heads[0], {}
        first = self.design.nestings[0].names if self.design.nestings else self.linear if self.count == 1 else []
        for square in self.squares:
            if (own := square.factor.defines) and own[0] in first and len(own) == 1:
                index, size = unknowns_in(square.factor.targets)[0].index, self.parameters[own[0]].size
                precision = RowSum(square.precision, square.factor.rows, self.parameters, index, size)(at)[0]
                shares[own[0]] = precision / np.square(rows[:, :, first.index(own[0]), 0]).sum(axis=1)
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
