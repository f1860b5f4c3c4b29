"""The columns that move the centre of an observation's law, and the values at which a picture sets them."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, head, walk
from priorly.analyses.curves.population import MOST_STRATA
from priorly.analyses.curves.processes import inputs_of
from priorly.analyses.rows import held, trials
from priorly.distributions.location_scale import LocationScale
from priorly.model.graph import Factor, Model, data_in, unknowns_in
from priorly.model.laws import Law, Named
from priorly.model.process import knots_of
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats, Integers
from priorly.posterior.predictor import uncensored
from priorly.tables.cells import spell
from priorly.tables.labels import Levels
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Column, Datum, Filled, Level, Match, Missing, RowNumbers

_MOST_LEVELS = 30


class Predictor(NamedTuple):
    name: str
    data: tuple[Datum, ...]
    """All that the law reads from the column."""
    is_numeric: bool
    """If not, it has levels. So has a number with only two values."""
    is_pooled: bool
    """Whether its levels are the groups of a hierarchy."""


class Strata(NamedTuple):
    labels: list[str]
    values: dict[Expr, Floats]
    """Of each datum, by level."""
    of_rows: Integers


def moving(law: Law) -> Sequence[Expr]:
    """The arguments that set its centre, for each trial if it has several."""
    if isinstance(law := uncensored(law), Named) and issubclass(law.family, LocationScale):
        return law.expressions[-2:-1]
    count = trials(law)
    return [expr for expr in law.expressions if expr != count]


def predictors(model: Model, factor: Factor) -> list[Predictor]:
    """In the order of the model. A column that only helps to make an index cannot be set alone, and is left out."""
    if (rows := held(factor)) is None or isinstance(law := uncensored(factor.law), VectorLaw):
        return []
    data = [datum for datum in data_in(law.expressions) if not isinstance(datum, Missing)]
    indices = [datum for datum in data if isinstance(datum, Level)]
    tied = {name for own in indices if own.columns[1:] for name in own.columns}
    tied |= {datum.name for own in indices for datum in data_in(own.formulas.values())}
    pooled, curves = _pooled(model, law), inputs_of(law)
    found = []
    for name in dict.fromkeys(datum.name for datum in data_in(moving(law)) if datum in data):
        own = tuple(datum for datum in data if datum.name == name)
        if name in curves and all(knots_of(datum) or datum == Column(name) for datum in own):
            found.append(Predictor(name, (Column(name),), True, False))
            continue
        if name in tied or own[0].columns[1:] or not any(np.ptp(rows.range(datum)) > 0 for datum in own):
            continue
        levels = [datum.plate.levels for datum in own if isinstance(datum, Level)]
        if any(isinstance(each, RowNumbers) for each in levels) or max(map(len, [own, *levels])) > _MOST_LEVELS:
            continue
        is_numeric = all(isinstance(datum, Column) for datum in own) and (
            isinstance(own[0], Filled) or not np.isin(rows.evaluate(own[0]), rows.range(own[0])).all()
        )
        if is_numeric or len(rows.keys(own)[0]) <= _MOST_LEVELS:
            found.append(Predictor(name, own, is_numeric, pooled.issuperset(own)))
    return found


def _pooled(model: Model, law: Law) -> set[Expr | None]:
    """The indices of unknowns whose prior has unknowns, or which a shared one scales, as in `tau * z[g]`."""
    names = {name for prior in model.factors if unknowns_in(prior.law.expressions) for name in prior.defines}
    found = {unknown.index for unknown in unknowns_in(law.expressions) if unknown.name in names}
    for sides in _products(law):
        for own, other in permutations(unknowns_in([side]) for side in sides):
            if len(own) == 1 and other and all(unknown.index is None for unknown in other):
                found.add(own[0].index)
    return found


def _products(law: Law) -> list[Sequence[Expr]]:
    return [node.args for expr in moving(law) for node in walk(expr) if head(node) in ("*", "weigh")]


def interacting(model: Model, factor: Factor, predictor: Predictor) -> Predictor | None:
    """The first with few levels that shares a product with it."""
    sides = [[{datum.name for datum in data_in([arg])} for arg in args] for args in _products(factor.law)]
    partners = {name for pair in sides for own, other in permutations(pair) if predictor.name in own for name in other}
    for other in predictors(model, factor) if partners - {predictor.name} else ():
        is_factor = other.name in partners and other != predictor and not (other.is_numeric or other.is_pooled)
        if is_factor and len(factor.rows.keys(other.data)[0]) <= MOST_STRATA:
            return other
    return None


def strata(model: Model, rows: HeldRows, predictor: Predictor) -> Strata:
    """In the order of the column's labels. Labels that the model does not tell apart are one level."""
    keys = rows.keys(predictor.data)
    labels = Levels.of(model.labels.get(predictor.name, ()))
    named = [_level(dict(zip(predictor.data, cell, strict=True)), labels) for cell in zip(*keys, strict=True)]
    order = sorted(range(len(named)), key=named.__getitem__)
    values: dict[Expr, Floats] = {datum: own[order] for datum, own in zip(predictor.data, keys, strict=True)}
    tests = [np.all([rows.evaluate(d) == own[at] for d, own in values.items()], axis=0) for at in range(len(order))]
    return Strata([named[at][1] for at in order], values, np.argmax(tests, axis=0))


def _level(cell: Mapping[Datum, float], labels: Levels) -> tuple[float, str]:
    """Its place in the order, and its label."""
    for datum, value in cell.items():
        if not isinstance(datum, Match):
            return value, datum.plate.levels[int(value)] if isinstance(datum, Level) else spell(float(value))
    matched = {labels.find(datum.label): value for datum, value in cell.items() if isinstance(datum, Match)}
    places = [at for at in matched if matched[at]] or [at for at in range(len(labels)) if at not in matched]
    return places[0], ", ".join(labels[at] for at in places) if len(places) <= 3 else "the others"
