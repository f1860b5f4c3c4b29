"""A derivation as plain data."""

from collections.abc import Iterable
from typing import Any

from priorly.algebra.expression import Expr, Symbol, head, walk
from priorly.algebra.letters import computed
from priorly.algebra.operations import OPERATIONS
from priorly.algebra.printing import Aggregate
from priorly.analyses.derive.derivation import Derivation
from priorly.analyses.derive.working import Working
from priorly.display.derivation.formulas import labelled, name_of, spell_law
from priorly.display.typesetting.notation import Notation


def record(derivation: Derivation) -> dict[str, Any]:
    """Each formula is text in the notation, and a law with no name is None."""
    style = Notation(name_of)

    def key(subject: Expr) -> str:
        return name_of(subject) if isinstance(subject, Symbol) else style(subject)

    def entries(workings: Iterable[Working]) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for working in workings:
            if working.own_law:
                found[key(working.prior.factor.targets[0])] = spell_law(style, [working.own_law], computed)
            found[key(working.subject)] = spell_law(style, working.law, computed) if working.law else None
        return found

    alone = [working for working in derivation.workings if not derivation.is_conditional(working)]
    unnamed = {w.subject: computed(w.log_kernel) for w in derivation.workings if w.log_kernel and not w.law}
    return {
        "posterior": entries([*alone, *derivation.marginals]),
        "conditionals": entries(derivation.workings if len(derivation.workings) > 1 else []),
        "log_kernels": {key(t): style(labelled(log)) for t, log in unnamed.items() if _is_spoken(log)},
        "predictive": {
            line.factor.name: spell_law(style, law, computed) if law else None
            for line, law, _ in derivation.predictions
        },
        "limit": {key(w.subject): spell_law(style, [w.limit], computed) for w in alone if w.limit},
    }


def _is_spoken(expr: Expr) -> bool:
    """Whether the notation has all its functions."""
    return all(
        _is_spoken(node.body) if isinstance(node, Aggregate) else head(node) in ("", *OPERATIONS.keys() - {"log_Phi"})
        for node in walk(expr)
    )
