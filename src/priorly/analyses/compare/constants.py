"""Arbitrary constants in the evidences, which leave a Bayes factor only if every model has the same ones."""

import math
from collections.abc import Sequence
from itertools import permutations

from priorly.algebra.calculus import NoDerivative, derivative
from priorly.algebra.expression import ONE, Expr, Number, Symbol, call, head, substitute
from priorly.algebra.separation import separate
from priorly.distributions.location_scale import LocationScale
from priorly.errors import ImproperError
from priorly.inference.keeping import estimated
from priorly.model.graph import Factor, Model, Unknown, names_in, unknowns_in
from priorly.model.laws import Improper, Law, Named, X
from priorly.posterior.posterior import Posterior

_PROPER = "Give it a proper prior, or compare predictions with --loo."


def no_bayes_factor(number: int, reason: str, remedy: str) -> ImproperError:
    return ImproperError(f"Model {number} has no evidence, and so no Bayes factor: {reason}. {remedy}")


def cancelling_constants(posteriors: Sequence[Posterior]) -> list[str]:
    """Where they come from. One that is not shown to cancel is refused."""
    sources = []
    for number, posterior in enumerate(posteriors, 1):
        if fitted := estimated(posterior.model.factors):
            reason = f"the prior was fitted to the same data ({fitted[0]} is Estimated)"
            raise no_bayes_factor(number, reason, "Give every unknown a proper prior.")
        if any(f.observed and not f.law.has_evidence for f in posterior.model.factors):
            raise no_bayes_factor(number, "its likelihood is known only up to a constant", "Give the data's law.")
    for (number, model), (other, rival) in permutations(enumerate((p.model for p in posteriors), 1), 2):
        for factor in model.factors:
            twin = _twin(factor, rival)
            if not factor.law.has_evidence:
                if difference := _difference(factor, twin, model, rival):
                    reason = f"the prior of {factor.name} is improper, and model {other} {difference}"
                    raise no_bayes_factor(number, reason, _PROPER)
                sources.append(f"the improper prior of {factor.name}")
            elif factor.name in model.incomplete:
                if not (twin and _equal(factor.left_open, twin.left_open) and _same_range(factor.law, twin.law)):
                    reason = f"{factor.name} is known only by summaries, and model {other} needs other facts about it"
                    raise no_bayes_factor(number, reason, "Give all its values.")
                sources.append(f"the summaries of {factor.name}")
    return list(dict.fromkeys(sources))


def same(a: Expr, b: Expr) -> bool:
    """Equal in structure, where two models' groups count as the same if their columns do."""
    if isinstance(a, Number) and isinstance(b, Number):
        return math.isclose(a.value, b.value, rel_tol=1e-12)
    if isinstance(a, Unknown) and isinstance(b, Unknown) and a.index and b.index and not same(a.index, b.index):
        return False
    if isinstance(a, Symbol) and isinstance(b, Symbol):
        return (type(a), a.name, getattr(a, "label", "")) == (type(b), b.name, getattr(b, "label", ""))
    return bool(a.args) and head(a) == head(b) and len(a.args) == len(b.args) and all(map(same, a.args, b.args))


def _equal(a: Expr, b: Expr) -> bool:
    return same(a, b) or not separate(a - b, (a - b).symbols, lambda _: None)


def _same_range(law: Law, rival: Law) -> bool:
    return law.discrete == rival.discrete and all(map(same, law.bounds(), rival.bounds()))


def _twin(factor: Factor, rival: Model) -> Factor | None:
    return next((f for f in rival.factors if (f.name, f.observed) == (factor.name, factor.observed)), None)


def _difference(prior: Factor, twin: Factor | None, model: Model, rival: Model) -> str:
    """What keeps the rival from sharing an improper prior; nothing if it does."""
    if twin is None:
        return f"has no {prior.name}"
    law, other = prior.law, twin.law
    if not isinstance(law, Improper) or not isinstance(other, Improper) or other.has_evidence:
        return "cannot be shown to share it"
    if not (_equal(law.kernel, other.kernel) and _same_range(law, other) and same(*prior.targets, *twin.targets)):
        return "gives it another prior"
    (name,) = prior.defines
    if model.parameters[name].size != rival.parameters[name].size:
        return "gives it other groups"
    for neutral in ((0, 0), (0, 1), (1, 1)):
        ours, theirs = (_uses(name, law, a, b, neutral) for a, b in ((model, rival), (rival, model)))
        if ours and ours.keys() == theirs.keys() and all(_equal(ours[key], theirs[key]) for key in ours):
            return ""
    return f"uses {prior.name} in another way, so that its constant does not cancel"


def _uses(name: str, prior: Improper, model: Model, rival: Model, neutral: tuple[int, int]) -> dict[object, Expr]:
    """The arguments that hold an unknown, by statement and role. The unknowns that the rival lacks are set to the
    first `neutral` value or, if they are positive, to the second.

    A flat prior is the same after a shift, so only the slope counts. It is the invariant prior of a location in every
    family that has one, as 1/x is of a scale.
    """

    def without_extras(node: Expr) -> Expr | None:
        if head(node) == "^" and substitute(node.args[0], without_extras) == ONE:
            return ONE
        extra = isinstance(node, Unknown) and node.name not in rival.parameters
        return Number(neutral[model.parameters[getattr(node, "name", "")].range[0] >= 0]) if extra else None

    flat = not prior.kernel.symbols and (prior.lower, prior.upper) == (-math.inf, math.inf)
    log_flat = _equal(prior.kernel, -call("log", X)) and (prior.lower, prior.upper) == (0, math.inf)
    uses: dict[object, Expr] = {}
    for factor in (factor for factor in model.factors if _twin(factor, rival)):
        law = factor.law
        placed = isinstance(law, Named) and issubclass(law.family, LocationScale)
        for at, argument in enumerate(law.expressions, -len(law.expressions)):
            if name in names_in([argument := substitute(argument, without_extras)]):
                invariant = placed and ((flat and at == -2) or (log_flat and at == -1))
                uses[factor.name, invariant or law.name, at] = _slope(argument, name) if flat else argument
    return uses


def _slope(argument: Expr, name: str) -> Expr:
    unknown, *others = (unknown for unknown in unknowns_in([argument]) if unknown.name == name)
    try:
        return argument if others else derivative(argument, unknown) * unknown
    except NoDerivative:
        return argument
