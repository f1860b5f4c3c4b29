"""Observations that could yet be made: how to draw them, and their likelihood."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, Number, Symbol, add, call, evaluate, head, product, substitute
from priorly.algebra.separation import CONSTANT, as_expression, monomial_of, separate
from priorly.binding.scope import Scope
from priorly.distributions.binomial import Binomial
from priorly.errors import QuestionError
from priorly.model.cells import Values
from priorly.model.chain import Chain
from priorly.model.graph import Factor, data_in, is_known, picked, unknowns_in
from priorly.model.laws import Law, Named, holds
from priorly.model.vector_laws import Multinomial
from priorly.notation.parser import parse_question
from priorly.numerics.arrays import Floats, Value
from priorly.posterior.names import respelt
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import QuestionScope, repeated
from priorly.posterior.predictor import Predictor, Setting, uncensored
from priorly.questions.new_draws import Draw, at_groups
from priorly.questions.paths import steps_in
from priorly.tables.symbols import Level

MAX_GROUPS = 50
_AT_ONCE = 25
"""Outcomes, whose likelihoods then stay in the processor's cache."""


class Imagined(NamedTuple):
    """Outcomes of an experiment, and their log likelihoods at candidate draws of the unknowns."""

    statistics: Floats
    """By outcome and term."""
    functions: Floats
    """By term and candidate."""
    rests: Callable[[slice], Iterator[Value]]
    """For some outcomes, what each observation adds that is no such product."""


