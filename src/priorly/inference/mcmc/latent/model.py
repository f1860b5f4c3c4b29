"""A model as a latent Gaussian one (Rue, Martino and Chopin 2009): hyperparameters θ, and a field x given them.

The field holds the effects and every unknown that does not set their spread, each on the whole line. Its log density is
squares of linear forms, which are exact, and terms that are any function of a few linear predictors in each row.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from priorly.algebra.expression import ZERO, Expr, add, call, head, substitute, walk
from priorly.algebra.forms import extract_forms
from priorly.algebra.separation import affine_form, as_expression, assemble, separate
from priorly.elimination.collapse import Collapsed
from priorly.elimination.gaussian.squares import Square, find_squares
from priorly.elimination.step import Declined, Piece
from priorly.inference.mcmc.latent.terms import Term
from priorly.inference.structure import autoregressive_names, linked_steps, ungrouped_names
from priorly.model.cells import Values
from priorly.model.graph import Factor, Parameter, Unknown, names_in, ranges_in, unknowns_in
from priorly.model.laws import Law, Named
from priorly.model.linked import Series
from priorly.model.process import Process
from priorly.model.sums import split_data
from priorly.model.vector_laws import MultivariateNormal, VectorLaw
from priorly.numerics.arrays import Floats
from priorly.numerics.transforms import Transform
from priorly.wording import listing

MAX_HYPERPARAMETERS, MAX_PREDICTORS = 30, 20
_REAL = Parameter(None, (-np.inf, np.inf), False)


class LatentModel:
    def __init__(self, collapsed: Collapsed) -> None:
        self.marginal = collapsed
        """The same model, with whatever can be integrated out exactly."""
        if any(step.given for step in collapsed.steps):
            collapsed = Collapsed(*collapsed.source, kept=list(collapsed.parameters))
        self.collapsed, given = collapsed, collapsed.parameters
        for name in collapsed.free:
            law, ends = collapsed.prior(name).law, collapsed.bounds[name]
            tied = isinstance(law, VectorLaw) and not isinstance(law, MultivariateNormal)
            if given[name].discrete or law.atomic or tied or any((end != end.flat[0]).any() for end in ends):
                raise Declined(f"the prior of {name} has no Gaussian working model")
        self.hyperparameters = _hyperparameters(collapsed)
        if sum(given[name].size for name in self.hyperparameters) > MAX_HYPERPARAMETERS:
            raise Declined(f"over {MAX_HYPERPARAMETERS} unknowns ({listing(self.hyperparameters, 6)}) set the spreads")
        field = [name for name in collapsed.free if name not in self.hyperparameters]
        self.names = sorted(field, key=lambda name: -given[name].size)
        """Of the field, in the order of its columns."""
        edges = np.cumsum([0, *(given[name].size for name in self.names)]).tolist()
        self.columns = {name: slice(*edges[at : at + 2]) for at, name in enumerate(self.names)}
        self.width: int = edges[-1]
        self.transforms = {name: Transform(*given[name].range) for name in field}
        self.parameters = {**given, **{name: given[name]._replace(range=_REAL.range) for name in field}}
        self.squares: list[Square] = []
        self.terms: list[Term] = []
        self.rest: list[Piece] = []
        """What holds only hyperparameters."""
        self.is_bilinear = False
        """Whether effects multiply each other, as in an item model with discriminations."""
        for piece in (own for whole in collapsed.pieces for own in _by_case(whole)):
            self._take(piece)
        if not field:
            raise Declined("it has no effects")

    def _take(self, piece: Piece) -> None:
        factor, own = piece.factor, {u for u in piece.factor.symbols if u.name in self.columns}
        opened = {u: _constrained(self.transforms[u.name], u) for u in own}
        jacobian = add(*(opened[u][1] for u in unknowns_in(factor.targets) if u in own and not factor.observed))
        replacements: dict[Expr, Expr] = {u: value for u, (value, _) in opened.items()}
        expr = substitute(piece.expr, replacements) + jacobian
        if found := find_squares(self.names, [Piece(factor, expr)], self.parameters):
            self.squares += found[0]
            self.rest += found[1]
            return
        if (
            not factor.observed
            and set(factor.unknowns) & set(self.hyperparameters)
            and "location" not in _roles(factor.law)
        ):
            raise Declined(f"the prior of {factor.name} has no Gaussian working model")
        # The predictors are the linear forms in the law's arguments, or in its density if those are no more.
        arguments = [*factor.targets, *factor.law.expressions]
        written, forms = _predictors([*(substitute(e, replacements) for e in arguments), jacobian], own, "argument")
        grouped = {p for p, form in forms.items() if any(u.index for u in unknowns_in([form]) if u in own)}
        products = (node for expr in written for node in walk(expr) if head(node) == "*")
        self.is_bilinear |= any(all(grouped & set(arg.symbols) for arg in node.args) for node in products)
        new = dict(zip(arguments, written, strict=False))
        expr = factor.law.map(lambda e: new.get(e, e)).traced(tuple(new[t] for t in factor.targets)) + written[-1]
        (merged,), fewer = _predictors([expr], set(forms), "predictor")
        if len(fewer) <= len(forms) and any(form.args for form in fewer.values()):
            expr, forms = merged, {p: substitute(form, forms.get) for p, form in fewer.items()}  # type: ignore[arg-type]
        if len(forms) > MAX_PREDICTORS or own & set(expr.symbols):
            raise Declined(f"{factor.name} is no function of a few linear predictors")
        parameters = {**self.parameters, **dict.fromkeys((p.name for p in forms), _REAL)}
        expr = substitute(expr, _one_softplus)
        terms = separate(expr, set(unknowns_in([expr])), ranges_in(parameters, factor.rows))
        varying = {m: c for m, c in terms.items() if any(s in forms for atom, _ in m for s in atom.symbols)}
        self.rest.append(Piece(factor, assemble({m: c for m, c in terms.items() if m not in varying})))
        if functions := {as_expression(m): c for m, c in varying.items()}:
            slopes = {p: list(self._slopes(forms[p], factor)) for p in unknowns_in(functions) if p in forms}
            self.terms.append(Term(factor, functions, slopes, self.columns))

    def _slopes(self, form: Expr, factor: Factor) -> Iterator[tuple[Unknown, Expr, Expr]]:
        """Each unknown in it, with data and a function of the hyperparameters."""
        own = {u for u in unknowns_in([form]) if u.name in self.columns}
        found = affine_form(form, own, ranges_in(self.parameters, factor.rows), by_branch=True)
        assert found is not None
        for unknown in (unknown for unknown in unknowns_in([form]) if unknown in found[1]):
            for monomial, data in split_data(found[1][unknown], factor.rows, self.parameters).items():
                yield unknown, data, as_expression(monomial)

    def values(self, x: Floats) -> dict[str, Floats]:
        """The field's unknowns by point and group, from its columns by point."""
        return {name: self.transforms[name].constrain(x[own].T) for name, own in self.columns.items()}

    def field(self, values: Values) -> Floats:
        return np.vstack([self.transforms[name].unconstrain(values[name]).T for name in self.names])

    def log_density(self, x: Floats, values: Values) -> Floats:
        jacobian = sum(self.transforms[name].log_slope(x[own]).sum(axis=0) for name, own in self.columns.items())
        return np.asarray(self.collapsed.log_density({**values, **self.values(x)}) + jacobian)

    @cached_property
    def given_field(self) -> Collapsed:
        """The density of the hyperparameters, up to a function of the field."""
        return self.collapsed.keeping(lambda piece: piece.holds(self.hyperparameters))

    @cached_property
    def cells(self) -> int:
        """The work of a gradient at one point."""
        return self.width + sum(term.work for term in self.terms)


