"""The posterior of one number, by the kernels and the recognition that a conjugate update uses."""

import math
import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, Number, Symbol, add, call, lift, product, substitute
from priorly.algebra.letters import computed, simplified, terms_of
from priorly.algebra.printing import Aggregate, Numeral
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import affine_form
from priorly.analyses.derive.lines import Board, Line, components
from priorly.analyses.derive.working import Average, Formula, Working, formula, shares
from priorly.elimination.conjugate.kernel import LINEAR, LOG, QUADRATIC, Logarithm, Statistic, find_kernel
from priorly.elimination.conjugate.recognition import GammaPower, NormalKernel, Shape, TwoEnds, recognise
from priorly.elimination.step import Declined
from priorly.model.built_laws import Censored
from priorly.model.graph import Unknown
from priorly.model.laws import Law, PointMass, extreme
from priorly.model.vector_laws import MultivariateNormal

Coefficients = Mapping[Statistic, Expr]
Ends = tuple[Expr, Expr]
LOG_TWO_PI = call("log", 2 * Symbol("π"))


class Part(NamedTuple):
    """What one statement says of an unknown."""

    line: Line
    coefficients: Coefficients
    ends: Ends


class Match(NamedTuple):
    """A kernel that is recognised. The coefficient of each logarithm is held plus one, as in a `Shape`."""

    shape: Shape
    before: Coefficients
    after: Coefficients
    ends: Ends

    @property
    def is_cut(self) -> bool:
        return self.cut != (-INFINITY, INFINITY)

    @property
    def cut(self) -> Ends:
        """The ends that lie within the family's support."""
        if not isinstance(self.shape, NormalKernel | GammaPower | TwoEnds):
            return -INFINITY, INFINITY
        (lower, upper), (least, most) = self.ends, (Number(float(end)) for end in self.shape.support)
        return -INFINITY if computed(lower) == least else lower, INFINITY if computed(upper) == most else upper


def update(board: Board, working: Working, t: Unknown) -> None:
    """Fill in the working, or decline."""
    parts = [part_of(board, line, t) for line in working.children]
    law = working.prior.law
    mixture = components(law)
    laws, products, logs = [], [], []
    for weight, component in mixture:
        log_weight = working.prior.total(call("log", weight))
        if isinstance(component, PointMass):
            value = working.prior.total(component.value)
            if any(part.ends != (-INFINITY, INFINITY) for part in parts):
                raise Declined("its prior is a mixture, and the data set a bound")
            laws.append(formula("Point", value=value))
            logs.append(log_weight + _log_kernel(_together([part.coefficients for part in parts]), value))
            continue
        match = matched(board, working.prior, component, parts, t)
        subject, own = named(match, t)
        if len(mixture) > 1:
            if subject != t or match.is_cut or not isinstance(match.shape, NormalKernel | GammaPower | TwoEnds):
                raise Declined("its prior is a mixture, and a component has no plain normalising constant")
            logs.append(log_weight + log_integral(match) - log_integral(match._replace(after=match.before)))
        laws.append(own)
        products.append((_kernel(match.before, t, True), _kernel(match.after, t, True)))
    working.likelihoods = [(part.line, _kernel(part.coefficients, t, False)) for part in parts]
    working.subject, working.products = subject, products
    if len(mixture) > 1:
        working.log_weights = logs
        working.law = [own._replace(weight=share) for own, share in zip(laws, shares(logs), strict=True)]
    else:
        working.law = laws
        if isinstance(match.shape, GammaPower) and subject != t:
            whole = _generalised(match.shape, match.after)
            working.own_law = whole._replace(lower=match.cut[0], upper=match.cut[1])
        if not match.is_cut and not isinstance(match.shape, NormalKernel):
            working.integral = log_integral(match)
    if parts:
        _consequences(working, match, parts, len(mixture) == 1 and law.proper)


def part_of(board: Board, line: Line, t: Unknown, law: Law | None = None) -> Part:
    own = line.holding(t.name)
    log_density = (law or line.law).log_density(*line.factor.targets)
    if isinstance(line.law, Censored) and line.factor.observed and line.is_above(start := line.law.base.bounds()[0]):
        log_density = substitute(log_density, {call("max", line.factor.targets[0], start): line.factor.targets[0]})
    try:
        found = find_kernel(log_density, own, board.ranges).coefficients
    except Declined:  # A power or a root has to be a number.
        log_density = substitute(log_density, lambda node: Number(node.value) if isinstance(node, Numeral) else None)
        if isinstance(line.law, MultivariateNormal):  # A scale cancels from the slopes of one part on another.
            log_density = simplified(log_density)
        found = find_kernel(log_density, own, board.ranges).coefficients
    totals = {statistic: line.total(coefficient) for statistic, coefficient in found.items()}
    if QUADRATIC in totals and LINEAR in totals:
        totals[LINEAR] = simplified(substitute(totals[LINEAR], line.means_in(totals[LINEAR])))
    return Part(line, {statistic: c for statistic, c in totals.items() if c != ZERO}, ends_of(board, line, own))


