"""Which of several independent quantities is largest, and by how much: integrals in one dimension, however many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from priorly.algebra.expression import Expr, head, walk
from priorly.algebra.operations import Operation
from priorly.distributions.affine import affine
from priorly.distributions.base import Distribution, Rearrangement
from priorly.distributions.bernoulli import Bernoulli
from priorly.distributions.family import Family
from priorly.model.chain import Chain
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.panels import Panels, between, integrate
from priorly.questions.reduction import law_of, simplify

_TAILS = special.ndtr(-np.array([[0], [2.5], [5], [7.5]]))
"""Panels start between the quantiles that leave these out, on each side."""
_FEW = 8
"""Of so many quantities, each has its own edges, and its chance a relative error however small it is."""
_SHARED_EDGES = 12
"""Among more, all have so many edges, at which the largest may lie. The work then grows only as they do."""
_ACCURACY = 1e-6


SIDE_BY_SIDE = Operation("side by side", lambda *values: np.nan)
"""Holds several quantities, so that one query puts them in the same variables."""


class Contest(NamedTuple):
    """Values and error bounds, by quantity."""

    chances: Floats
    """That it is the largest."""
    chance_errors: Floats
    regrets: Floats
    """Its expected shortfall from the largest."""
    regret_errors: Floats


class _Rivals:
    """Independent laws, each with a density or `certain`. Those of one family are evaluated as one batch."""

    def __init__(self, laws: Sequence[Distribution], certain: Sequence[bool], sign: int, tolerance: float) -> None:
        """With a `sign` of -1, the least wins."""
        kinds: dict[object, list[int]] = {}
        for at, law in enumerate(laws):
            kinds.setdefault(type(law) if isinstance(law, Family) else at, []).append(at)
        self._batches = [_stacked([laws[at] for at in own]) for own in kinds.values()]
        self._batches = [affine(law, 0.0, -1.0) for law in self._batches] if sign < 0 else self._batches
        self._order = np.argsort(np.concatenate(list(kinds.values())))
        self._certain, self._tolerance = np.array(certain), 10 * tolerance
        self._noise = sum(law.cdf_tolerance + 1e-14 for law in laws)
        self._quantiles = np.vstack([self._each("quantile", _TAILS), self._each("upper_quantile", _TAILS)])

    def _each(self, method: str, x: Floats) -> Floats:
        """With the quantities along the last axis, which in x has length 1."""
        return np.concatenate([getattr(law, method)(x) for law in self._batches], axis=-1)[..., self._order]

    def _edges(self, own: slice) -> Floats:
        """Those of these quantities, and the shared ones."""
        if len(self._order) <= _FEW:
            return np.unique(self._quantiles)
        least = self._quantiles[len(_TAILS) - 1].max()
        shared = np.quantile(self._quantiles[self._quantiles >= least], np.linspace(0, 1, _SHARED_EDGES))
        return np.unique([*shared, *self._quantiles[:, own].flat])

    def _log_cdfs(self, panels: Panels, fractions: Floats) -> tuple[Floats, Floats]:
        """Of each quantity, and of the largest of the others: sums from both ends, since -inf cannot be taken out."""
        own = self._each("log_cdf", panels.at(fractions)[..., None])
        others = np.zeros(own.shape)
        others[..., 1:] += np.cumsum(own[..., :-1], axis=-1)
        others[..., :-1] += np.cumsum(own[..., :0:-1], axis=-1)[..., ::-1]
        return own, others

    @quiet
    def chances(self) -> tuple[Floats, Floats] | None:
        """With F the cdfs, each is the integral of f Π F over the others. None unless they add up to 1.

        Among many, all but the first are only as accurate as their sum is.
        """
        is_loose = (np.arange(len(self._order)) > 0) & (len(self._order) > _FEW)

        def integrand(panels: Panels, fractions: Floats) -> tuple[Floats, Floats]:
            logs = self._each("log_density", panels.at(fractions)[..., None]) + self._log_cdfs(panels, fractions)[1]
            values = np.where(self._certain, 0, np.exp(logs))
            return values, self._noise * (values + is_loose * values.sum(axis=-1, keepdims=True))

        edges = self._edges(slice(1))
        chances, errors = (own[0] for own in integrate(integrand, _between(edges), 1, self._tolerance))
        sure = self._quantiles[0, self._certain]
        chances[self._certain] = self._each("cdf", sure[:, None]).prod(axis=1)
        below = np.prod([law.cdf(law.just_below(edges[0])).prod() for law in self._batches])
        errors += self._noise * chances + self._each("sf", edges[-1:]) + below + is_loose * abs(chances.sum() - 1)
        return (np.minimum(chances, 1), errors) if errors.max() < _ACCURACY and chances.sum() > 1 - _ACCURACY else None

    @quiet
    def regrets(self) -> tuple[Floats, Floats]:
        """That of the highest mean is the integral of F (1 - Π F). Each other one adds how far its mean is lower."""
        means, errors = (
            np.concatenate([getattr(law, name) for law in self._batches])[self._order] for name in ("mean", "error")
        )
        best = slice(at := int(np.argmax(means)), at + 1)

        def integrand(panels: Panels, fractions: Floats) -> tuple[Floats, Floats]:
            own, others = (logs[..., best] for logs in self._log_cdfs(panels, fractions))
            return -np.exp(own) * np.expm1(others), self._noise * np.exp(own)

        edges = self._edges(best)
        least, error = (own[0] for own in integrate(integrand, _between(edges), 1, self._tolerance))
        gaps = means[best] - means
        errors = np.where(gaps > 0, errors + errors[best] + self._tolerance * (gaps + np.abs(means)), 0.0)
        return least + gaps, error + errors + 10 * _TAILS[-1] * np.ptp(edges)


def _between(edges: Floats) -> Panels:
    return between(edges[None], np.empty((1, 0)))


def _stacked(laws: Sequence[Distribution]) -> Distribution:
    """Several must be of one family."""
    arguments = zip(*(law.arguments for law in laws if isinstance(law, Family)), strict=True)
    return laws[0] if len(laws) == 1 else type(laws[0])(*(np.hstack(own) for own in arguments))


def _rivals(quantities: Sequence[Expr], chain: Chain, sign: int, tolerance: float) -> _Rivals | None:
    """For a chain at one point. None unless they are independent, and each is constant or has a density."""
    if sum(len(chain.ancestry([expr])) for expr in quantities) > len(chain.ancestry(quantities)):
        return None
    laws, certain = [], list(map(chain.is_constant, quantities))
    for expr, sure in zip(quantities, certain, strict=True):
        law = law_of(*simplify(expr, chain), (1, 1), tolerance)
        if law is None or (not sure and (law.discrete or law.atoms()[0].size)):
            return None
        laws.append(law[0])
    return _Rivals(laws, certain, sign, tolerance)


def contest(quantities: Sequence[Expr], chain: Chain, tolerance: float) -> Contest | None:
    rivals = _rivals(quantities, chain, 1, tolerance)
    return Contest(*chances, *rivals.regrets()) if rivals and (chances := rivals.chances()) else None


def entrants(event: Expr) -> tuple[list[Expr], int] | None:
    """If it says that one quantity is above all of some others: that one, the others, and 1; if below them, -1."""
    if not (pairs := _inequalities(event)):
        return None
    highs, lows = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
    return (highs + lows, 1) if len(highs) == 1 else (lows + highs, -1) if len(lows) == 1 else None


def laws_of_winning(quantities: Sequence[Expr], sign: int, chain: Chain, tolerance: float) -> Distribution | None:
    """By quantity, the law at one point of the event that it wins. Two constants might tie."""
    if chain.is_constant(quantities[0]) and any(map(chain.is_constant, quantities[1:])):
        return None
    rivals = _rivals(quantities, chain, sign, tolerance)
    return _Event(*chances) if rivals and (chances := rivals.chances()) else None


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
    return [node for node in walk(expr, lambda node: head(node) != extreme) if head(node) != extreme]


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
