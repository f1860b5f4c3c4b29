"""The coefficients of a regression, found by the form of its predictors, and their intervals on one axis."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, Number, head
from priorly.analyses.curves.predictors import moving
from priorly.analyses.curves.shapes import equal_tails
from priorly.analyses.curves.source import Scalar, Source
from priorly.model.graph import Unknown, is_known, unknowns_in
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet

MOST_SHOWN = 30
_LEEWAY = 0.25
"""In decades: an interval is scaled by ten once it is 10^0.75 times narrower or wider than is usual."""


class Coefficient(NamedTuple):
    scalar: Scalar
    is_slope: bool


class Intervals(NamedTuple):
    coefficients: list[Coefficient]
    ends: Floats
    """The lower end, the median and the upper end, each by coefficient."""
    powers: Floats
    """Of ten, by which each is multiplied so that all can be read on one axis."""


def coefficients(source: Source) -> list[Coefficient]:
    """A slope is a single unknown or definition that multiplies data. An intercept is added to such a product."""
    waiting = [expr for factor in source.model.factors if factor.data for expr in moving(factor.law)]
    named = _single(source, waiting)
    seen, found = set(waiting), dict[Expr, bool]()

    def terms(expr: Expr, by_data: bool) -> Iterator[tuple[Expr, bool]]:
        """Whatever is not linear in its arguments leaves them waiting, as predictors of their own."""
        known = [arg for arg in expr.args[head(expr) == "/" :] if is_known(arg)]
        if expr in named:
            yield expr, by_data
        elif head(expr) in ("+", "neg"):
            yield from (term for arg in expr.args for term in terms(arg, by_data))
        elif head(expr) in ("*", "weigh", "/") and len(known) == 1:
            yield from terms(expr.args[expr.args[0] is known[0]], by_data or bool(known[0].symbols))
        else:
            waiting.extend(arg for arg in expr.args if arg not in seen and not is_known(arg))
            seen.update(expr.args)

    while waiting:
        own = list(terms(waiting.pop(), False))
        if any(is_slope for _, is_slope in own):
            for expr, is_slope in own:
                found[expr] = is_slope or found.get(expr, False)
    return [Coefficient(scalar, found[expr]) for expr, scalar in named.items() if expr in found]


def _single(source: Source, expressions: Sequence[Expr]) -> dict[Expr, Scalar]:
    """The numbers with a name, in the model's order. Among them are groups that the expressions pick, as `b[2]`."""
    picked = [(own, int(own.index.value)) for own in unknowns_in(expressions) if isinstance(own.index, Number)]
    named: dict[Expr, Scalar] = {}
    for quantity in source.posterior.quantities:
        if quantity.level is None and unknowns_in([quantity.expr]):
            named.setdefault(quantity.expr, Scalar(quantity))
        elif isinstance(quantity.expr, Unknown):
            named |= {own: Scalar(quantity, group) for own, group in picked if own.name == quantity.expr.name}
    return named


@quiet
def intervals(source: Source, every: Sequence[Coefficient], level: float) -> Intervals:
    """Of too many, those are kept that lie the most standard deviations from 0."""
    shown = list(every)
    if len(every) > MOST_SHOWN:
        drawn = np.array([own.scalar.among(source.draws) for own in every])
        scores = np.abs(drawn.mean(axis=1)) / drawn.std(axis=1) * [own.is_slope for own in every]
        shown = [every[at] for at in np.sort(np.argsort(-scores, kind="stable")[:MOST_SHOWN])]
    ends = np.array([source.law(own.scalar).quantile(equal_tails(level)) for own in shown]).T
    return Intervals(shown, ends, _powers(ends, np.array([own.is_slope for own in shown])))


def _powers(ends: Floats, is_slope: Booleans) -> Floats:
    """The width of a slope's interval tells its unit. An intercept is shrunk until it reaches no further than they."""
    if not is_slope.any():
        return np.zeros(len(is_slope))
    widths, reach = ends[2] - ends[0], np.abs(ends).max(axis=0)
    usual = np.quantile(widths[is_slope], 0.75, method="higher")
    decades = np.nan_to_num(np.log10(usual / widths), posinf=0, neginf=0)
    powers = np.trunc(decades + np.sign(decades) * _LEEWAY)
    room = 2 * (reach * 10**powers)[is_slope].max()
    shrunk = np.nan_to_num(np.floor(np.log10(room / reach)), posinf=0, neginf=0)
    return np.asarray(np.where(is_slope, powers, np.minimum(shrunk, 0)))
