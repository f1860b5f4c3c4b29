"""What one statement demands of its arguments and of its values."""

from collections.abc import Sequence

from priorly.algebra.expression import ONE, ZERO, Expr, Number, add, head
from priorly.algebra.separation import CONSTANT, separate
from priorly.distributions.domain import REAL, Domain
from priorly.errors import ModelError, Place
from priorly.model.conditions import check
from priorly.model.graph import Factor, unknowns_in
from priorly.model.laws import Condition
from priorly.model.scope import Scope
from priorly.model.vector_laws import SUM_TOLERANCE, VectorLaw, sums_to
from priorly.notation.syntax import Node
from priorly.tables.symbols import Column


class Requirements:
    """They are gathered as a law is read, and checked once the range of every unknown is settled."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.conditions: list[Condition] = []
        self._places: list[Place] = []

    def add(self, condition: Condition, node: Node) -> None:
        self.conditions.append(condition)
        self._places.append(node.place)

    def within(self, value: Expr, domain: Domain, subject: str, node: Node) -> None:
        self.add(Condition(value, domain, f"{subject} must be {domain.description}"), node)

    def sum_to_one(self, parts: Sequence[Expr], subject: str, node: Node) -> None:
        if self._scope.is_simplex(parts):
            return
        total = add(*parts)
        if all(head(part) == "/" and part.args[1] == parts[0].args[1] for part in parts):
            # Shares of one whole, as in a softmax: the numerators must add up to it.
            total = add(*(part.args[0] for part in parts)) - parts[0].args[1] + 1
        terms = separate(total, set(unknowns_in(parts)), lambda _: None)
        known = terms.pop(CONSTANT, ZERO)
        if any(not isinstance(rest, Number) or abs(rest.value) > SUM_TOLERANCE for rest in terms.values()):
            raise ModelError(
                f"The {subject} must sum to 1 whatever the unknowns are. "
                "Write the last as 1 minus the others, or give them a Dirichlet prior.",
                node.place,
            )
        self.add(sums_to([known], ONE, f"the {subject} must sum to 1"), node)

    def enforce(self, factor: Factor, support: bool) -> tuple[Factor, list[str]]:
        """The factor with the restrictions that are left to its unknowns, and a note for each on an argument."""
        restrictions, notes = [], []
        for condition, place in zip(self.conditions, self._places, strict=True):
            if left := check(condition, factor.rows, self._scope.parameters, place):
                notes.append(f"The density is taken as zero unless {condition.demand.replace('must be', 'is')}.")
                restrictions += left
        for condition in _on_targets(factor) if support else ():
            restrictions += check(condition, factor.rows, self._scope.parameters, factor.place, factor.name)
        return factor._replace(requirements=tuple(self.conditions), restrictions=tuple(restrictions)), notes


def _on_targets(factor: Factor) -> list[Condition]:
    """An unknown keeps within fixed bounds by its range, so only those that move are conditions."""
    law, targets = factor.law, factor.targets
    if factor.observed:
        finite = [Condition(x, REAL, "must be a finite number") for x in targets if not isinstance(x, Column)]
        return finite + [c._replace(demand=f"{c.demand} under {law.name}") for c in law.support(*targets)]
    if isinstance(law, VectorLaw) or not any(end.symbols for end in law.bounds()):
        return []
    return [c for c in law.support(*targets) if not c.domain.integer and len(c.value.symbols) > 1]