def ends_of(board: Board, line: Line, t: Unknown) -> Ends:
    """The bounds that a statement's support sets on an unknown."""
    lower, upper = -INFINITY, INFINITY
    for margin in (margin for margin in line.margins if t in margin.symbols):
        form = affine_form(margin, {t}, board.ranges)
        least, most = range_of(slope := form[1].get(t, ZERO), board.ranges) if form else (-1, 1)
        if form is None or least < 0 < most or slope == ZERO:
            raise Declined(f"{line.factor.name} restricts it in a way that is no simple bound")
        if most > 0:
            lower = extreme("max", lower, line.extreme("max", -form[0] / slope))
        else:
            upper = extreme("min", upper, line.extreme("min", -form[0] / slope))
    return lower, upper


def narrowest(board: Board, prior: Line, law: Law, others: Sequence[Ends], t: Unknown) -> Ends:
    """The prior's bounds within those of the data, and within the unknown's range where that is narrower."""
    lower, upper = (prior.total(end) if end.symbols else end for end in law.bounds())
    least, most = board.parameters[t.name].range
    lowers = [Number(least) if range_of(lower, board.ranges)[1] < least else lower]
    uppers = [Number(most) if range_of(upper, board.ranges)[0] > most else upper]
    lowers += [own for own, _ in others if own != -INFINITY]
    uppers += [own for _, own in others if own != INFINITY]
    # What was observed lies above the start of its own support.
    lowers = lowers[1:] if len(lowers) > 1 and lowers[0] == ZERO and _is_from_data(lowers[1]) else lowers
    return reduce(lambda a, b: extreme("max", a, b), lowers), reduce(lambda a, b: extreme("min", a, b), uppers)


def _is_from_data(end: Expr) -> bool:
    value = computed(end)
    return not end.args and bool(end.symbols) and (not isinstance(value, Number) or value.value >= 0)


def matched(board: Board, prior: Line, law: Law, parts: Sequence[Part], t: Unknown) -> Match:
    own = part_of(board, prior, t, law).coefficients
    statistics = list(dict.fromkeys([*own, *(statistic for part in parts for statistic in part.coefficients)]))
    ends = narrowest(board, prior, law, [part.ends for part in parts], t)
    least, most = board.parameters[t.name].range
    lower = max(least, range_of(computed(ends[0]), board.ranges)[0])
    upper = min(most, range_of(computed(ends[1]), board.ranges)[1])
    if lower >= upper:
        raise Declined("the data rule out all that its prior allows")
    if statistics == [LOG]:  # A bound that is a letter or a datum is neither 0 nor infinite.
        lower = math.ulp(0) if lower == 0 and computed(ends[0]).symbols else lower
        upper = min(upper, sys.float_info.max) if computed(ends[1]).symbols else upper
    shape = recognise(statistics, np.array([lower]), np.array([upper]), t.name)
    before = {s: simplified(own.get(s, ZERO) + isinstance(s, Logarithm)) for s in shape.statistics}
    after = _together([before, *(part.coefficients for part in parts)])
    trial = {s: np.array([_sign(c, board)]) for s, c in after.items()}
    if any(diverges.any() for diverges in shape.diverges(trial)):
        raise Declined("its kernel has no finite integral over the range of the family that it resembles")
    return Match(shape, before, after, ends)


def _sign(expr: Expr, board: Board) -> float:
    """A number with the sign that the expression is sure to have, or NaN."""

    def known(node: Expr) -> tuple[float, float] | None:
        return (1, math.inf) if isinstance(node, Aggregate) and node.function == "n" else board.ranges(node)

    least, most = range_of(computed(expr), known)
    return least if least >= 0 and least == most else 1 if least >= 0 else -1 if most <= 0 else math.nan


def named(match: Match, t: Expr) -> tuple[Expr, Formula]:
    """A function of t that never falls, and its law."""
    shape, c, subject = match.shape, match.after, t
    if isinstance(shape, NormalKernel):
        law = formula("Normal", mean=c[LINEAR] / simplified(-2 * c[QUADRATIC]), precision=-2 * c[QUADRATIC])
    elif isinstance(shape, GammaPower):
        k, subject = shape.power.exponent, t ** abs(shape.power.exponent)
        second = {"rate" if k > 0 else "scale": -c[shape.power]}
        law = formula("Gamma" if k > 0 else "InverseGamma", shape=c[LOG] / k, **second)
    elif isinstance(shape, TwoEnds):
        start, end = (float(end) for end in shape.support)
        subject = (t - start) / (end - start)
        law = formula("Beta", a=c[shape.statistics[0]], b=c[shape.statistics[1]])
    elif match.ends[1] == INFINITY:
        law = formula("Pareto", shape=-c[LOG], scale=match.ends[0])
    else:
        law = formula("PowerLaw", exponent=c[LOG], lower=match.ends[0], upper=match.ends[1])
    lower, upper = (end if end in (-INFINITY, INFINITY) else substitute(subject, {t: end}) for end in match.cut)
    return subject, law._replace(lower=lower, upper=upper)


