"""Sufficient statistics as plain data for JSON. docs/reference/saved-fits.md describes the format."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from priorly.algebra.expression import Call, Expr, Number, Symbol, head
from priorly.algebra.operations import OPERATIONS
from priorly.errors import ModelError
from priorly.numerics.arrays import Floats
from priorly.tables.aggregates import Spread
from priorly.tables.labels import Levels
from priorly.tables.summed.requests import Label, Measure, Present
from priorly.tables.summed.statistics import Aggregate, SufficientStatistics
from priorly.tables.symbols import Column, Match

_SYMBOLS: dict[str, Any] = {"column": Column, "label": Label, "is": Match}


def encode(statistics: SufficientStatistics) -> dict[str, Any]:
    return {
        "present": sorted(map(_spelt, statistics.present)),
        "keys": [{"of": _spelt(key), "values": _listed(values)} for key, values in statistics.keys.items()],
        "levels": {name: list(levels) for name, levels in statistics.levels.items()},
        "counts": _listed(statistics.counts),
        "measures": [
            {
                "kind": kind,
                "of": list(map(_spelt, expressions)),
                "values": list(map(_listed, values)) if isinstance(values, Spread) else _listed(values),
            }
            for (kind, expressions), values in statistics.measures.items()
        ],
    }


def decode(record: Mapping[str, Any], case: str | None) -> SufficientStatistics:
    """Raises a `LookupError`, `TypeError` or `ValueError` if the record is not as `encode` writes it."""
    cells = len(record["counts"])
    measures: dict[Measure, Aggregate] = {}
    for entry in record["measures"]:
        measure, values = Measure(entry["kind"], tuple(map(_read, entry["of"]))), entry["values"]
        if measure.kind == "moments":
            (weight, centre, shift, root), size = values, len(measure.of) - 1
            roots = _array(root, cells, np.size(root) // max(cells * size, 1), size)
            measures[measure] = Spread(
                _array(weight, cells), _array(centre, cells, size), _array(shift, cells, size), roots
            )
        else:
            measures[measure] = _array(values, *{"total": [cells], "ends": [cells, 3]}[measure.kind])
    present = frozenset(symbol for symbol in map(_read, record["present"]) if isinstance(symbol, Symbol))
    keys = {_read(key["of"]): _array(key["values"], cells) for key in record["keys"]}
    levels = {k.name: Levels(list(map(str, record["levels"][k.name])), case) for k in keys if isinstance(k, Label)}
    counts = _array(record["counts"], cells)
    limits = [(counts, 2**63), *((np.nan_to_num(keys[Label(name)]), max(len(own), 1)) for name, own in levels.items())]
    if not all(((values >= 0) & (values < limit) & (values == np.floor(values))).all() for values, limit in limits):
        raise ValueError("Counts and the positions of labels are whole numbers.")
    return SufficientStatistics(present, keys, levels, counts, measures)


def _listed(values: Floats) -> list[float | str]:
    """Flat, with text for what JSON has no number for."""
    return [value if math.isfinite(value) else str(value) for value in values.ravel().tolist()]


def _array(values: list[float | str], *shape: int) -> Floats:
    return np.array(values, dtype=float).reshape(shape)


def _spelt(expr: Expr) -> list[Any]:
    if isinstance(expr, Number):
        return ["number", *expr.exact.as_integer_ratio()] if expr.exact is not None else ["number", str(expr.value)]
    if isinstance(expr, Present):
        return ["present", _spelt(expr.subject)]
    if isinstance(expr, Match):
        return ["is", expr.name, expr.label]
    if isinstance(expr, Symbol):
        return ["label" if isinstance(expr, Label) else "column", expr.name]
    if head(expr) not in OPERATIONS:
        raise ModelError(f"This fit cannot be saved: it needs the {head(expr)} in each row. Keep the rows, and refit.")
    return [head(expr), *map(_spelt, expr.args)]


def _read(spelt: list[Any]) -> Expr:
    name, *parts = spelt
    if name == "number":
        return Number(Fraction(*parts) if len(parts) == 2 else float(parts[0]))
    if name in _SYMBOLS:
        symbol: Expr = _SYMBOLS[name](*map(str, parts))
        return symbol
    inner = tuple(map(_read, parts))
    return Present(*inner[0].symbols) if name == "present" else Call(OPERATIONS[name], inner)
