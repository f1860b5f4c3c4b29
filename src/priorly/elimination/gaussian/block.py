"""The Gaussian block: all unknowns that enter Normal means linearly, integrated out together.

If one unknown scales every precision, it is integrated out next, by its kernel, and the block's law becomes a t.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from priorly.algebra.expression import ZERO, head, substitute
from priorly.elimination.bounds import Bounds
from priorly.elimination.conjugate.kernel import LOG, Power
from priorly.elimination.conjugate.recognition import Coefficients, GammaPower
from priorly.elimination.conjugate.update import Update
from priorly.elimination.gaussian.conditional import GaussianLaw, OnDemand, Scale
from priorly.elimination.gaussian.design import Design
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Conditional, Page, Piece, Predictor, Step, trial_point
from priorly.errors import ImproperError
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values
from priorly.model.graph import Factor, Parameter, unknowns_in
from priorly.model.sums import RowSum
from priorly.numerics.arrays import EPSILON, Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.least_squares import Factored
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.numerics.normal_equations import RIDGE
from priorly.numerics.precision_root import PrecisionRoot
from priorly.wording import listing

_SINGULAR = 2e-13
"""A column whose part beyond the others is this small, beside its entries, has only its rounding for that."""
_SINGULAR_PRODUCTS = 30 * RIDGE**0.5
"""The same for one that comes from cross-products."""
_WIDEST = 5
"""The largest matrix that is written out."""
_LEAST_SPARE = 1e-10
"""A row whose leverage is nearer to 1 than this alone determines some unknown."""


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
        self.design = Design(names, squares, parameters, trial_point(self.given, parameters))
        self.count, self.is_dense = self.design.width, any(square.root for square in squares)
        self.is_smooth = not self.is_dense  # No polynomial of low degree follows a length or a period.
        self.scale: Update | None = None
        self.power = Fraction(0)
        self._refuse_singular()

    def absorb_scale(self, name: str, power: Fraction, bounds: Bounds) -> None:
        """Integrate out the unknown to whose power every precision is proportional, or decline and change nothing."""
        scale, design = Update(name, self.left, self.parameters, bounds, extra=(LOG, Power(power))), self.design
        given = list(dict.fromkeys(other for other in [*self.given, *scale.given] if other != name))
        values = trial_point(given, self.parameters)
        unit = {**values, name: np.ones((1, 1))}
        if scale.size > 1:
            design = Design(self.linear, self.squares, self.parameters, unit, name)
        scale.verify(values, self._kernel(design.factor(unit, False), power))
        self.scale, self.power, self.given, self.left, self.design = scale, power, given, scale.left, design
        self.names, self.truncated = [*self.linear, name], scale.truncated

    @property
    def cells(self) -> int:  # type: ignore[override]
        return self.design.problem.cells + (self.count + self.scale.cells if self.scale else 0)

    @property
    def conditional_cells(self) -> int:
        return self.design.problem.whole_cells

    @property
    def conditional_size(self) -> int:
        return 2 * self.count if self.design.problem.remainder.split and not self.scale else self.conditional_cells

    @property
    def leading(self) -> Sequence[str]:
        return self.linear

    def _at_unit_scale(self, values: Values) -> Values:
        return {**values, self.scale.name: np.ones((1, 1))} if self.scale else values

    def _refuse_singular(self) -> None:
        """Only under a flat prior can a pivot vanish."""
        flat = {
            name: piece.factor for piece in self.left for name in piece.factor.defines if not piece.factor.law.proper
        }
        if flat.keys().isdisjoint(self.linear):
            return
        factored, problem = self.design.factor(trial_point(self.given, self.parameters), True), self.design.problem
        sds = PrecisionRoot(factored).sds
        sizes, least = np.zeros(self.count + 1), np.full(self.count, _SINGULAR)
        np.maximum.at(sizes, problem.rows.column, np.abs(factored.weighted(problem.rows))[:, 0])
        least[problem.dense[: problem.remainder.split]] = _SINGULAR_PRODUCTS
        with np.errstate(all="ignore"):
            lost = ~(least * sizes[:-1] * sds[:, 0] < 1)
        for name in (name for name in reversed(self.design.columns) if name in flat):
            if (singular := lost[self.design.columns_of(name)]).any():
                plate = self.parameters[name].plate
                label = name if plate is None else f"{name}[{plate.levels[int(np.flatnonzero(singular)[-1])]}]"
                raise ImproperError(
                    f"The posterior is improper: under its flat prior, the data cannot tell {label} apart from "
                    "the other coefficients (its predictor is collinear with theirs, or there are too few rows). "
                    f"Remove that term, or give {name} a proper prior.",
                    flat[name].place,
                )

    def _kernel(self, factored: Factored, power: Fraction, xp: Value = np) -> Coefficients:
        """What integrating out the block adds to the kernel of its scale."""
        noise = 8 * EPSILON * factored.largest_side(xp)[:, None]
        residuals = xp.where(xp.sqrt(factored.residuals) <= noise, 0.0, factored.residuals)
        return {Power(power): -residuals / 2, LOG: np.full((1, 1), -float(power) / 2 * self.count / residuals.shape[1])}

    def solve_given(self, values: Values, whole: bool = True, on: Arithmetic = NUMPY) -> tuple[Factored, Coefficients]:
        """The factors with any scale set to 1, and the block's part in that scale's kernel."""
        factored = self.design.factor(self._at_unit_scale(values), whole, on, slack=float(self.scale is None))
        return factored, self._kernel(factored, self.power, on.xp) if self.scale else {}

    @quiet
    def log_marginal(self, values: Values, on: Arithmetic = NUMPY) -> Value:
        factored, kernel = self.solve_given(values, False, on)
        rest = self.scale.log_marginal(values, on, kernel) if self.scale else -factored.residuals[:, 0] / 2
        return self._log_volume(factored) + rest

    def conditioned(self, values: Values) -> tuple[Floats, PrecisionRoot]:
        """The log marginal and the law of a block without a scale, from one factorisation."""
        factored = self.solve_given(values)[0]
        return self._log_volume(factored) - factored.residuals[:, 0] / 2, PrecisionRoot(factored)

    def _log_volume(self, factored: Factored) -> Value:
        return self.count * LOG_ROOT_TWO_PI - factored.log_pivots

    def condition(self, values: Values) -> Conditional:
        if self.conditional_size < self.conditional_cells:
            return OnDemand(self.design, partial(self._law, values))
        return self._law(values)

    def _law(self, values: Values) -> GaussianLaw:
        factored, kernel = self.solve_given(values)
        scale = Scale(self.scale.name, self.scale.law(values, kernel), -self.power / 2) if self.scale else None
        return GaussianLaw(self.design, PrecisionRoot(factored), scale)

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
        mean, variance = GaussianLaw(self.design, PrecisionRoot(solution), None).moments(form)
        precision = cells.evaluate(square.precision, at)
        spare = 1 - precision * variance
        spare = np.where(spare > _LEAST_SPARE, spare, np.nan)
        misfit = -precision * np.square(mean + cells.evaluate(square.intercept, at)) / spare / 2
        rest = substitute(square.factor.log_density, lambda node: ZERO if head(node) == "square" else None)
        if self.scale is None:
            return np.asarray(cells.evaluate(rest, values) + misfit + np.log(spare) / 2)
        own: Coefficients = {Power(self.power): misfit}
        return self.scale.predict_rows(square.factor, rest, kernel, own, cells, values) + np.log(spare) / 2

    def report(self, page: Page, values: Values) -> None:
        names, scale, (solution, kernel) = listing(list(self.linear), 6), self.scale, self.solve_given(values)
        if self.count == 1:
            super().report(page, values)
        else:
            shown = not (solution.problem.levels or solution.band) and self.count <= _WIDEST
            unit = f" at {scale.name} = 1" if scale else ""
            page.say(
                f"The log density holds {names} only in squares of linear forms, so together they are a Normal of "
                f"{self.count:,} numbers{f', with mean M and precision Q{unit}:' if shown else '.'}"
            )
            if shown:
                root, right = solution.root[:-1, :-1, 0], solution.root[:-1, -1, 0]
                page.show(page.word("M"), "=", page.matrix([np.linalg.solve(root, right).tolist()]))
                page.show(page.word("Q"), "=", page.matrix((root.T @ root).tolist()))
        if scale:
            where = " in the first group" * (scale.size > 1)
            page.heading(f"Integrating out {scale.name}")
            page.say(f"Completing the square leaves a sum of squares S in the kernel of {scale.name}{where}:")
            page.show(page.word("S"), "=", page.number(float(solution.residuals[0, 0])))
            if law := scale.law(values, kernel)[0, 0].describe():
                page.show(page.given(page.word(scale.name), "data"), "~", page.law(law))
            shape, averaged = scale.components[0].shape, "a mixture of Normals"
            if scale.is_plain and isinstance(shape, GammaPower):
                df = 2 * scale.coefficients(values, kernel)[LOG][0, 0] / shape.k
                averaged = f"a Student t with {df:g} degrees of freedom"
            page.say(f"Averaged over {scale.name}, the law of {names} is {averaged}{where}.")

    def shrinkage(self, values: Values) -> dict[str, Floats]:
        """A prior's precision over the posterior's, given all the other unknowns, for the finest grouping."""
        at, rows, shares = self._at_unit_scale(values), self.design.problem.rows, {}
        diagonal = np.bincount(rows.column, np.square(self.solve_given(values)[0].weighted(rows))[:, 0], self.count)
        finest = self.parameters[next(iter(self.design.columns))]
        first = [name for name in self.linear if self.parameters[name].plate is finest.plate]
        for square in self.squares if finest.plate is not None or self.count == 1 else ():
            if (own := square.factor.defines) and own[0] in first and len(own) == 1 and not square.root:
                index = unknowns_in(square.factor.targets)[0].index
                precision = RowSum(square.precision, square.factor.rows, self.parameters, index, finest.size)(at)[0]
                shares[own[0]] = precision / diagonal[self.design.columns_of(own[0])]
        return shares

    def rounding(self, values: Values) -> float:
        """Each residual is as uncertain as the last digit of the values that it is a difference of."""
        factored = self.solve_given(values, False)[0]
        noise, residuals = 4 * EPSILON * float(factored.largest_side()[0]), float(factored.residuals[0].sum())
        rows = sum(square.factor.rows.count for square in self.squares)
        if self.scale is None:
            return factored.rounding + noise * math.sqrt(residuals)
        return factored.rounding + (rows * noise / math.sqrt(residuals) if residuals else 0.0)
