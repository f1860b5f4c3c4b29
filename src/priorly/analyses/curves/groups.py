"""Intervals for the groups or parts of a quantity, beside what each group's own rows and their population would say."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, Expr, Number, Symbol, add, call, evaluate, substitute
from priorly.analyses.curves.observations import Settings, values_at
from priorly.analyses.curves.population import MOST_STRATA, Population, Prior, has_few_values, strata
from priorly.analyses.curves.shapes import Window
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.rows import held
from priorly.errors import PriorlyError
from priorly.model.graph import Quantity, Unknown, data_in, is_group_test, unknowns_in
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.posterior.marginal import Block
from priorly.posterior.posterior import evaluate_by_group
from priorly.questions.new_draws import Draw
from priorly.tables.symbols import Column

MOST_SHOWN = 100
_MOST_ROWS = 100_000
_OWN = Symbol("the group's own value")


class Pooled(NamedTuple):
    label: str
    """The part and the stratum that it holds for, if there are several."""
    centre: Floats
    """The lower end, the median and the upper end. They are equal if the centre is fixed or fitted."""
    new: Floats
    """The same for a new group."""


class Forest(NamedTuple):
    labels: list[str]
    size: int
    """Of all the groups. Too many are thinned evenly by rank, and the first and the last are kept."""
    lower: Floats
    median: Floats
    upper: Floats
    alone: Floats
    """The maximum of each group's own likelihood, with other unknowns at their medians; NaN if there is none."""
    window: Window
    pooled: list[Pooled]


