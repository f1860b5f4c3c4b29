"""From an expression in the variables of a chain to its law, by algebra as far as that goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import ZERO, Expr, Number, Symbol, add, call, evaluate, head, substitute, walk
from priorly.algebra.forms import extract_forms
from priorly.algebra.operations import COMPARISONS
from priorly.algebra.separation import CONSTANT, assemble, separate
from priorly.distributions.affine import affine
from priorly.distributions.base import Distribution
from priorly.distributions.family import Family
from priorly.distributions.finite import Point
from priorly.distributions.normal import Normal
from priorly.model.built_laws import Mixed
from priorly.model.chain import STANDARD_NORMAL, Chain, Fixed
from priorly.model.laws import Categorical, Named
from priorly.numerics.arrays import EPSILON, Floats

_MOST_BRANCHES = 64
"""Each is evaluated at every point and group."""

_BINARY = 2.0**-10
"""Multiples of this, such as halves, are not rounded."""


def simplify(expr: Expr, chain: Chain) -> tuple[Expr, Chain]:
    """The same random quantity in as few variables as known results allow."""
    _compound(expr, chain)
    expr = _with_ties(expr, chain)
    if len(chain.ancestry([expr])) > 1:
        merged = chain.copy()
        fewer = _merge_normals(expr, merged)
        _compound(fewer, merged)
        if len(merged.ancestry([fewer])) < len(chain.ancestry([expr])):
            return fewer, merged
    return expr, chain


def _with_ties(expr: Expr, chain: Chain) -> Expr:
    """Let a function of counts equal a fraction that it misses only by rounding, as 0.1 * 3 misses 0.3."""

    def widen(node: Expr) -> Expr | None:
        if head(node) not in COMPARISONS or not any(isinstance(a, Number) and a.value % _BINARY for a in walk(node)):
            return None
        if not all(chain.variables[symbol].discrete for symbol in node.symbols if symbol in chain.variables):
            return None
        a, b = node.args
        terms = [term for side in node.args for term in (side.args if head(side) == "+" else [side])]
        if not all(abs(term.value) < 1e12 for term in terms if isinstance(term, Number)):
            return None
        # At a tie, the largest term is no larger than all the others together, so one of them may be left out.
        terms.remove(max(terms, key=lambda term: (bool(term.symbols), term.size)))
        slack = 4 * EPSILON * add(*(call("abs", term) for term in terms))
        low, high = b - slack, b + slack
        if head(node) in ("==", "!="):
            return call(head(node), call("and", call(">=", a, low), call("<=", a, high)), 1)
        return call(head(node), a, high if head(node) in ("<=", ">") else low)

    return substitute(expr, widen)


def closed_form(expr: Expr, chain: Chain) -> Distribution | None:
    """The law of a constant, or of a + c t^k or exp(t) for a variable t whose family is closed under that."""
    variables = chain.ancestry([expr])
    if not variables:
        return Point(evaluate(expr, chain.constants))
    t, *others = variables
    law = chain.variables[t]
    if others or not isinstance(law, Fixed):
        return None
    if expr == t:
        return law.distribution
    if head(expr) == "exp" and isinstance(exponent := closed_form(expr.args[0], chain), Normal):
        from priorly.distributions.log_normal import LogNormal

        return LogNormal(exponent.mean, exponent.sd)
    terms = separate(expr, {t}, chain.ranges)
    shift = terms.pop(CONSTANT, ZERO)
    if not terms:
        return closed_form(shift, chain)
    if len(terms) != 1 or dict(next(iter(terms))).keys() != {t}:
        return None
    ((monomial, scale),) = terms.items()
    power = dict(monomial)[t]
    raised = law.distribution if power == 1 else law.distribution.power(float(power))
    return raised and affine(raised, evaluate(shift, chain.constants), evaluate(scale, chain.constants))


def _compound(expr: Expr, chain: Chain) -> None:
    """Fix the law of each variable whose arguments are constant, or absorb its one parent into a named predictive."""
    variables = chain.ancestry([expr])
    laws = [chain.variables[variable] for variable in variables]
    uses = Counter(symbol for e in [expr, *(e for law in laws for e in law.expressions)] for symbol in e.symbols)
    for variable, law in zip(variables, laws, strict=True):
        random = [at for at, argument in enumerate(law.expressions) if not chain.is_constant(argument)]
        if not random and not isinstance(law, Fixed):
            chain.variables[variable] = Fixed(law.realise(lambda argument: evaluate(argument, chain.constants)))
        elif isinstance(law, Categorical | Mixed) and (means := _mean_probabilities(variable, expr, chain)):
            chain.variables[variable] = Fixed(law.realise(partial(evaluate, values=means)))
        elif len(random) == 1 and isinstance(law, Named):
            from priorly.distributions.compounds import compound

            arguments = dict(zip(law.family.parameters, law.expressions, strict=True))
            key = list(arguments)[random[0]]
            argument = arguments.pop(key)
            if all(uses[s] == 1 for s in chain.ancestry([argument])) and (parent := closed_form(argument, chain)):
                known = {name: evaluate(value, chain.constants) for name, value in arguments.items()}
                if predictive := compound(law.family, known, key, parent):
                    chain.variables[variable] = Fixed(predictive)


def _mean_probabilities(outcome: Symbol, expr: Expr, chain: Chain) -> dict[Expr, Floats] | None:
    """Values that turn the probabilities of an outcome or a component into their means, if nothing else needs them.

    The parents must be independent, and each probability linear in each of them, as the parts of a Dirichlet are.
    """
    law = chain.variables[outcome]
    if isinstance(law, Categorical) and law.name != "Categorical":
        return None
    probabilities = law.weights if isinstance(law, Mixed) else law.expressions
    if not all(map(chain.is_constant, law.expressions[len(probabilities) :])):
        return None
    parents = {s: chain.variables[s] for own in probabilities for s in own.symbols if s in chain.variables}
    if not all(isinstance(own, Fixed) for own in parents.values()):
        return None
    others = [expr, *(e for v in chain.ancestry([expr]) if v != outcome for e in chain.variables[v].expressions)]
    if any(parents.keys() & other.symbols.keys() for other in others):
        return None
    for node in walk(add(*probabilities)):
        random = [arg for arg in node.args if parents.keys() & arg.symbols.keys()]
        apart = head(node) == "*" and not parents.keys() & node.args[0].symbols.keys() & node.args[1].symbols.keys()
        if random and not apart and head(node) not in ("+", "neg"):
            return None
    means: dict[Expr, Floats] = {p: own.distribution.mean for p, own in parents.items() if isinstance(own, Fixed)}
    return chain.constants | means


def _merge_normals(expr: Expr, chain: Chain) -> Expr:
    """Write each Normal in terms of a standard one, then let one Normal stand for each sum that shares no term."""
    standard: dict[Expr, Expr] = {}
    noise: set[Symbol] = set()
    for variable in chain.ancestry([expr]):
        law = chain.variables[variable]
        if isinstance(law, Fixed) and isinstance(law.distribution, Normal):
            arguments: list[Expr] = [chain.constant(argument) for argument in law.distribution.arguments]
        elif isinstance(law, Named) and law.family is Normal:
            arguments = [substitute(argument, standard) for argument in law.expressions]
        else:
            chain.variables[variable] = law.map(lambda argument: substitute(argument, standard))
            continue
        noise.add(z := chain.variable(STANDARD_NORMAL))
        mean, sd = arguments
        standard[variable] = mean + sd * z

    def merge(inputs: Sequence[Expr]) -> list[Expr]:
        rewritten, forms = extract_forms(inputs, noise, lambda slope: True)
        uses = Counter(z for form in forms.values() for z, _ in form.slopes)
        sums: dict[Expr, Expr] = {}
        for placeholder, form in forms.items():
            if all(uses[z] == 1 for z, _ in form.slopes):
                variance = add(*(slope * slope for _, slope in form.slopes))
                tidy = assemble(separate(call("sqrt", variance), chain.variables, chain.ranges))
                sums[placeholder] = chain.variable(Named(Normal, ZERO, tidy))
            else:
                sums[placeholder] = add(*(slope * z for z, slope in form.slopes))
        return [substitute(part, sums) for part in rewritten]

    return chain.rewrite([substitute(expr, standard)], merge)[0]


def law_of(expr: Expr, chain: Chain, shape: tuple[int, int], tolerance: float) -> Distribution | None:
    """The law at each point and group, or None if it would need more than two integrals."""
    if (known := closed_form(expr, chain) or _by_branch(expr, chain, shape)) is not None:
        return known.broadcast(shape)
    if len(chain.ancestry([expr])) > 2:
        return None
    from priorly.questions.integrals.derived import derived_law

    return derived_law(expr, chain, shape, tolerance)


def _by_branch(expr: Expr, chain: Chain, shape: tuple[int, int]) -> Distribution | None:
    """The closed form of each branch of `where`, if the conditions are known at each point and group."""
    choices = [n for e in chain.inputs([expr]) for n in walk(e) if head(n) == "where" and not chain.is_constant(n)]
    tests = list(dict.fromkeys(node.args[0] for node in choices if chain.is_constant(node.args[0])))
    if not tests:
        return None
    truths = np.array([np.broadcast_to(evaluate(test, chain.constants) != 0, shape).ravel() for test in tests])
    outcomes, taken = np.unique(truths, axis=1, return_inverse=True)
    if outcomes.shape[1] > _MOST_BRANCHES:
        return None
    laws = []
    for outcome in outcomes.T:
        own, known = chain.copy(), {test: Number(float(truth)) for test, truth in zip(tests, outcome, strict=True)}
        if (law := closed_form(*simplify(own.substitute([expr], known.get)[0], own))) is None:
            return None
        laws.append(law)
    chosen, families = [taken.reshape(shape) == k for k in range(len(laws))], [x for x in laws if isinstance(x, Family)]
    if len(families) == len(laws) and len(set(map(type, laws))) == 1:
        arguments = zip(*(law.arguments for law in families), strict=True)
        return type(families[0])(*(np.select(chosen, own) for own in arguments))
    from priorly.distributions.mixture import Mixture

    return Mixture(laws, [np.where(own, 0.0, -np.inf) for own in chosen])
