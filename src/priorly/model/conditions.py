"""Conditions on arguments and observations: proved, refused, or kept as restrictions on the unknowns."""

import math
from collections.abc import Mapping

from priorly.algebra.expression import ONE, Expr, Number, call, head
from priorly.algebra.operations import TESTS
from priorly.algebra.ranges import Ranges, range_of
from priorly.algebra.separation import as_expression, separate
from priorly.distributions.domain import NON_NEGATIVE, POSITIVE
from priorly.errors import DataError, ModelError, Place
from priorly.model.graph import Parameter, Restriction, Unknown, data_in, is_known, ranges_in, unknowns_in
from priorly.model.laws import Condition, holds
from priorly.tables.rows import Row, Rows
from priorly.tables.symbols import Column


def check(
    condition: Condition, rows: Rows, parameters: Mapping[str, Parameter], place: Place, subject: str = ""
) -> list[Restriction]:
    """Refuse a condition that fails on known values, and return what it leaves to the unknowns.

    `subject` names the target, if this is a condition on the support.
    """
    value, domain = condition.value, condition.domain
    if isinstance(value, Number) and domain.contains(value.value):
        return []
    demand = f"{subject} {condition.demand}".strip()
    demand = demand if subject else demand[0].upper() + demand[1:]
    if is_known(value):
        if row := rows.first(call("not", holds(condition))):
            raise (DataError if value.symbols else ModelError)(f"{demand}{_culprit(value, row)}.", place)
        return []
    if domain.integer and not is_whole(value, rows, parameters):
        raise ModelError(f"{demand}, but it depends on an unknown that is not. Give that a discrete prior.", place)
    ranges = ranges_in(parameters, rows if condition.when == ONE else rows.where(condition.when))
    lower, upper = range_of(value, ranges)
    margins = [(value - domain.lower, domain.includes_lower)] if lower < domain.lower else []
    margins += [(domain.upper - value, domain.includes_upper)] if upper > domain.upper else []
    if margins and isinstance(value, Unknown) and not subject:
        bounds = [
            f"{word}={end:g}" for word, end in (("lower", domain.lower), ("upper", domain.upper)) if math.isfinite(end)
        ]
        raise ModelError(
            f"{demand}, but the prior of {value.name} allows values from {lower:g} to {upper:g}. "
            f"Choose a prior within that range, or write Truncated(prior, {', '.join(bounds)}).",
            place,
        )
    if domain.lower == 0 and (factor := _known_factor(value, ranges)):
        # A positive function of the unknowns cannot mend the sign of its factor.
        sign = Condition(factor, NON_NEGATIVE if domain.includes_lower else POSITIVE, "", condition.when)
        if row := rows.first(call("not", holds(sign))):
            raise DataError(f"{demand}{_culprit(value, row)}.", place)
    return [Restriction(call("where", condition.when, margin, ONE), not closed) for margin, closed in margins]


def _known_factor(value: Expr, ranges: Ranges) -> Expr | None:
    """The factor made of data, if the value is that times something positive."""
    terms = separate(value, set(unknowns_in([value])), ranges)
    if len(terms) != 1:
        return None
    ((monomial, factor),) = terms.items()
    return factor if range_of(as_expression(monomial), ranges)[0] >= 0 else None


def _culprit(value: Expr, row: Row) -> str:
    columns = [datum for datum in data_in([value]) if isinstance(datum, Column)]
    if not columns:
        return f", not {value.value:.15g}" if isinstance(value, Number) and math.isfinite(value.value) else ""
    cells = " and ".join(f"{column.name} is {row.values[column]:.15g}" for column in columns[:6])
    return f", but {cells}" + (f" in row {row.number}" if row.number else "")


def is_whole(value: Expr, rows: Rows, parameters: Mapping[str, Parameter]) -> bool:
    if is_known(value):
        return rows.first(call("!=", call("floor", value), value)) is None
    if isinstance(value, Unknown):
        return parameters[value.name].discrete
    if head(value) in ("+", "neg", "*", "min", "max", "abs", "where"):
        return all(is_whole(arg, rows, parameters) for arg in value.args[head(value) == "where" :])
    return head(value) in (*TESTS, "floor")
