"""A Gaussian process as a function of its column, so that a picture can follow it between the rows."""

import copy
from functools import partial

import numpy as np

from priorly.algebra.expression import Expr, call, substitute
from priorly.algebra.operations import Operation
from priorly.analyses.curves.source import Source
from priorly.analyses.rows import held
from priorly.model.cells import CellValues
from priorly.model.graph import Factor, Unknown, data_in
from priorly.model.laws import Law
from priorly.model.process import Knots, Weight, knots_of
from priorly.numerics.arrays import Floats, Value
from priorly.posterior.predictor import datum_of
from priorly.tables.neighbours import Neighbour
from priorly.tables.symbols import Column

_POINTS = 237
"""Four steps for each of a picture's own."""
_DRAW = Unknown("the number of a draw")


def inputs_of(law: Law) -> dict[str, list[Knots]]:
    """The processes whose one input is a plain column, by that column."""
    found: dict[str, list[Knots]] = {}
    for knots in dict.fromkeys(filter(None, map(knots_of, data_in(law.expressions)))):
        if isinstance(column := knots.inputs[0], Column) and len(knots.inputs) == 1:
            found.setdefault(column.name, []).append(knots)
    return found


def along(source: Source, factor: Factor, name: str) -> tuple[Source, Factor]:
    """With a table of draws in place of each process of this column."""
    if not (processes := inputs_of(factor.law).get(name)) or (rows := held(factor)) is None:
        return source, factor
    own = [datum for datum in factor.data if knots_of(datum) is processes[0]]
    nodes = [processes[0].points[rows.evaluate(d).astype(np.intp), 0] for d in own if isinstance(d, Neighbour)]
    weights = [rows.evaluate(datum) for datum in own if isinstance(datum, Weight)] or [np.ones(1)]
    x = np.sum([weight * node for weight, node in zip(weights, nodes, strict=True)], axis=0)
    grid, count = np.linspace(x.min(), x.max(), _POINTS), len(source.draws[processes[0].name])
    curves, rng = dict[Knots | None, Expr](), source.rng().spawn(3)[2]
    for knots in processes:
        arguments = np.hstack(np.broadcast_arrays(*CellValues({}).evaluate_all(knots.arguments, source.draws)))
        # The same random number at every x keeps the edges of a band smooth.
        noise = np.repeat(rng.standard_normal((count, 1)), _POINTS, axis=1)
        table = knots.draw(arguments, source.draws[knots.name], grid[:, None], noise, False)
        curves[knots] = call(Operation("GP", partial(_looked_up, table, grid)), _DRAW, Column(name))

    def replace(node: Expr) -> Expr | None:
        curve = curves.get(knots_of(datum_of(node)))
        return node.source if curve and isinstance(node, Weight) else curve

    source = copy.copy(source)
    source.draws = {**source.draws, _DRAW.name: np.arange(count, dtype=float)[:, None]}
    law = factor.law.map(lambda expr: substitute(expr, replace))
    return source, factor._replace(law=law, rows=rows.beside(Column(name), x))


def _looked_up(table: Floats, grid: Floats, draw: Value, x: Value) -> Value:
    position, row = np.interp(x, grid, np.arange(len(grid))), np.asarray(draw).astype(np.intp)
    left = np.minimum(position.astype(np.intp), len(grid) - 2)
    return table[row, left] + (position - left) * (table[row, left + 1] - table[row, left])
