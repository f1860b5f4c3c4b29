"""Questions about all the groups of an unknown at once, as sum(p > p[A]), or all its steps, as sum(z == 1)."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from priorly.algebra.expression import Expr, Number
from priorly.binding.indexing import at_group
from priorly.binding.reductions import REDUCTIONS, of_vector
from priorly.errors import DataError, ModelError, QuestionError
from priorly.model.vectors import MAX_VECTOR, Nested
from priorly.notation.syntax import Node
from priorly.posterior.expectations import ExpectationScope
from priorly.tables.neighbours import Timeline
from priorly.tables.symbols import Plate

MAX_GROUPS = 10_000


class GroupsScope(ExpectationScope):
    """Within a reduction, a repeated name without an index stands for each of its groups in turn."""

    _group: int | None = None

    @cached_property
    def _reductions(self) -> dict[tuple[str, Node], Expr]:
        """One within another, as in sum(p > mean(p)), is the same for every group."""
        return {}

    def _plates(self, node: Node) -> Iterator[Plate]:
        bound = self.bindings.get(node.word) if node.kind == "name" else None
        if bound and bound.level and not bound.copies:
            yield bound.level.plate
        if node.kind != "index" and not (node.callee in ("next", "expected") or _is_reduction(node)):
            for child in node.children[node.kind == "call" :]:
                yield from self._plates(child)

    def _name(self, node: Node, vector: bool) -> Nested:
        if self._group is not None and not vector and list(self._plates(node)):
            return at_group(self, node.word, Number(self._group))
        return super()._name(node, vector)

    def _reduce(self, name: str, argument: Node) -> Expr:
        if self.has_rows or len(plates := set(self._plates(argument))) != 1:
            return super()._reduce(name, argument)
        if (key := (name, argument)) not in self._reductions:
            outer, self._group = self._group, None
            try:
                self._reductions[key] = self._over(plates.pop(), name, argument)
            finally:
                self._group = outer
        return self._reductions[key]

    def _over(self, plate: Plate, name: str, argument: Node) -> Expr:
        is_series = isinstance(plate, Timeline)
        if not is_series and len(plate) <= MAX_VECTOR:
            with suppress(ModelError):  # As a vector, it may meet a list; but it cannot be compared.
                return super()._reduce(name, argument)
        if len(plate) > (most := MAX_VECTOR if is_series else MAX_GROUPS):
            raise QuestionError(
                f"This needs each of {len(plate):,} {'steps' if is_series else 'groups'}; the limit is {most:,}. "
                "Compute it from joint draws."
            )
        entries = []
        for self._group in range(len(plate)):
            with suppress(*[DataError] * is_series):  # A difference has no value at the start.
                entries.append(self.scalar(argument))
        if len(entries) < 1 + (name in ("sd", "var")):
            raise QuestionError(f"{argument.source} has too few values for a {name}.")
        return of_vector(name, entries)


def _is_reduction(node: Node) -> bool:
    return node.callee in REDUCTIONS and len(node.children) == 2
