"""Densities and tail probabilities of laws, in the functions that a target has."""

from functools import partial, reduce
from typing import NamedTuple

from priorly.algebra.complements import complements
from priorly.algebra.expression import INFINITY, ZERO, Expr, add, call, head, lift
from priorly.analyses.export.language import Form, Language, Whole, holes
from priorly.distributions.cauchy import Cauchy
from priorly.distributions.family import Family
from priorly.distributions.normal import Normal
from priorly.errors import ModelError
from priorly.model.built_laws import Bounded, Mixed
from priorly.model.graph import is_known
from priorly.model.laws import Condition, Law, Named, PointMass, Rewriter
from priorly.model.ordered import Ordered

_HALVES: dict[str, type[Family]] = {"HalfNormal": Normal, "HalfCauchy": Cauchy}
_LINKS = ("logistic", "Phi")


class Statement(NamedTuple):
    """A law that the target can put right of `~`."""

    name: str
    arguments: list[Expr]
    lower: Expr = -INFINITY
    upper: Expr = INFINITY


def _as_truncation(law: Law) -> Law:
    """With a half family as a truncation, and one truncation in place of several."""
    if isinstance(law, Named) and law.name in _HALVES:
        return Bounded(Named(_HALVES[law.name], ZERO, *law.expressions), ZERO, INFINITY)
    if isinstance(law, Bounded) and isinstance(base := _as_truncation(law.base), Bounded):
        return Bounded(base.base, *law.bounds())
    return law


def statement(language: Language, law: Law) -> Statement | None:
    law = _as_truncation(law)
    if isinstance(law, Named) and law.name in language.families:
        name, arguments = language.families[law.name](*law.expressions)
        return (
            None
            if _loses_complement(law) and not name.endswith("_logit")
            else Statement(name, list(map(lift, arguments)))
        )
    if isinstance(law, Bounded) and statement(language, law.base) and (base := _with_tails(language, law.base)):
        lower, upper = attainable(law, law.lower, law.upper)
        return base._replace(lower=lower, upper=upper)
    return None


def _loses_complement(law: Law) -> bool:
    """Whether a target would lose the chance of a failure in 1 - p, where the law's own formula keeps it."""
    return head(p := _chance(law)) in _LINKS or head(-p) == "expm1"


def _chance(law: Law) -> Expr:
    """The argument p, or 0 if there is none."""
    names = law.family.parameters if isinstance(law, Named) else ()
    return dict(zip(names, law.expressions, strict=False)).get("p", ZERO)


def _with_tails(language: Language, law: Law) -> Statement | None:
    """A statement that has a distribution function. Those on the logit scale lack one, so a link is hidden."""
    hidden = _chance(law) if _loses_complement(law) else None
    own = statement(language, law.map(lambda expr: Form("({0})", expr) if expr == hidden else expr))
    return own if own and own.name not in language.tailless else None


def log_density(language: Language, law: Law, *x: Expr) -> Expr:
    law = _as_truncation(law)
    if isinstance(law, Bounded):
        return log_density(language, law.base, *x) - log_mass(language, law.base, law.lower, law.upper)
    if isinstance(law, Ordered):
        return add(*(log_density(language, part, own) for part, own in zip(law.parts, x, strict=True))) - law.log_chance
    if isinstance(law, Mixed):
        parts = [part if isinstance(part, PointMass) else _Component(language, part) for part in law.components]
        return Mixed(law.weights, parts).log_density(*x)
    if own := statement(language, law):
        return _method(language, "log_mass" if law.discrete else "log_density", law, own, x[0])
    if law.name == "Bernoulli" and head(p := law.expressions[0]) in _LINKS:
        return call("log", call(head(p), (2 * x[0] - 1) * p.args[0]))
    return complements(law.log_density(*x))


def log_mass(language: Language, law: Law, lower: Expr, upper: Expr) -> Expr:
    """The log probability between two bounds, which are included."""
    law = _as_truncation(law)
    if isinstance(law, Bounded):
        inside = log_mass(language, law.base, *Bounded(law, lower, upper).bounds())
        return inside - log_mass(language, law.base, law.lower, law.upper)
    if isinstance(law, Mixed):
        pairs = zip(law.weights, law.components, strict=True)
        terms = (call("log", weight) + log_mass(language, part, lower, upper) for weight, part in pairs)
        return reduce(partial(call, "logaddexp"), terms)
    if isinstance(law, PointMass):
        return call("log", call("and", call("<=", lower, law.value), call("<=", law.value, upper)))
    lower, upper = attainable(law, lower, upper)
    if lower == -INFINITY:
        return ZERO if upper == INFINITY else _tail(language, "log_cdf", law, upper)
    beyond = _tail(language, "log_sf", law, lower - law.discrete)
    if upper == INFINITY:
        return beyond
    return beyond + call("log", -call("expm1", _tail(language, "log_sf", law, upper) - beyond))


def attainable(law: Law, lower: Expr, upper: Expr) -> tuple[Expr, Expr]:
    """For a count, the whole numbers just within two bounds."""
    return (-call("floor", -lower), call("floor", upper)) if law.discrete else (lower, upper)


def has_point_mass(law: Law) -> bool:
    return law.atomic or getattr(law, "base", law).atomic


def _tail(language: Language, method: str, law: Law, x: Expr) -> Expr:
    if all(map(is_known, [x, *law.expressions])):
        return law.method(method, x)
    if isinstance(law, Named) and law.family.survival_formula is not None:
        beyond = complements(law.log_survival(x))
        return beyond if method == "log_sf" else _log_complement(beyond)
    if own := _with_tails(language, law):
        return _method(language, method, law, own, x)
    raise ModelError(
        f"{language.name} has no distribution function for this {law.name}, which truncation and censoring need."
    )


def _log_complement(log_p: Expr) -> Expr:
    if head(log_p) == "log_Phi":
        return call("log_Phi", -log_p.args[0])
    return call("log", -call("expm1", log_p))


def _method(language: Language, method: str, law: Law, own: Statement, x: Expr) -> Expr:
    template = language.methods[method].replace("LOWER", language.lower_tails.get(own.name, "pNAME({0}, ARGUMENTS)"))
    if "UPPER" in template:
        template = template.replace("UPPER", language.upper_tails[own.name])
    template = template.replace("ARGUMENTS", holes(1, len(own.arguments))).replace("NAME", own.name)
    return Form(template, Whole(x) if law.discrete else x, *own.arguments, complements(1 - _chance(law)))


class _Component(Law):
    """Part of a mixture, whose density is in the target's functions."""

    def __init__(self, language: Language, law: Law) -> None:
        self.language, self.law = language, law
        self.name, self.expressions, self.discrete = law.name, law.expressions, law.discrete

    def log_density(self, *x: Expr) -> Expr:
        return log_density(self.language, self.law, *x)

    def map(self, rewrite: Rewriter) -> Law:
        return _Component(self.language, self.law.map(rewrite))

    def support(self, *x: Expr) -> list[Condition]:
        return self.law.support(*x)
