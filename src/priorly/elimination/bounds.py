"""Restrictions that concern one unknown alone, turned into bounds on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, Number, call
from priorly.algebra.separation import affine_form
from priorly.errors import ImpossibleError
from priorly.model.cells import CellValues, keys_of
from priorly.model.graph import Factor, Parameter, Restriction, is_known, ranges_in, unknowns_in
from priorly.numerics.arrays import Floats
from priorly.tables.rows import Rows


class Bounds(NamedTuple):
    """By group."""

    lower: Floats
    upper: Floats


def tighten(factors: Sequence[Factor], parameters: Mapping[str, Parameter]) -> tuple[dict[str, Bounds], list[Factor]]:
    """The bounds of each unknown, and the factors with only those restrictions that are no such bound."""
    bounds = {
        name: Bounds(*(np.full(parameters[name].size, end) for end in parameters[name].range))
        for factor in factors
        for name in factor.unknowns
    }
    tightened = [
        factor._replace(
            restrictions=tuple(r for r in factor.restrictions if not _absorb(r, factor, parameters, bounds))
        )
        for factor in factors
    ]
    for name, (lower, upper) in bounds.items():
        if (lower > upper).any() or ((lower == upper).any() and not _has_atoms(name, factors, parameters)):
            at = int(np.argmax(lower >= upper))
            raise ImpossibleError(
                f"No value of {name} suits both its prior and the data: it would have to be at least "
                f"{lower[at]:.15g} and at most {upper[at]:.15g}. Widen the prior, or check the data."
            )
    return bounds, tightened


def _has_atoms(name: str, factors: Sequence[Factor], parameters: Mapping[str, Parameter]) -> bool:
    return parameters[name].discrete or any(name in factor.defines and factor.law.atomic for factor in factors)


def _absorb(
    restriction: Restriction, factor: Factor, parameters: Mapping[str, Parameter], bounds: dict[str, Bounds]
) -> bool:
    """Narrow the bounds by a restriction of the form a + b t >= 0, with a and b known."""
    unknowns = unknowns_in([restriction.margin])
    form = affine_form(restriction.margin, unknowns, ranges_in(parameters, factor.rows)) if len(unknowns) == 1 else None
    if form is None or not form[1]:
        return False
    t, intercept, slope = unknowns[0], form[0], form[1][unknowns[0]]
    if factor.rows.first(call("and", call("==", slope, 0), call("<=" if restriction.strict else "<", intercept, 0))):
        return False
    lower, upper = bounds[t.name]
    size = len(lower)
    least = largest(call("where", call(">", slope, 0), -intercept / slope, -np.inf), factor.rows, t.index, size)
    most = -largest(call("where", call("<", slope, 0), intercept / slope, -np.inf), factor.rows, t.index, size)
    if parameters[t.name].discrete:
        least = np.floor(least) + 1 if restriction.strict else np.ceil(least)
        most = np.ceil(most) - 1 if restriction.strict else np.floor(most)
    bounds[t.name] = Bounds(np.maximum(lower, least) + 0.0, np.minimum(upper, most) + 0.0)
    return True


def largest(expr: Expr, rows: Rows, index: Expr | None, size: int) -> Floats:
    """The maximum of a known expression in each group; -inf in a group with no rows."""
    assert is_known(expr)
    keys = keys_of([index or ZERO])
    groups = CellValues(dict(zip(keys, rows.keys(keys), strict=True))).positions(index or Number(0))
    result = np.full(size, -np.inf)
    result[groups] = rows.maxima(keys, expr)
    return result
