"""What stands left of `~` in an observed statement."""

import math
from collections.abc import Sequence

import numpy as np

from priorly.algebra.expression import Expr, Number, substitute
from priorly.binding.scope import Scope
from priorly.errors import ModelError
from priorly.model.built_laws import Bounded, Censored, Mixed
from priorly.model.graph import Factor, data_in, is_known, names_in, unknowns_in
from priorly.model.laws import Categorical, Law, PointMass
from priorly.model.vector_laws import MatrixLaw, VectorLaw
from priorly.model.vectors import flatten, fold
from priorly.notation.syntax import Node
from priorly.tables.symbols import Column, Filled, Level, Missing, Plate
from priorly.wording import listing


def observed_targets(target: Node, name: str, law: Law, scope: Scope, earlier: Sequence[Factor]) -> list[Expr]:
    """What is observed, with anything that was typed in as columns."""
    _refuse_moving_points(law, scope)
    if isinstance(law, Categorical) and (labelled := _categories(target, law, scope, earlier)):
        return [labelled]
    if not isinstance(law, VectorLaw):
        value = scope.scalar(target)
        entries = [[value]]
    elif len(target.children) == law.size and (columns := _columns(target, scope)):
        entries = [columns]
    else:
        vector = scope.vector(target)
        entries = (
            [flatten(vector)] if isinstance(vector, Expr) or isinstance(vector[0], Expr) else list(map(flatten, vector))
        )
    if isinstance(law, VectorLaw) and (isinstance(law, MatrixLaw) or any(len(row) != law.size for row in entries)):
        raise ModelError(f"{law.name} has {law.size} parts here, and {name} must be a list of as many.")
    if not all(is_known(entry) for row in entries for entry in row):
        raise ModelError(f"Left of ~ stands a name, or an expression in the data alone; {name} holds an unknown.")
    if len(entries) == 1 and all(entry.symbols for entry in entries[0]):
        return entries[0]
    names = [f"{name}[{k}]" for k in range(1, law.size + 1)] if isinstance(law, VectorLaw) else [name]
    for key, column in zip(names, zip(*entries, strict=True), strict=True):
        if not all(isinstance(entry, Number) for entry in column):
            raise ModelError(f"{name} must be made of columns alone, or of numbers alone.")
        scope.data.add(key, np.array([getattr(entry, "value", math.nan) for entry in column]))
    return [Column(key) for key in names]


def with_open_starts(x: Expr, law: Censored, scope: Scope) -> tuple[Expr, Censored]:
    """A row that has only the upper end of its interval is censored on the left of that."""
    columns = [column for column in data_in([x]) if isinstance(column, Column)]
    if law.upper is None or not columns or not scope.data.rows(columns).skipped:
        return x, law
    left = fold("or", [Missing(column.name) for column in columns])
    filled = substitute(x, {column: Filled(column.name) for column in columns})
    return filled, Censored(law.base, law.right, left, law.upper)


def _columns(target: Node, scope: Scope) -> list[Expr] | None:
    """The parts of a target such as [x, y], if each is a column, of the table or typed in."""
    if target.kind not in ("list", "tuple") or any(child.kind in ("list", "tuple") for child in target.children):
        return None
    try:
        return list(map(scope.scalar, target.children))
    except ModelError:
        return None  # They may be the rows of a matrix.


def _refuse_moving_points(law: Law, scope: Scope) -> None:
    """Such a posterior would have an atom at each observed value, which no method looks for."""
    for part in law.components if isinstance(law, Mixed) else [law.base] if isinstance(law, Bounded | Censored) else ():
        _refuse_moving_points(part, scope)
    for name in names_in([law.value]) if isinstance(law, PointMass) else ():
        if not scope.parameters[name].discrete:
            raise ModelError(
                f"An observed value cannot follow a Point that moves with {name}, which is continuous. "
                "Use a narrow Normal in its place."
            )


def _categories(target: Node, law: Categorical, scope: Scope, earlier: Sequence[Factor]) -> Expr | None:
    """The number of each row's label, if the column holds labels other than 1 to K."""
    column, count = scope.label_column(target), len(law.values)
    found = scope.data.labels((column,)).levels if column else []
    if column is None or (law.labels is None and set(found) <= {str(k) for k in range(1, count + 1)}):
        return None
    if law.name != "Categorical":
        if law.labels is None:
            raise ModelError(
                f"With {count - 1} cutpoint{'s' * (count > 2)}, {column} must be a whole number from 1 to {count}, but "
                f"it holds {listing(found)}. Give one cutpoint fewer than there are categories; and unless they count "
                'from 1, list them from the lowest, as in labels=["low", "high"].'
            )
        return Level((column,), Plate((), law.labels)) + 1
    unknowns = [unknown.name for unknown in unknowns_in(law.expressions)]
    priors = [factor for factor in earlier if factor.defines == unknowns]
    symmetric = len(set(law.expressions)) == 1 or any(len(set(prior.law.expressions)) == 1 for prior in priors)
    if law.labels is None and (len(found) != count or not symmetric):
        raise ModelError(
            f"Say which of the {count} probabilities belongs to which label of {column} ({listing(found)}), "
            'by adding labels=["...", "..."] to Categorical.'
        )
    plate = Plate((), law.labels or found)
    for prior in priors:
        if scope.part_labels.setdefault(prior.name, plate.levels[:]) != plate.levels[:]:
            raise ModelError(f"The parts of {prior.name} already have other labels. Give the same labels= to both.")
    return Level((column,), plate) + 1
