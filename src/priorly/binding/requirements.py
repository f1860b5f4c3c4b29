"""What one statement demands of its arguments and of its values."""

import math
from collections.abc import Sequence

from priorly.algebra.expression import ONE, Expr, Number, Symbol, add, call, head, substitute
from priorly.algebra.identities import Prover
from priorly.binding.scope import Scope
from priorly.distributions.domain import NON_NEGATIVE, PROBABILITY, REAL, Domain
from priorly.errors import ModelError, Place
from priorly.model.conditions import check
from priorly.model.graph import Factor, Unknown, is_known, unknowns_in
from priorly.model.laws import Condition, Rewriter
from priorly.model.vector_laws import SUM_TOLERANCE, VectorLaw, sums_to
from priorly.model.vectors import logits_of
from priorly.notation.syntax import Node
from priorly.tables.symbols import Column

_MOST_VALUES = 200
"""Of a discrete unknown, for a proof that takes them one by one."""


class Requirements:
    """They are gathered as a law is read, and checked once the range of every unknown is settled."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.conditions: list[Condition] = []
        self._places: list[Place] = []
        self._capped: set[Condition] = set()
        """On probabilities that cannot exceed 1, since they sum to 1 with others that are not negative."""

    def add(self, condition: Condition, node: Node) -> None:
        self.conditions.append(condition)
        self._places.append(node.place)

    def within(self, value: Expr, domain: Domain, subject: str, node: Node) -> None:
        self.add(Condition(value, domain, f"{subject} must be {domain.description}"), node)

    def rewrite(self, rewrite: Rewriter) -> None:
        new = {c: c._replace(value=rewrite(c.value), when=rewrite(c.when)) for c in self.conditions}
        self.conditions, self._capped = [new[c] for c in self.conditions], {new[c] for c in self._capped}

    def take(self, other: "Requirements", when: Expr) -> None:
        """Those of a law that holds only in some rows."""
        new = {c: c._replace(when=when if c.when == ONE else call("and", when, c.when)) for c in other.conditions}
        self.conditions += [new[c] for c in other.conditions]
        self._places += other._places
        self._capped |= {new[c] for c in other._capped}

    @property
    def expressions(self) -> list[Expr]:
        return [expr for condition in self.conditions for expr in (condition.value, condition.when)]

    def share(self, value: Expr, subject: str, node: Node) -> None:
        """One of some probabilities that sum to 1."""
        self.within(value, PROBABILITY, subject, node)
        if value.args and not is_known(value):
            self._capped.add(self.conditions[-1])

    def sum_to_one(self, parts: Sequence[Expr], subject: str, node: Node) -> None:
        if logits_of(parts):
            return
        total = add(*parts)
        if all(head(part) == "/" and part.args[1] == parts[0].args[1] for part in parts):
            # Shares of one whole: the numerators must add up to it.
            total = add(*(part.args[0] for part in parts)) - parts[0].args[1] + 1
        prover = Prover(lambda symbol: isinstance(symbol, Unknown), self._values, SUM_TOLERANCE)
        equations = prover.equals_one(substitute(total, self._last_part))
        if equations is None:
            raise ModelError(
                f"The {subject} must sum to 1 whatever the unknowns are. "
                "Write the last as 1 minus the others, or give them a Dirichlet prior.",
                node.place,
            )
        for value, wanted, when in equations:
            if isinstance(value, Number) and when == ONE and not abs(value.value - 1) <= SUM_TOLERANCE:
                found = "" if unknowns_in(parts) else f", not {value.value:.15g}"
                raise ModelError(f"The {subject} must sum to 1{found or ' whatever the unknowns are'}.", node.place)
            self.add(sums_to([value], wanted, f"the {subject} must sum to 1")._replace(when=when), node)

    def _last_part(self, expr: Expr) -> Expr | None:
        """The last part of a Dirichlet unknown, as 1 minus the others."""
        for *others, last in self._scope.simplices if isinstance(expr, Unknown) else ():
            if isinstance(expr, Unknown) and expr.name == last:
                return 1 - add(*(Unknown(name, expr.index) for name in others))
        return None

    def _values(self, unknown: Symbol) -> range:
        _, (lower, upper), discrete, _ = self._scope.parameters[unknown.name]
        return range(math.ceil(lower), math.floor(upper) + 1) if discrete and upper - lower < _MOST_VALUES else range(0)

    def enforce(self, factor: Factor, support: bool) -> tuple[Factor, list[str]]:
        """The factor with the restrictions that are left to its unknowns, and a note for each on an argument."""
        restrictions, notes = [], []
        for condition, place in zip(self.conditions, self._places, strict=True):
            needed = condition._replace(domain=NON_NEGATIVE) if condition in self._capped else condition
            if left := check(needed, factor.rows, self._scope.parameters, place):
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
