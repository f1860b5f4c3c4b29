"""The n, sum, mean, sd, var, min and max of a column, of a vector, and of data that are known by summaries."""

import math
from collections.abc import Mapping, Sequence

from priorly.algebra.expression import ONE, Expr, Number, add, call
from priorly.errors import DataError, ModelError
from priorly.model.graph import data_in, is_known
from priorly.model.vectors import fold
from priorly.tables.data import Data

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
