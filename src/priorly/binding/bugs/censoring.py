"""What C(, ), I(, ) and dinterval say of a node that is not observed: that it lies within bounds."""

from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr
from priorly.binding.bugs.frame import Frame
from priorly.binding.bugs.laws import distribution_of, is_discrete
from priorly.binding.bugs.layout import Layout, Statement
from priorly.binding.bugs.values import cells_of
from priorly.errors import DataError
from priorly.model.built_laws import Censored
from priorly.model.laws import Law
from priorly.numerics.arrays import Booleans, Floats


class Limits(NamedTuple):
    """By row. A count may equal either."""

    lower: Floats
    upper: Floats

    @property
    def kinds(self) -> Floats:
        """0 for neither bound, 1 for a lower one, 2 for an upper one and 3 for both."""
        return np.isfinite(self.lower) + 2.0 * np.isfinite(self.upper)


class Censoring:
    """The bounds that the data give. Those that hold unknowns are restrictions, and not found here."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._intervals: dict[str, Limits] = {}
        """By cell."""
        statements = [own for array in layout.arrays.values() for own in array.statements]
        intervals = (
            own for own in statements if own.relation.is_stochastic and distribution_of(own.relation) == "interval"
        )
        self.spent = {own for own in intervals if self._take(own)}
        """The relations with dinterval that have become bounds."""

    def _take(self, statement: Statement) -> bool:
        relation, values = statement.relation, statement.values
        node, cuts = relation.value.children[1], values(relation.value.children[2])
        seen = self._layout.arrays[relation.name].values[statement.cells[:, 0]]
        if not node.base or values(node).size > 1 or cuts.inside is not None or relation.bounds:
            return False
        if node.kind == "name" and node.word in statement.counters:
            return False
        array = self._layout.array(node)
        cells = np.broadcast_to(cells_of(values.indices(node, array.shape), array.shape, node)[0][:, 0], seen.shape)
        owners = [
            array.statements[at] if at >= 0 else None
            for at in np.unique(array.owner[cells][np.isnan(array.values[cells])])
        ]
        is_plain = all(own and own.relation.is_stochastic and own.cells.shape[1] == 1 for own in owners)
        if not is_plain or np.isnan(seen).any() or np.isnan(cuts.numbers).any() or (cells < 0).any():
            return False
        ends = np.pad(
            np.broadcast_to(cuts.numbers, (len(seen), cuts.size)), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf)
        )
        if not np.isin(seen, np.arange(cuts.size + 1)).all() or (np.diff(ends) < 0).any():
            raise DataError(
                f"dinterval takes rising cutpoints, and gives a number from 0 to {cuts.size}.", relation.place
            )
        lower, upper = (ends[np.arange(len(seen)), seen.astype(np.intp) + side] for side in (0, 1))
        if (wrong := (array.values[cells] <= lower) | (array.values[cells] > upper)).any():
            label = array.label(cells[wrong][0])
            raise DataError(f"{label} lies outside the interval that {relation.name} gives for it.", relation.place)
        if any(own and is_discrete(own.relation) for own in owners):
            lower = np.floor(lower) + 1
        limits = self._intervals.setdefault(array.name, _open(len(array.values)))
        np.maximum.at(limits.lower, cells, lower)
        np.minimum.at(limits.upper, cells, upper)
        return True

    def limits(self, statement: Statement) -> Limits:
        """Open where the node is observed, since its value then says more."""
        relation, cells = statement.relation, statement.cells[:, 0]
        given = self._intervals.get(relation.name)
        lower, upper = (own[cells] for own in given) if given else _open(len(cells))
        is_missing = np.isnan(self._layout.arrays[relation.name].values[cells])
        for _, low, high in (own for own in relation.bounds if own.letter != "T"):
            lower = np.fmax(lower, statement.values(low).numbers[:, 0]) if low else lower
            upper = np.fmin(upper, statement.values(high).numbers[:, 0]) if high else upper
        if is_discrete(relation):
            lower, upper = np.ceil(lower), np.floor(upper)
        limits = Limits(np.where(is_missing, lower, -np.inf), np.where(is_missing, upper, np.inf))
        if (empty := limits.lower >= limits.upper + is_discrete(relation)).any():
            label = self._layout.arrays[relation.name].label(cells[empty][0])
            raise DataError(f"The bounds of {label} leave it no room.", relation.place)
        return limits

    def moves(self, statement: Statement) -> bool:
        """Whether the bounds of its C or I are more than known numbers."""
        is_missing = np.isnan(self._layout.arrays[statement.relation.name].values[statement.cells[:, :1]])
        ends = (end for own in statement.relation.bounds if own.letter != "T" for end in (own.lower, own.upper) if end)
        return any(own.size != 1 or (is_missing & np.isnan(own.numbers)).any() for own in map(statement.values, ends))


def _open(count: int) -> Limits:
    return Limits(np.full(count, -np.inf), np.full(count, np.inf))


def censored(law: Law, name: str, seen: Floats, limits: Limits, frame: Frame) -> tuple[Expr, Censored]:
    """What is recorded in each row, and the law under which a bound stands for the probability beyond it."""
    kinds, active = limits.kinds, np.ones(frame.count, dtype=bool)

    def test(side: str, holds: Booleans) -> Expr:
        return frame.column(f"{name} is censored on the {side}", holds.astype(float)) if holds.any() else ZERO

    right, left, has_both = test("right", kinds == 1), test("left", kinds == 2), (kinds == 3).any()
    lower = limits.lower - (law.discrete and has_both)
    recorded = frame.column(name, np.where(kinds == 0, seen, np.where(kinds == 2, limits.upper, lower)))
    upper = frame.known(f"upper end of {name}", np.where(kinds >= 2, limits.upper, frame.values[recorded]), active)
    return recorded, Censored(law, right, left, upper if has_both else None)
