"""Questions about all the steps of a series at once, as sum(z == 1)."""

from collections.abc import Iterator
from contextlib import suppress

from priorly.algebra.expression import Expr, Number
from priorly.binding.indexing import at_group
from priorly.binding.reductions import of_vector
from priorly.errors import DataError, QuestionError
from priorly.model.vectors import MAX_VECTOR, Nested
from priorly.notation.syntax import Node
from priorly.posterior.expectations import ExpectationScope
from priorly.tables.neighbours import Timeline


class SeriesScope(ExpectationScope):
    """Within a reduction, a series without an index stands for each of its steps in turn."""

    _step: int | None = None

    def _timelines(self, node: Node) -> Iterator[Timeline]:
        bound = self.bindings.get(node.word) if node.kind == "name" else None
        if bound and bound.level and isinstance(bound.level.plate, Timeline):
            yield bound.level.plate
        if node.kind != "index" and node.callee not in ("next", "expected"):
            for child in node.children[node.kind == "call" :]:
                yield from self._timelines(child)

    def _name(self, node: Node, vector: bool) -> Nested:
        if self._step is not None and list(self._timelines(node)):
            return at_group(self, node.word, Number(self._step))
        return super()._name(node, vector)

    def _reduce(self, name: str, argument: Node) -> Expr:
        if self.has_rows or len(plates := set(self._timelines(argument))) != 1:
            return super()._reduce(name, argument)
        if (size := len(plates.pop())) > MAX_VECTOR:
            raise QuestionError(
                f"This needs each of {size:,} steps; the limit is {MAX_VECTOR:,}. Compute it from joint draws."
            )
        outer, entries = self._step, []
        for step in range(size):
            self._step = step
            with suppress(DataError):  # A difference has no value at the start.
                entries.append(self.scalar(argument))
        self._step = outer
        if len(entries) < 1 + (name in ("sd", "var")):
            raise QuestionError(f"{argument.source} has a value at too few steps for a {name}.")
        return of_vector(name, entries)