@quiet
def forest(source: Source, quantities: Sequence[Quantity], level: float) -> Forest:
    shown = [_shown(source, quantity, max(MOST_SHOWN // len(quantities), 1)) for quantity in quantities[:MOST_SHOWN]]
    blocks, tail = [block for _, own in shown for block in own], (1 - level) / 2
    if any(block.solution is None for block in blocks):
        raise NoPicture(f"{quantities[0].name} has an improper prior and no data")
    lower, median, upper = np.hstack([_ends(block, tail) for block in blocks])
    # One group with no data and a vague prior must not flatten all the others.
    reach = 5 * float(np.median(upper - lower)) + np.ptp(median)
    window = Window(max(lower.min(), median.min() - reach), min(upper.max(), median.max() + reach))
    alone = np.concatenate(
        [_unpooled(source, q, window)[groups] for q, (groups, _) in zip(quantities, shown, strict=False)]
    )
    window = window.towards(np.fmin.reduce(alone), np.fmax.reduce(alone), 1.0)
    labels = [label for block in blocks for label in block.labels]
    parts = [f"part {own.part}" * bool(own.part and quantities[1:]) for own in quantities[: MOST_STRATA + 1]]
    asked = [own for pair in zip(quantities, parts, strict=False) for own in _populations(source, *pair)]
    pooled = [
        Pooled(label, *(_interval(source, expr, tail) for expr in pair))
        for label, *pair in (asked if len(asked) <= MOST_STRATA else ())
    ]
    pooled = [own for own in pooled if np.isfinite([own.centre, own.new]).all()]
    for own in pooled:
        window = window.towards(min(own.centre[0], own.new[0]), max(own.centre[2], own.new[2]), 3.0)
    size = sum(quantity.size for quantity in quantities)
    return Forest(labels, size, lower, median, upper, alone, window, pooled)


def _ends(block: Block, tail: float) -> Floats:
    """The lower end, the median and the upper end, each by group."""
    return np.array(block.quantiles((tail, False), (0.5, False), (tail, True)))


def _populations(source: Source, quantity: Quantity, part: str) -> list[tuple[str, Expr, Expr]]:
    """For each stratum of the groups: its label, the quantity at the centre of the population, and in a new group."""
    if (level := quantity.level) is None or (rows := quantity.rows) is None:
        return []
    table: Settings = {datum: rows.totals([level], datum) for datum in data_in([quantity.expr])}
    population = Population(source.model, [quantity.expr], table)
    data, priors = population.data, population.priors
    # A new group is none of those that have a statement of their own.
    usual = substitute(quantity.expr, lambda node: ONE if is_group_test(node) and node.args[0] == level else None)
    every = [usual, *(expr for prior in priors.values() for expr in prior.law.expressions)]
    fixed = [unknown for unknown in unknowns_in(every) if unknown not in priors]
    if all(unknown.index != level for unknown in priors) or any(unknown.index == level for unknown in fixed):
        return []
    left = data_in([symbol for expr in every for symbol in expr.symbols if symbol not in priors])
    few = [datum for datum in left if has_few_values(datum, data[datum]) or not isinstance(datum, Column)]
    means = {datum: float(data[datum].mean()) for datum in left if datum not in few}
    found = []
    for label, chosen in strata(few, data, quantity.size)[: MOST_STRATA + 1]:
        numbers: dict[Expr, Expr] = {d: Number(means.get(d, float(data[d][chosen][0]))) for d in left}
        numbers |= {u: Unknown(u.name, numbers[u.index]) for u in fixed if u.index in numbers}
        words = [part, label, *(f"mean {datum.name}" for datum in means)]
        centre, new = (population.replaced(usual, own, numbers) for own in (_centre, _new))
        found.append((", ".join(filter(None, words)), centre, new))
    return found


def _new(_: Unknown, prior: Prior) -> Expr:
    return Draw(prior.name, "new group", prior.law, prior.part)


def _centre(_: Unknown, prior: Prior) -> Expr:
    """The mean of a Beta or a Gamma, and otherwise the median, which is the same in a non-centred spelling."""
    law, part = prior.law, prior.part
    match law.name, law.expressions:
        case (("Normal" | "StudentT" | "Cauchy" | "Laplace" | "Logistic"), (*_, location, _)):
            return location
        case "LogNormal", (location, _):
            return call("exp", location)
        case "Gamma", (shape, rate):
            return shape / rate
        case (("Beta" | "Dirichlet"), shapes):
            return shapes[part] / add(*shapes)
        case "MultivariateNormal", means:
            return means[part]
    return Number(math.nan) if isinstance(law, VectorLaw) else law.method("quantile", Number(0.5))


def _interval(source: Source, expr: Expr, tail: float) -> Floats:
    """NaN if it cannot be had, which does not cost the groups their picture."""
    try:
        if not any(isinstance(symbol, Draw) for symbol in expr.symbols):
            drawn = evaluate_by_group(expr, None, None, source.draws)
            if not np.ptp(drawn) > 1e-14 * np.abs(drawn).max():
                return np.full(3, drawn.mean())
        return _ends(Block(list, source.posterior.solve(Quantity("", expr)), 1), tail)[:, 0]
    except (NoPicture, PriorlyError):
        return np.full(3, np.nan)


def _shown(source: Source, quantity: Quantity, most: int) -> tuple[Integers, list[Block]]:
    """The groups that are drawn, and their laws: evenly spaced by rank or, if they are not all alike, the first."""
    posterior = source.posterior
    if quantity.size <= most or len(posterior.blocks(quantity, 2)) > 1:
        return np.arange(min(quantity.size, most)), posterior.blocks(quantity, most)
    drawn = evaluate_by_group(quantity.expr, quantity.level, quantity.rows, source.draws)
    order, labels = np.argsort(np.median(drawn, axis=0), kind="stable"), quantity.labels()
    groups = np.sort(order[np.linspace(0, quantity.size - 1, most).round().astype(np.intp)])
    return groups, [Block(lambda: [labels[at] for at in groups], posterior.solve(quantity, groups), most)]


def _unpooled(source: Source, quantity: Quantity, window: Window) -> Floats:
    """By group, `Forest.alone`. A likelihood that is flat, or still rises where the search ends, has no maximum."""
    level, terms, own = quantity.level, [], dict[Expr, Expr]({quantity.expr: _OWN})
    for prior in source.model.factors:
        if prior.law.name == "Dirichlet" and quantity.expr in prior.targets:  # The other parts share what is left.
            own = {part: part * (1 - _OWN) / (1 - quantity.expr) for part in prior.targets} | own
    for factor in source.observed if level is not None and not source.is_prior else ():
        density = factor.law.map(lambda expr: substitute(expr, own)).log_density(*factor.targets)
        if (
            _OWN in density.symbols
            and level in factor.data
            and (rows := held(factor))
            and len(rows.positions) <= _MOST_ROWS
        ):
            names = {unknown.name for unknown in unknowns_in([density])}
            typical = {name: np.median(source.draws[name], axis=0, keepdims=True) for name in names}
            data: Settings = {datum: rows.evaluate(datum) for datum in factor.data}
            values = values_at((density,), data, typical, np.zeros(1, dtype=np.intp))
            terms.append((density, values, data[level].astype(np.intp), rows.times()))
    if not terms:
        return np.full(quantity.size, np.nan)

    def log_likelihood(at: Floats) -> Floats:
        total = sum(
            np.bincount(groups, times * evaluate(density, {**values, _OWN: at[groups]}), quantity.size)
            for density, values, groups, times in terms
        )
        return np.where(np.isnan(total), -np.inf, total)

    bounds = (
        source.model.parameters[quantity.expr.name].range
        if isinstance(quantity.expr, Unknown)
        else (-math.inf, math.inf)
    )
    search = window.towards(*bounds, 3.0)
    best = _golden_section(log_likelihood, search, quantity.size)
    unbounded = [end for end in search[:2] if end not in bounds]
    at_an_end = np.isclose(best[:, None], unbounded, 0, 1e-3 * search.width).any(axis=1)
    logs = np.array([log_likelihood(at) for at in (best, *np.linspace(*search[:2], 5)[1:4, None] + 0 * best)])
    silent = (logs == logs[0]).all(axis=0)
    return np.where(at_an_end | silent, np.nan, best)


def _golden_section(function: Callable[[Floats], Floats], window: Window, size: int) -> Floats:
    """The maximum of each of many functions with one mode."""
    ratio = (math.sqrt(5) - 1) / 2
    near, far = np.full(size, window.lower), np.full(size, window.upper)
    best: Floats = near + ratio * (far - near)
    largest = function(best)
    for _ in range(30):
        trial = far + ratio * (near - far)
        better = (new := function(trial)) > largest
        near, far = np.where(better, near, far), np.where(better, best, trial)
        best, largest = np.where(better, trial, best), np.where(better, new, largest)
    return best
