"""The law of one observation, before and after the data. Where rows differ, it is that of a row picked at random."""

from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Number, substitute
from priorly.analyses.curves.observations import (
    Histogram,
    Observations,
    conditionals,
    histogram,
    observations,
    settings,
    values_at,
)
from priorly.analyses.curves.shapes import NOTHING, Shape, Window, has_bars, shape_of, whole_numbers, window_of
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.draws import count_of
from priorly.distributions.base import Distribution
from priorly.errors import ImproperError
from priorly.model.graph import Factor, Quantity, Unknown
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.posterior.predictor import uncensored
from priorly.questions.new_draws import Draw
from priorly.questions.reduction import closed_form, simplify
from priorly.questions.sampled import Sampled

_PAIRS, _POINTS = 4_000, 162
_ROUGH, _POOLED = 0.005, 8


class Predictive(NamedTuple):
    window: Window
    after: Shape
    before: Shape | None
    """None under an improper prior, and if there is no after."""
    interval: tuple[float, float]
    seen: Observations | None
    histogram: Histogram | None


class _Law(NamedTuple):
    whole: Distribution
    """Exact, or else made of draws."""
    given: Distribution | None = None
    """If it is not exact, the laws at many pairs of a draw and a row. Their average is the law."""
    is_prior: bool = False


@quiet
def predictive(source: Source, factor: Factor, level: float) -> Predictive:
    if isinstance(factor.law, VectorLaw):
        raise NoPicture(f"{factor.name} is a vector")
    after, seen = _law(source, factor), observations(factor)
    window = window_of(after.whole, not factor.law.discrete and not factor.law.atomic)
    if seen is not None:
        lower, upper = float(seen.values.min()), float(seen.values.max())
        margin = 0.0 if window.log else (upper - lower) / 50
        window = window.towards(lower - margin, upper + margin, 20 if source.is_prior else 1.5)
    window = window.snapped(after.given or after.whole, window.width / (3 if factor.law.discrete else 10))
    try:
        before = None if source.is_prior else _shape(_law(source.prior, factor), window, factor)
    except NoPicture:
        before = None
    lower, upper = map(float, after.whole.interval(level))
    shape = _shape(after, window, factor)
    bars = (
        None
        if seen is None
        else histogram(seen, window, factor.law.discrete, shape.values if factor.law.atomic else NOTHING)
    )
    return Predictive(window, shape, before, (lower, upper), seen, bars)


def _law(source: Source, factor: Factor) -> _Law:
    law, rows = uncensored(factor.law), settings(factor, _PAIRS)
    if all(np.ptp(column) == 0 for column in rows.values()):
        numbers = {datum: Number(float(column[0])) for datum, column in rows.items()}
        fixed = {u: Unknown(u.name, numbers[u.index]) for u in factor.symbols if u.index in numbers} | numbers
        draw = Draw(factor.name, "new row", law.map(lambda expr: substitute(expr, fixed)))
        if exact := _closed_form(source, Quantity("", draw)):
            return _Law(exact)
    draws, rng = source.draws, source.rng().spawn(1)[0]
    which = rng.permutation(_PAIRS) % count_of(draws)
    given = conditionals(law, values_at(law.expressions, rows, draws, which), (_PAIRS,))
    given = given[np.flatnonzero(~np.isnan(given.log_cdf(0.0)))]  # A prior may allow arguments that the law does not.
    values = given.draw(rng, 4).ravel() if given.batch[0] else np.empty(0)
    if len(values := values[np.isfinite(values)]) < _POINTS:
        raise NoPicture(f"the law of {factor.name} is undefined at the draws")
    return _Law(Sampled(values[None])[0], given, source.is_prior)


def _closed_form(source: Source, quantity: Quantity) -> Distribution | None:
    """The law, if it takes no integral."""
    try:
        solution = source.posterior.solve(quantity)
    except ImproperError:
        raise NoPicture("the prior is improper") from None
    points = [part.points for part in solution.query.parts]
    if any(len(own) > 1 for own in points):
        return None
    values = {name: value for own in points for name, value in own.heaviest.items()}
    return solution.spread.law[0] if closed_form(*simplify(*solution.query.represent(values, {}))) else None


def _shape(law: _Law, window: Window, factor: Factor) -> Shape:
    if (given := law.given) is None:
        return shape_of(law.whole, window)
    x = whole_numbers(window, _POINTS) if factor.law.discrete else window.grid(_POINTS)
    heights = np.nan_to_num(np.exp(given[:, None].log_density(x)), posinf=np.inf)
    if factor.law.discrete and has_bars(window):
        return Shape(values=x, masses=heights.mean(axis=0))
    # A law that is narrower than the grid would make a spike wherever it happened to meet a point.
    heights = np.minimum(heights * (x * np.log(10) if window.log else 1), len(x) / window.width)
    curve = heights.mean(axis=0)
    if law.is_prior and np.median(np.abs(np.diff(curve, 4))) > _ROUGH * np.median(curve):
        # Under a wide prior few of the laws meet any one point, so neighbouring points are pooled.
        x, curve = _pooled(x), _pooled(curve)
    spikes = shape_of(law.whole, window) if factor.law.atomic else Shape()
    return Shape(x, curve, spikes.values, spikes.masses)


def _pooled(values: Floats) -> Floats:
    """The means of runs, between the two ends as they are."""
    starts = np.arange(0, len(values) - 2, _POOLED)
    means = np.add.reduceat(values[1:-1], starts) / np.diff(starts, append=len(values) - 2)
    return np.concatenate([values[:1], means, values[-1:]])
