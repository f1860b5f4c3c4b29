"""Which of several independent quantities is largest, and by how much: integrals in one dimension, however many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from priorly.algebra.expression import Expr, head
from priorly.distributions.base import Distribution, Rearrangement
from priorly.distributions.bernoulli import Bernoulli
from priorly.model.chain import Chain
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.panels import Panels, between, integrate
from priorly.questions.reduction import law_of, simplify

_TAILS = special.ndtr(-np.array([[0], [2.5], [5], [7.5]]))
_ACCURACY = 1e-6


class Contest(NamedTuple):
    """Values and error bounds, by quantity."""

    chances: Floats
    """That it is the largest."""
    chance_errors: Floats
    regrets: Floats
    """Its expected shortfall from the largest."""
    regret_errors: Floats


def contest(quantities: Sequence[Expr], chain: Chain, tolerance: float) -> Contest | None:
    """For a chain at one point. None unless they are independent, and each is constant or has a density."""
    if sum(len(chain.ancestry([expr])) for expr in quantities) > len(chain.ancestry(quantities)):
        return None
    laws, certain = [], np.array([chain.is_constant(expr) for expr in quantities])
    for expr, sure in zip(quantities, certain, strict=True):
        law = law_of(*simplify(expr, chain), (1, 1), tolerance)
        if law is None or (not sure and (law.discrete or law.atoms()[0].size)):
            return None
        laws.append(law[0])
    found = _integrals(laws, certain, 10 * tolerance)
    return found if found.chance_errors.max() < _ACCURACY and found.chances.sum() > 1 - _ACCURACY else None


@quiet
def _integrals(laws: Sequence[Distribution], certain: Booleans, tolerance: float) -> Contest:
    """With F the cdfs, a chance is the integral of f Π F over the others, and a regret that of F (1 - Π F)."""
    noise = sum(law.cdf_tolerance + 1e-14 for law in laws)

    def integrand(panels: Panels, fractions: Floats) -> tuple[Floats, Floats]:
        x = panels.at(fractions)[..., None]
        log_cdfs = np.concatenate([law.log_cdf(x) for law in laws], axis=-1)
        densities = np.concatenate([law.log_density(x) for law in laws], axis=-1)
        others = np.stack([np.delete(log_cdfs, at, -1).sum(axis=-1) for at in range(len(laws))], axis=-1)
        values = np.dstack([np.where(certain, 0, np.exp(densities + others)), -np.exp(log_cdfs) * np.expm1(others)])
        return values, noise * np.dstack([values[..., : len(laws)], np.exp(log_cdfs)])

    edges = np.unique([(law.quantile(_TAILS), law.upper_quantile(_TAILS)) for law in laws])
    found = integrate(integrand, between(edges[None], np.empty((1, 0))), 1, tolerance)
    (chances, regrets), (chance_errors, regret_errors) = (array.reshape(2, -1) for array in found)
    for at in np.flatnonzero(certain).tolist():
        chances[at] = np.prod([law.cdf(laws[at].median) for law in laws])
    beyond = np.concatenate([law.sf(edges[-1]) for law in laws])
    chance_errors += noise * chances + beyond + np.prod([law.cdf(law.just_below(edges[0])) for law in laws])
    return Contest(np.minimum(chances, 1), chance_errors, regrets, regret_errors + 10 * _TAILS[-1] * np.ptp(edges))


def law_of_winning(event: Expr, chain: Chain, tolerance: float) -> Distribution | None:
    """The law, at one point, of an event which says that one quantity is above all of some others, or below them."""
    pairs = _inequalities(event)
    if not pairs or any(chain.is_constant(high - low) for high, low in pairs):
        return None
    highs, lows = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
    quantities = highs + lows if len(highs) == 1 else [-expr for expr in lows + highs]
    found = contest(quantities, chain, tolerance) if 1 in (len(highs), len(lows)) else None
    return found and _Event(found.chances[None, :1], found.chance_errors[None, :1])


def _inequalities(event: Expr) -> list[tuple[Expr, Expr]] | None:
    """The pairs (higher, lower) that make up the event, ties apart; None if it is of another form."""
    if head(event) == "and":
        first, second = map(_inequalities, event.args)
        return first and second and first + second
    if head(event) in ("<", "<=", ">", ">="):
        readings = [event.args if head(event)[0] == ">" else event.args[::-1]]
    elif head(event) == "==":
        readings = [(a, b) for a, b in (event.args, event.args[::-1]) if a in _among(b, "max") or b in _among(a, "min")]
    else:
        return None
    pairs = [(high, low) for a, b in readings[:1] for high in _among(a, "min") for low in _among(b, "max")]
    return [(high, low) for high, low in pairs if high != low or not head(event).endswith("=")]


def _among(expr: Expr, extreme: str) -> list[Expr]:
    return [part for arg in expr.args for part in _among(arg, extreme)] if head(expr) == extreme else [expr]


class _Event(Bernoulli):
    """One whose probability is an integral."""

    def __init__(self, p: ArrayLike, error: ArrayLike = 0.0) -> None:
        super().__init__(p)
        self._error = floats(error)

    def map(self, function: Rearrangement) -> _Event:
        return _Event(function(self.p), function(self._error))

    @property
    def error(self) -> Floats:
        return self._error