def _generalised(shape: GammaPower, c: Coefficients) -> Formula:
    k = shape.power.exponent
    return formula("GeneralisedGamma", shape=c[LOG] / k, scale=simplified(-c[shape.power]) ** (-1 / k), power=lift(k))


def log_integral(match: Match) -> Expr:
    """Of exp(Σ coefficient × statistic), if it is not cut."""
    shape, c = match.shape, match.after
    if isinstance(shape, NormalKernel):
        precision = simplified(-2 * c[QUADRATIC])
        return (LOG_TWO_PI - call("log", precision)) / 2 + simplified(c[LINEAR] ** 2 / precision / 2)
    if isinstance(shape, GammaPower):
        a, rate = simplified(c[LOG] / shape.power.exponent), simplified(-c[shape.power])
        return call("gammaln", a) - a * call("log", rate) - math.log(abs(shape.k))
    if isinstance(shape, TwoEnds):
        (a, b), length = (c[s] for s in shape.statistics), float(shape.support[1] - shape.support[0])
        stretch = simplified(a + b - 1) * call("log", Numeral(length)) if length != 1 else ZERO
        return call("gammaln", a) + call("gammaln", b) - call("gammaln", simplified(a + b)) + stretch
    (lower, upper), power = match.ends, simplified(-c[LOG])
    if upper == INFINITY:
        return -(power * call("log", lower)) - call("log", power)
    return call("log", (upper ** c[LOG] - (ZERO if lower == ZERO else lower ** c[LOG])) / c[LOG])


def _together(kernels: Sequence[Coefficients]) -> Coefficients:
    statistics = dict.fromkeys(statistic for kernel in kernels for statistic in kernel)
    return {s: simplified(add(*(kernel.get(s, ZERO) for kernel in kernels))) for s in statistics}


def _log_kernel(coefficients: Coefficients, t: Expr) -> Expr:
    return add(*(call("weigh", c, statistic.of(t)) for statistic, c in coefficients.items()))


def _kernel(c: Coefficients, t: Expr, plus_one: bool) -> Expr:
    """Powers and an exponential. That of a Normal has its square completed."""
    if QUADRATIC in c and LINEAR in c and (precision := simplified(-2 * c[QUADRATIC])) != ZERO and len(c) == 2:
        return call("exp", simplified(-precision / 2 * (t - simplified(c[LINEAR] / precision)) ** 2))
    logs = [s for s in c if isinstance(s, Logarithm)]
    exponent = simplified(_log_kernel({s: own for s, own in c.items() if s not in logs}, t))
    return product(*(simplified(s.of(t).args[0]) ** simplified(c[s] - plus_one) for s in logs), call("exp", exponent))


def _consequences(working: Working, match: Match, parts: Sequence[Part], has_mean: bool) -> None:
    """The mean is a ratio whose two sides both add up over the prior and the data."""
    shape, before = match.shape, match.before
    data = {**dict.fromkeys(before, ZERO), **_together([part.coefficients for part in parts])}
    if not isinstance(shape, NormalKernel | GammaPower | TwoEnds):
        side = int(match.ends[1] != INFINITY)
        bounds = [part.ends[side] for part in parts if part.ends[side].symbols]
        working.limit = formula("Point", value=bounds[0]) if len(bounds) == 1 else None
        return

    def by_means(expr: Expr) -> Expr:
        """Where that is shorter."""
        plain = simplified(expr)
        other = simplified(substitute(plain, ChainMap(*(part.line.means_in(plain) for part in parts))))
        counted = any(isinstance(s, Aggregate) and s.function == "mean" for s in plain.symbols)
        return other if counted or len(other.symbols) < len(plain.symbols) else plain

    def sides(c: Coefficients, is_prior: bool) -> tuple[Expr, Expr]:
        if isinstance(shape, NormalKernel):
            return c[LINEAR], simplified(-2 * c[QUADRATIC])
        first, second = (c[statistic] for statistic in shape.statistics)
        if not isinstance(shape, GammaPower):
            return first, simplified(first + second)
        a, b = simplified(first / shape.power.exponent), simplified(-second)
        return (a, b) if shape.k > 0 else (b, simplified(a - is_prior))

    (prior_sum, prior_worth), (total, worth) = sides(before, True), sides(data, False)
    if computed(worth) == ZERO:
        return
    estimate = by_means(total / worth)
    positive = not isinstance(known := computed(prior_worth), Number) or known.value > 0
    if has_mean and positive and not match.is_cut:
        weight = prior_worth / simplified(prior_worth + worth)
        working.average = Average(weight, simplified(prior_sum / prior_worth), estimate)
    spread = ONE if isinstance(shape, NormalKernel) else estimate
    spread *= 1 - estimate if isinstance(shape, TwoEnds) else estimate if getattr(shape, "k", 1) < 0 else ONE
    variance = by_means(spread / worth)
    if any(term.number > 0 for term in terms_of(computed(variance))):
        working.limit = formula("Normal", mean=estimate, var=variance)