def _by_case(piece: Piece) -> list[Piece]:
    """The starts of a series apart from its other steps, each with a plain law."""
    factor, law = piece.factor, piece.factor.law
    if not isinstance(law, Series) or piece.expr != factor.log_density:
        return [piece]
    cases = (
        factor._replace(law=own, rows=factor.rows.where(test)) for test, own in zip(law.tests, law.laws, strict=True)
    )
    return [Piece(case, case.log_density) for case in cases if case.rows.count]


def _hyperparameters(collapsed: Collapsed) -> list[str]:
    """The unknowns in a prior other than in its location, those that multiply standard effects, and their parents."""
    parameters, found = collapsed.parameters, set(autoregressive_names(collapsed))
    scalars = {name for name in ungrouped_names(collapsed) if not _is_basis(collapsed, name)}
    for factor in reversed(collapsed.factors):
        law, parents = factor.law, names_in(factor.law.expressions)
        if factor.observed:
            # With a step for each row, the noise sets their spread as much as their prior does.
            is_noise = (
                law.name == "Normal" and linked_steps(collapsed) and scalars.issuperset(names_in(law.expressions[1:]))
            )
            found.update(names_in(law.expressions[1:]) if is_noise else ())
            continue
        if found.intersection(factor.defines):
            found.update(parents)
        elif isinstance(law, Process):
            found.update(names_in(law.arguments))
        elif not scalars.issuperset(factor.defines):
            for part in law.laws if isinstance(law, Series) else [law]:
                roles = _roles(part)
                spreads = [expr for role, expr in zip(roles, part.expressions, strict=False) if role != "location"]
                bounded = {name for name in names_in(part.expressions) if np.isfinite(parameters[name].range).any()}
                found.update(names_in(spreads) if "location" in roles else bounded.difference(factor.defines))
            for other in () if parents else collapsed.factors:
                own = {u for u in unknowns_in(other.law.expressions) if u.name in factor.defines}
                forms = extract_forms(other.law.expressions, own, lambda e: scalars.issuperset(names_in([e])))[1]
                found.update(names_in(slope for form in forms.values() for _, slope in form.slopes))
    return [name for name in collapsed.free if name in found]


