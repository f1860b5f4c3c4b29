"""The population that a hierarchy's groups come from, and the strata into which data with few values divide it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, substitute, walk
from priorly.analyses.curves.observations import Settings
from priorly.model.graph import Model, Unknown, data_in, names_in, unknowns_in
from priorly.model.laws import Law
from priorly.numerics.arrays import Booleans, Floats
from priorly.tables.cells import spell
from priorly.tables.symbols import Column, Datum, Gaps, Level, Match

MOST_STRATA = 6


class Prior(NamedTuple):
    name: str
    law: Law
    part: int
    """Which part of a vector law the unknown is."""


class Population:
    """The pooled unknowns of some expressions. `data` has the rows' data, and gains those of their groups' priors."""

    def __init__(self, model: Model, expressions: Sequence[Expr], data: Settings) -> None:
        self._model, self.data = model, dict(data)
        self._modelled = {node for f in model.factors for expr in f.law.expressions for node in walk(expr)}
        self.priors: dict[Unknown, Prior] = {}
        self._gather(expressions)

    def _gather(self, expressions: Sequence[Expr]) -> None:
        for unknown in unknowns_in(expressions):
            prior = next((factor for factor in self._model.factors if unknown.name in factor.defines), None)
            if prior is None or not isinstance(unknown.index, Level) or not prior.law.proper or prior.law.discrete:
                continue
            parents = names_in(prior.law.expressions)
            # Groups that follow their neighbours have no centre, and imputed cells are no groups.
            if unknown in self.priors or unknown.name in parents or isinstance(unknown.index.plate.levels, Gaps):
                continue
            if parents or self._is_non_centred(unknown, expressions):
                level, groups = unknowns_in(prior.targets)[0].index, self.data[unknown.index].astype(np.intp)
                assert level is not None
                for datum in data_in(prior.law.expressions):
                    self.data.setdefault(datum, prior.rows.totals([level], datum)[groups])
                self.priors[unknown] = Prior(prior.name, prior.law, prior.defines.index(unknown.name))
                self._gather(prior.law.expressions)

    def _is_non_centred(self, unknown: Unknown, expressions: Sequence[Expr]) -> bool:
        """Whether a law of the model moves or scales it by unknowns that its groups share, as in `tau * z[g]`."""
        parameters = self._model.parameters
        return any(
            unknown in node.symbols
            and (others := [own for own in unknowns_in([node]) if own != unknown])
            and all(parameters[own.name].size < parameters[unknown.name].size for own in others)
            for expr in expressions
            for node in walk(expr)
            if node in self._modelled
        )

    def replaced(self, expr: Expr, new: Callable[[Unknown, Prior], Expr], others: Mapping[Expr, Expr]) -> Expr:
        """With something new for each pooled unknown, made from its law, in which the same has been done."""

        def replace(node: Expr) -> Expr | None:
            if not isinstance(node, Unknown) or node not in self.priors:
                return others.get(node)
            prior = self.priors[node]
            return new(node, prior._replace(law=prior.law.map(lambda argument: substitute(argument, replace))))

        return substitute(expr, replace)


def has_few_values(datum: Datum, values: Floats) -> bool:
    """A number makes strata only if its values recur."""
    count = len(np.unique(values))
    return count <= MOST_STRATA and (not isinstance(datum, Column) or count <= max(len(values) / 3, 2))


def strata(data: Sequence[Datum], values: Settings, size: int) -> list[tuple[str, Booleans]]:
    """The label and the rows of each combination of the data. Without data, all the rows are one stratum."""
    if not data:
        return [("", np.ones(size, dtype=bool))]
    cells, which = np.unique([values[datum] for datum in data], axis=1, return_inverse=True)
    return [(_label(dict(zip(data, cell, strict=True))), which.ravel() == at) for at, cell in enumerate(cells.T)]


def _label(cell: dict[Datum, float]) -> str:
    known: dict[str, str] = {}
    excluded: dict[str, list[str]] = {}
    for datum, value in cell.items():
        if isinstance(datum, Level):
            known[datum.name] = datum.plate.levels[int(value)]
        elif not isinstance(datum, Match):
            known[datum.name] = spell(float(value))
        elif value:
            known[datum.name] = datum.label
        else:
            excluded.setdefault(datum.name, []).append(datum.label)
    others = [f"{name} ≠ {', '.join(labels)}" for name, labels in excluded.items() if name not in known]
    return ", ".join([*(f"{name} = {label}" for name, label in known.items()), *others])
