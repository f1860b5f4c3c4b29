"""The n, sum, mean, sd, var, min and max of a column, of a vector, and of data that are known by summaries."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.expression import MAX_SIZE, ONE, Expr, Number, add, call
from priorly.algebra.printing import spell
from priorly.algebra.separation import CONSTANT, as_expression, separate
from priorly.errors import DataError, ModelError
from priorly.model.graph import data_in, is_known, unknowns_in
from priorly.model.vectors import fold
from priorly.tables.data import Data
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Column

REDUCTIONS = ("sum", "mean", "sd", "var", "min", "max", "n")


def of_column(name: str, column: Expr, data: Data) -> Expr:
    """A reduction over the rows that have the column, frozen into a number."""
    if not is_known(column):
        raise ModelError("Only data can be centred, not unknowns.")
    rows = data.to_reduce(data_in([column]))
    if rows.count < 1 + (name in ("sd", "var")) or not all(map(math.isfinite, rows.range(column))):
        raise DataError(f"The {name} of these values is undefined: they are too few, or not all finite.")
    weight, mean, root = rows.moments([], ONE, [column])
    sd = abs(root.sum()) / math.sqrt(max(rows.count - 1, 1))
    least, most = rows.range(column)
    results = {"n": weight[0], "sum": rows.totals([], column)[0], "mean": mean[0, 0], "sd": sd, "var": sd**2}
    return Number(float({**results, "min": least, "max": most}[name]))


def down_the_rows(value: Expr, name: str, data: Data) -> Expr:
    """The sum up to each row, as columns of that name. Unknowns may only multiply the data."""
    terms = separate(value, set(unknowns_in([value])), lambda _: None, whole=lambda own: not data_in([own]))
    if not (symbols := data_in([value])):
        raise ModelError("cumsum takes a column or one vector.")
    if data_in(map(as_expression, terms)):
        raise ModelError(
            "cumsum can add up data, and data times unknowns that all rows share. For more, write a recursion, as in "
            "s[row] = s[row - 1] + exp(b * x), or a latent series, as in m[row] ~ Normal(m[row - 1], q)."
        )
    data.require_rows("cumsum")
    if data.weights:
        raise ModelError("With weights, a row stands for several, so it has no cumsum. Write each row out.")
    rows, sums = data.rows(symbols), []
    assert isinstance(rows, HeldRows)
    for monomial, coefficient in terms.items():
        lacking = np.isnan(column := rows.column(coefficient))
        if (gaps := np.flatnonzero(lacking[:-1] & ~lacking[1:])).size:
            raise DataError(f"{name} lacks a value in row {gaps[0] + 1}, and all later rows rest on it. Fill that in.")
        own = name if list(terms) == [CONSTANT] else f"cumsum({spell(coefficient, MAX_SIZE)})"
        data.add(own, np.cumsum(column))
        sums.append(as_expression(monomial) * Column(own))
    return add(*sums)


def of_vector(name: str, entries: Sequence[Expr]) -> Expr:
    mean = add(*entries) / len(entries)
    if name in ("sd", "var"):
        variance = add(*((entry - mean) ** 2 for entry in entries)) / (len(entries) - 1)
        return call("sqrt", variance) if name == "sd" else variance
    if name in ("min", "max"):
        return fold(name, entries)
    return {"n": Number(len(entries)), "sum": add(*entries), "mean": mean}[name]


def of_summaries(name: str, summaries: Mapping[str, float], subject: str) -> Expr:
    given = dict(summaries)
    if given["n"] and ("sum" in given or "mean" in given):
        given.setdefault("mean", given.get("sum", 0) / given["n"])
        given.setdefault("sum", given["mean"] * given["n"])
    if "sd" in given:
        given.setdefault("var", given["sd"] ** 2)
    if name not in given:
        raise ModelError(f"{subject} is known by summaries, and its {name} is not among them.")
    return Number(given[name])