def _is_basis(collapsed: Collapsed, name: str) -> bool:
    """Whether its parts are added up, as the coefficients of a spline are. They are then effects, as groups are."""
    if collapsed.parameters[name].size == 1 or name not in ungrouped_names(collapsed):
        return False
    if np.isfinite(collapsed.parameters[name].range).any():
        return False
    arguments = [expr for factor in collapsed.factors for expr in factor.law.expressions]
    forms = extract_forms(arguments, {u for u in unknowns_in(arguments) if u.name == name}, lambda _: True)[1]
    return any(len(form.slopes) > 1 for form in forms.values())


def _roles(law: Law) -> Sequence[str]:
    return list(law.family.attributes or law.family.parameters) if isinstance(law, Named) else ()


def _constrained(transform: Transform, u: Expr) -> tuple[Expr, Expr]:
    """The value of an unknown at its unconstrained one, and the log of the slope."""
    lower, upper = float(transform.lower), float(transform.upper)
    if transform.below and transform.above:
        slope = call("log", upper - lower) - call("softplus", u) - call("softplus", -u)
        return call("logistic", u) * (upper - lower) + lower, slope
    if transform.logarithmic:
        return (call("exp", u) + lower, u) if transform.below else (upper - call("exp", -u), -u)
    return u, ZERO


def _predictors(expressions: Sequence[Expr], chosen: set[Unknown], name: str) -> tuple[list[Expr], dict[Unknown, Expr]]:
    """The expressions with an unknown in place of each linear form, and the forms."""
    written, forms = extract_forms(expressions, chosen, lambda _: True)
    named: dict[Expr, Unknown] = {placeholder: Unknown(f"{name} {at}") for at, placeholder in enumerate(forms)}
    sums = {named[p]: add(*(slope * symbol for symbol, slope in form.slopes)) for p, form in forms.items()}
    return [substitute(expr, named.get) for expr in written], sums


def _one_softplus(node: Expr) -> Expr | None:
    """softplus(-x) = softplus(x) - x, so that successes and failures share a function."""
    if head(node) == "softplus" and head(node.args[0]) == "neg":
        return call("softplus", node.args[0].args[0]) - node.args[0].args[0]
    return None
