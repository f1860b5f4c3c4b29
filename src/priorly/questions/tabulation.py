"""A blend over many points, replaced by something that is quick to ask: a list of its atoms, or a table."""

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.finite import Finite
from priorly.distributions.tabulated import Table, Tabulated
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import finite_or, quiet
from priorly.numerics.transforms import Stretch, Transform
from priorly.questions.funnel import find_funnel
from priorly.questions.mixture import PosteriorMixture

_MOST_SUMMED = 3_000
"""Up to this many points and groups, an exact sum is used as it is."""
_MOST_LISTED = 2_000_000
_MOST_NODES, _MOST_WORK = 1_500, 6e7
_STEP, _REACH = 0.5, 12
_CHEAP, _CHEAP_GRID = 1_000, (_STEP / 2, 38)
"""With so few points and groups, spare nodes cost less than another round."""


@quiet
def condense(mixture: PosteriorMixture, goal: float = 7e-7) -> tuple[Distribution, float]:
    """A law that stands in for the blend, and the error of its cdf."""
    values, probabilities = mixture.atoms()
    if values.size and (probabilities.sum(axis=1) > 1 - 1e-12).all():
        law: Distribution = Finite(values, probabilities)
        return law, float(mixture.cdf_error(law.quantile(np.array([[0.1], [0.5], [0.9]]))).max())
    exact, heaviest = mixture.points.is_exact, mixture.heaviest
    few = exact and len(mixture.points) * mixture.batch[0] <= _MOST_SUMMED
    quartiles = heaviest.bulk()
    if mixture.discrete and not exact and (listed := _listed(mixture, quartiles)):
        return listed
    if not (few or mixture.discrete or probabilities.any()):
        table = _Tabulation(mixture, quartiles).run(1e-11 if exact else goal)
        if table[1] < (1e-10 if exact else 1e-4) or (
            not exact and len(mixture.points) * mixture.batch[0] > _MOST_SUMMED
        ):
            return table
    return mixture, 0.0 if exact else float(mixture.cdf_error(quartiles).max())


def _listed(mixture: PosteriorMixture, quartiles: Floats) -> tuple[Distribution, float] | None:
    """The probability of each count, if not too many of them hold all the mass."""
    rules, reach = (
        np.vstack([mixture.points.weights, mixture.points.checks]),
        8 * (1 + (quartiles[2] - quartiles[0]).max()),
    )
    while reach * len(mixture.points) * mixture.batch[0] < _MOST_LISTED:
        first = np.maximum(mixture.lower, quartiles[1] - reach)
        values = first + np.arange(min(2 * reach, (mixture.upper - first).max()) + 1)[:, None]
        masses = sum(
            np.tensordot(rules[:, block], np.exp(law.log_density(values)), 1) for block, law in mixture.pieces(values)
        )
        if (missing := float(np.abs(1 - np.sum(masses, axis=1)[0]).max())) < 1e-8:
            gaps = np.cumsum(masses, axis=1)[1:]
            return Finite(values.T, np.asarray(masses)[0].T), missing + float(np.abs(gaps).max())
        reach *= 4
    return None


class _Tabulation:
    """Widens a grid until the mass ends, and halves its step until interpolation is accurate.

    The grid stops a hair short of each finite end, since much of the mass can lie closer than doubles resolve.
    """

    def __init__(self, mixture: PosteriorMixture, quartiles: Floats) -> None:
        self.mixture, self.rows = mixture, np.arange(mixture.batch[0])
        lower, upper = (
            np.where(np.isfinite(end).all(), end, sign * np.inf)
            for end, sign in ((mixture.lower, -1), (mixture.upper, 1))
        )
        hairs = [
            finite_or(np.maximum(1e-14 * np.abs(far - end), 2.0**-34 * np.abs(end)), 0.0)
            for end, far in ((lower, quartiles[2]), (upper, quartiles[0]))
        ]
        self.transform = Transform(lower + hairs[0], upper - hairs[1])
        low, centre, high = self.transform.unconstrain(quartiles)
        centre = finite_or(centre, finite_or(high, finite_or(low, 0.0)))
        width = np.where(high > low, (high - low) / 2, 1.0)
        self.rules = np.vstack([mixture.points.weights, mixture.points.checks])
        self.funnel = find_funnel(mixture, self.transform, self.rules)
        if self.funnel:
            width = np.fmax(width, mixture.sd / np.exp(self.transform.log_slope(centre)) / 2 * np.isfinite(mixture.sd))
        self.stretch = Stretch(
            centre[:, None], (np.minimum(width, 2.0) if self.transform.logarithmic else width)[:, None]
        )

    def densities(self, t: Floats) -> Floats:
        """The density of t under the rule and each of its checks, by rule, node and group."""
        u, log_slope, _ = self.stretch.forward(t[:, None], self.rows)
        x, total = self.transform.constrain(u), np.zeros((len(self.rules), *u.shape))
        log_unit = self.transform.log_slope(u) + log_slope
        for block, law in self.mixture.pieces(x):
            logs = law.quick_log_density(x, log_unit)
            if self.funnel:
                logs += np.log1p(-self.funnel.shares[block, None])
            total += (self.rules[:, block] @ np.exp(logs, out=logs).reshape(len(logs), -1)).reshape(total.shape)
        if self.funnel:
            total = np.pad(total, [(0, 1), (0, 0), (0, 0)]) + self.funnel.densities(u) * np.exp(log_slope)
        return finite_or(total, 0.0)

    def run(self, goal: float) -> tuple[Distribution, float]:
        step, reach = _CHEAP_GRID if len(self.mixture.points) * len(self.rows) <= _CHEAP else (_STEP, _REACH)
        t: Floats = step * np.arange(-reach, reach + 1.0)
        found, most = (
            self.densities(t),
            min(max(_MOST_WORK / len(self.mixture.points) / len(self.rows), 120), _MOST_NODES),
        )

        def extended(more: Floats) -> tuple[Floats, Floats]:
            order = np.argsort(np.concatenate([t, more]))
            return np.concatenate([t, more])[order], np.concatenate([found, self.densities(more)], axis=1)[:, order]

        for side, sign in ((0, -1), (-1, 1)):
            while (found[0, side] > goal / 30).any() and len(t) < _MOST_NODES / 4:
                t, found = extended(t[side] + sign * step * np.arange(1, max(len(t) // 4, 2) + 1))
        outside = None
        while True:
            logs = np.log(np.maximum(found[0], 1e-200)) - self.stretch.forward(t[:, None], self.rows)[1]
            table = Table(self.transform, self.stretch, float(t[0]), step, logs.T)
            if outside is None and (step * found[0].sum(axis=0) < 1 - goal).any():
                outside = self.mixture.cdf(self.transform.lower), self.mixture.sf(self.transform.upper)
            law = Tabulated(table, (self.mixture.lower, self.mixture.upper), outside or (np.zeros(len(self.rows)),) * 2)
            error = law.interpolation_error() + float(np.abs(law.total - 1).max())
            gaps = float(step * np.abs(np.cumsum(found[1:], axis=1) - found[1:] / 2).max(initial=0))
            # A table need not be much better than the points that it is made from.
            if error < max(goal, gaps / 3 if step < _STEP / 3 else 0) or 2 * len(t) > most:
                return law, error + gaps
            t, found = extended(t[:-1] + step / 2)
            step /= 2
