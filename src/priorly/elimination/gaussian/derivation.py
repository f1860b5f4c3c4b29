"""The working of a Gaussian block: its squares, their sufficient statistics, and completing the square."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.expression import ONE, Call, Expr, Symbol, add, call
from priorly.algebra.operations import Operation
from priorly.algebra.printing import Numeral
from priorly.algebra.products import exponentiate, tidy
from priorly.elimination.derivation import LONGEST, MOST_SHOWN, Page
from priorly.elimination.gaussian.squares import Square
from priorly.model.graph import Parameter, data_in, is_known
from priorly.model.sums import split_data
from priorly.numerics.least_squares import Factored

_WIDEST = 5
"""The largest matrix that is written out."""


def show_squares(page: Page, squares: Sequence[Square], parameters: Mapping[str, Parameter], nested: bool) -> None:
    for square in squares[:MOST_SHOWN]:
        residual = add(square.intercept, *(slope * unknown for unknown, slope in square.slopes.items()))
        if residual.size + square.precision.size <= LONGEST:
            term = tidy(residual**2 * square.precision)
            page.show(page.sum("Σ", term) if square.factor.rows.count > 1 else page(term))
        else:
            page.say(f"One for {square.factor.name}, which is too long to write out.")
    for square in [square for square in squares if square.factor.observed][:MOST_SHOWN]:
        _cross_products(page, square, parameters, nested)


def complete_square(page: Page, solution: Factored, count: int, scale: str | None) -> None:
    unit = f" At {scale} = 1:" if scale else ""
    law = f"a joint Normal of {count:,} numbers" if count > 1 else "a Normal"
    page.say(f"Completing the square gives {law}, with mean M and precision Q, and leaves a sum of squares S.{unit}")
    if not solution.problem.levels and count <= _WIDEST:
        root, right = solution.root[:-1, :-1, 0], solution.root[:-1, -1, 0]
        page.show(page.word("M"), "=", page.matrix([np.linalg.solve(root, right).tolist()]))
        page.show(page.word("Q"), "=", page.matrix((root.T @ root).tolist()))
    apart = solution.residuals.shape[1] > 1
    page.show(page.word("S"), "=", page.number(float(solution.residuals[0, 0])))
    page.say(f"{'That is for the first group. ' * apart}The Normal's normalising constant gives the integral:")
    half = Numeral(count // solution.residuals.shape[1]) / 2
    root_of_determinant = call("sqrt", Call(Operation("det", np.linalg.det), (Symbol("Q"),)))
    page.show(page((2 * Symbol("π")) ** half * exponentiate(-Symbol("S") / 2) / root_of_determinant))


def _cross_products(page: Page, square: Square, parameters: Mapping[str, Parameter], nested: bool) -> None:
    rows, name = square.factor.rows, square.factor.name
    terms = [split_data(e, rows, parameters) for e in (square.intercept, *square.slopes.values())]
    columns = list(dict.fromkeys(_unsigned(c) for found in terms for c in found.values() if c.symbols))
    weighted, grouped = bool(data_in([square.precision])), any(unknown.index for unknown in square.slopes)
    shown = 0 < len(columns) <= _WIDEST and not weighted and not grouped and all(map(is_known, columns))
    page.say(
        f"The rows of {name} enter through their count, their {'weighted ' * weighted}means and their centred "
        f"cross-products C{' within groups' * nested}, which are sufficient{':' if shown else '.'}"
    )
    if shown:
        count, mean, root = rows.moments([], ONE, columns)
        means = page.function("mean", [page(tidy(column)) for column in columns])
        page.show(page.word("n"), "=", page.number(count[0]), ",", means, "=", page.matrix(mean.tolist()))
        page.show(page.word("C"), "=", page.matrix((root[0].T @ root[0]).tolist()))


def _unsigned(column: Expr) -> Expr:
    return min(column, -column, key=lambda expr: expr.size)
