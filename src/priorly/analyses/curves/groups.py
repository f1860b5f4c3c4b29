"""Intervals for the groups or parts of a quantity, beside what each group's own rows would say."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Symbol, evaluate, substitute
from priorly.analyses.curves.observations import Settings, values_at
from priorly.analyses.curves.shapes import Window
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.rows import held
from priorly.model.graph import Quantity, Unknown, unknowns_in
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.posterior.marginal import Block
from priorly.posterior.posterior import evaluate_by_group

MOST_SHOWN = 100
_MOST_ROWS = 100_000
_OWN = Symbol("the group's own value")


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


@quiet
def forest(source: Source, quantities: Sequence[Quantity], level: float) -> Forest:
    shown = [_shown(source, quantity, max(MOST_SHOWN // len(quantities), 1)) for quantity in quantities[:MOST_SHOWN]]
    blocks, tail = [block for _, own in shown for block in own], (1 - level) / 2
    if any(block.solution is None for block in blocks):
        raise NoPicture(f"{quantities[0].name} has an improper prior and no data")
    ends = [(block.quantile(tail), block.quantile(0.5), block.quantile(tail, True)) for block in blocks]
    lower, median, upper = map(np.concatenate, zip(*ends, strict=True))
    # One group with no data and a vague prior must not flatten all the others.
    reach = 5 * float(np.median(upper - lower)) + np.ptp(median)
    window = Window(max(lower.min(), median.min() - reach), min(upper.max(), median.max() + reach))
    alone = np.concatenate(
        [_unpooled(source, q, window)[groups] for q, (groups, _) in zip(quantities, shown, strict=False)]
    )
    window = window.towards(np.fmin.reduce(alone), np.fmax.reduce(alone), 1.0)
    labels = [label for block in blocks for label in block.labels]
    return Forest(labels, sum(quantity.size for quantity in quantities), lower, median, upper, alone, window)


def _shown(source: Source, quantity: Quantity, most: int) -> tuple[Integers, list[Block]]:
    posterior = source.posterior
    if quantity.size <= most or len(posterior.blocks(quantity, 2)) > 1:
        return np.arange(min(quantity.size, most)), posterior.blocks(quantity, most)
    drawn = evaluate_by_group(quantity.expr, quantity.level, quantity.rows, source.draws)
    order, labels = np.argsort(np.median(drawn, axis=0), kind="stable"), quantity.labels()
    groups = np.sort(order[np.linspace(0, quantity.size - 1, most).round().astype(np.intp)])
    return groups, [Block(lambda: [labels[at] for at in groups], posterior.solve(quantity, groups), most)]


def _unpooled(source: Source, quantity: Quantity, window: Window) -> Floats:
    level, terms = quantity.level, []
    for factor in source.observed if level is not None and not source.is_prior else ():
        density = factor.law.map(lambda expr: substitute(expr, {quantity.expr: _OWN})).log_density(*factor.targets)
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