class Experiment:
    """So many independent draws from a law, each of which has some parts.

    The log likelihood of one is a sum of `terms`, each a function of the unknowns with its statistic, and a `rest`.
    """

    def __init__(self, law: Law, parts: int, size: int) -> None:
        self.law, self._size, self._x = law, size, [Symbol(f"new {part}") for part in range(parts)]
        self._centres: dict[Expr, Symbol] = {}
        """For each statistic within a square, a symbol for a value near it."""
        density = law.log_density(*self._x)
        density = add(*(call("weigh", s, self._multiplied_out(f)) for f, s in _terms(density).items()))
        terms = _terms(density)
        mixed = [function for function in terms if function.symbols.keys() & set(self._x)]
        bounds = [call("log", holds(own)) for own in law.support(*self._x) if unknowns_in([own.value])]
        self._rest, self._terms = add(*(terms.pop(function) * function for function in mixed), *bounds), terms
        linear = all(
            set(separate(own, self._x, lambda _: None)) <= {CONSTANT, monomial_of(self._x[0])} for own in terms.values()
        )
        self._total = repeated(law, size, "sum") if linear and not self._rest.symbols else None
        """The law of the sum, if the likelihood depends on nothing else."""

    def _multiplied_out(self, expr: Expr) -> Expr:
        """With each squared residual expanded about a typical observation, since about 0 its terms would cancel."""
        if head(expr) == "*":
            return product(*map(self._multiplied_out, expr.args))
        if head(expr) != "square" or expr.symbols.keys().isdisjoint(self._x):
            return expr
        terms = separate(expr.args[0], self._x, lambda _: None)
        typical, deviation = terms.pop(CONSTANT, ZERO), ZERO
        for statistic, slope in ((as_expression(monomial), slope) for monomial, slope in terms.items()):
            if unknowns_in([statistic]):
                return expr
            centre = self._centres.setdefault(statistic, Symbol(f"centre {len(self._centres)}"))
            typical, deviation = typical + slope * centre, deviation + slope * (statistic - centre)
        return call("square", typical) + deviation * (2 * typical + deviation)

    def cost(self, candidates: int) -> int:
        """The numbers computed for one imagined outcome."""
        return 1 if self._total else self._size * (10 + candidates * bool(self._rest.symbols))

    def imagine(self, values: Values, candidates: int, outcomes: int, rng: np.random.Generator) -> Imagined:
        """Outcome k is drawn from candidate k."""
        chain, shape = Chain(), (outcomes, 1 if self._total else self._size)
        law = (self._total or self.law).map(lambda expr: at_draws(expr, values, chain, slice(outcomes)))
        drawn = chain.draw(law.represent(range(len(self._x)), chain), shape, rng)
        x: dict[Expr, Floats] = {s: own / (self._size // shape[1]) for s, own in zip(self._x, drawn, strict=True)}
        centres: dict[Expr, Floats] = {symbol: _middle(evaluate(own, x)) for own, symbol in self._centres.items()}

        chain = Chain()
        rest, *placed = (at_draws(expr, values, chain, slice(None)) for expr in (self._rest, *self._terms))
        by_candidate = {symbol: own.T for symbol, own in chain.constants.items()} | centres
        means, functions = np.empty((outcomes, len(placed))), np.empty((len(placed), candidates))
        for at, (function, statistic) in enumerate(zip(placed, self._terms.values(), strict=True)):
            means[:, at] = np.broadcast_to(evaluate(statistic, x | centres), shape).mean(axis=1)
            functions[at] = evaluate(function, by_candidate)

        def rests(some: slice) -> Iterator[Value]:
            for at in range(self._size if rest.symbols else 0):
                yield evaluate(rest, by_candidate | {symbol: own[some, [at]] for symbol, own in x.items()})

        return Imagined(self._size * means, np.nan_to_num(functions, posinf=1e200, neginf=-1e200), rests)


def log_likelihoods(imagined: Sequence[Imagined]) -> Iterator[tuple[slice, Floats]]:
    """By outcome and candidate, for a few outcomes at a time. The impossible is held finite, to spare NaNs."""
    statistics, functions = (
        np.hstack([own.statistics for own in imagined]),
        np.vstack([own.functions for own in imagined]),
    )
    for start in range(0, len(statistics), _AT_ONCE):
        logs = statistics[some := slice(start, start + _AT_ONCE)] @ functions
        for rest in (rest for own in imagined for rest in own.rests(some)):
            logs += rest
            np.fmax(logs, -1e300, out=logs)
        yield some, logs


def _terms(density: Expr) -> dict[Expr, Expr]:
    """Each function of the unknowns, with its coefficient. What holds no unknown is left out."""
    return {as_expression(m): c for m, c in separate(density, unknowns_in([density]), lambda _: None).items() if m}


def _middle(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    return np.asarray(np.median(finite) if finite.size else 0.0)


def at_draws(expr: Expr, values: Values, chain: Chain, which: slice) -> Expr:
    """The expression with constants of the chain, by draw, for its unknowns."""
    expr = at_groups(expr, None, None, picked(None), chain)
    return substitute(expr, {u: chain.constant(values[u.name][which, picked(u.index)]) for u in unknowns_in([expr])})


def experiments(posterior: Posterior, scope: Scope, more: Sequence[str | int]) -> list[Experiment]:
    """Each entry is a call of `next`, or a number of further observations of everything, in every group."""
    found: list[Experiment] = []
    for node in (respelt(parse_question(str(text)), scope) for text in more):
        own = QuestionScope(posterior.model, scope, node)
        if node.callee == "next":
            if (new := own.upcoming(node)).shared:
                raise QuestionError(f"Later steps depend on a new {new.factor.name}, so its worth cannot be simulated.")
            found.append(Experiment(new.law, len(new.factor.targets), new.copies or 1))
        elif node.kind == "number" and (count := own.constant(node)).is_integer() and count > 0:
            observed = [factor for factor in posterior.model.factors if factor.observed]
            found += [each for factor in observed for each in _more_of(own.predictor, factor, int(count))]
            if not observed:
                raise QuestionError(f"The model has no data to take more of. Write next(x, n={count:.0f}).", node.place)
        else:
            raise QuestionError("Give a whole number of further observations, or next(x, n=10).", node.place)
    if steps_in(expr for own in found for expr in own.law.expressions):
        raise QuestionError("Further observations must be at times that the fit has.")
    if any(isinstance(s, Draw) for own in found for expr in own.law.expressions for s in expr.symbols):
        raise QuestionError("Further observations must be in groups that the table already has.")
    return found


def _more_of(predictor: Predictor, factor: Factor, count: int) -> Iterator[Experiment]:
    """Each trial of a Binomial or a Multinomial counts as an observation."""
    law = uncensored(factor.law)
    trials = law.name in ("Binomial", "Multinomial") and is_known(law.expressions[0])
    if trials:
        _, *p = law.expressions
        law = Named(Binomial, Number(count), *p) if law.name == "Binomial" else Multinomial(Number(count), p)
        factor = factor._replace(law=law, requirements=())
    data = data_in(uncensored(factor.law).expressions)
    levels = [datum for datum in data if isinstance(datum, Level) and len(datum.columns) == 1 and datum.name != "row"]
    if len(levels) < len(data) or np.prod([len(level.plate) for level in levels]) > MAX_GROUPS:
        wanted = ", ".join(f"{column}=..." for column in predictor.needs(factor))
        raise QuestionError(
            f"Say which rows to add, as in next({factor.name}, {wanted}, n={count}), once for each kind."
        )
    for labels in itertools.product(*(level.plate.levels[:] for level in levels)):
        setting: Setting = {level.columns[0]: label for level, label in zip(levels, labels, strict=True)}
        yield Experiment(predictor.law(factor, setting), len(factor.targets), 1 if trials else count)
