"""A mixture over many points, replaced by something that is quick to ask: a list of its atoms, or a table."""

from operator import itemgetter

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.finite import Finite
from priorly.distributions.tabulated import Table, Tabulated
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import finite_or, quiet
from priorly.numerics.threads import sharing_the_cores
from priorly.numerics.transforms import Stretch, Transform
from priorly.questions import work
from priorly.questions.funnel import find_funnel
from priorly.questions.mixture import PosteriorMixture

_MOST_SUMMED = 3_000
"""Up to this many points and groups, an exact sum of closed forms is used as it is."""
_FEWEST_NODES, _MOST_NODES = 120, 1_500
"""Of a table, whatever the budget."""
_MOST_LISTED = 4_000_000
_UNLISTED = 0.01
"""The share of the error that may come from the counts that a list leaves out."""
_SDS = 8
"""A list of counts starts this many sds below the middle."""
_STEP, _REACH = 0.5, 12
_CHEAP, _CHEAP_GRID = 3_000, (_STEP / 2, 38)
"""With so little work at each node, spare nodes cost less than another round."""
_EXACT_TABLE, _USEFUL_TABLE = 1e-10, 1e-4
"""A table that misses these errors gives way to the sum itself, if that is within the budget."""


@quiet
@sharing_the_cores()
def condense(mixture: PosteriorMixture, budget: float, goal: float) -> tuple[Distribution, float]:
    """A law that stands in for the mixture, and the error of its cdf."""
    values, probabilities = mixture.atoms()
    if values.size and (probabilities.sum(axis=1) > 1 - 1e-12).all():
        law: Distribution = Finite(values, probabilities)
        return law, float(mixture.cdf_error(law.quantile(np.array([[0.1], [0.5], [0.9]]))).max())
    exact, quartiles = mixture.points.is_exact, mixture.heaviest.bulk()
    evaluations, closed = budget / (mixture.cost * mixture.batch[0]), not mixture.cdf_tolerance
    few = len(mixture.points) * mixture.batch[0] <= _MOST_SUMMED and closed
    if mixture.discrete and not exact and (listed := _listed(mixture, quartiles, evaluations, _UNLISTED * goal)):
        return listed
    if not ((exact and few) or mixture.discrete or probabilities.any()):
        goal = max(_EXACT_TABLE / 10, 1000 * mixture.cdf_tolerance) if exact else goal
        table = _Tabulation(mixture, quartiles).run(goal, evaluations)
        if table[1] < (_EXACT_TABLE if exact else _USEFUL_TABLE) or evaluations < work.SEARCH or not (exact or few):
            return table
    if evaluations * work.FIRST_ATTEMPT < work.SEARCH:
        raise work.NoIntegral
    return mixture, 0.0 if exact else float(mixture.cdf_error(quartiles).max())


def _listed(
    mixture: PosteriorMixture, quartiles: Floats, evaluations: float, goal: float
) -> tuple[Distribution, float] | None:
    """The probability of each count, if few enough of them hold all the mass. The list grows where mass is missing."""
    points, groups = mixture.points, mixture.batch[0]
    reach = _SDS * (1 + (quartiles[2] - quartiles[0]) / 2)
    first = np.maximum(mixture.lower, np.floor(quartiles[1] - reach))
    masses, sums = np.zeros((0, groups)), np.zeros((1 + len(points.checks), groups))
    errors, spent, count = (
        np.zeros(groups),
        0.0,
        int(np.median(np.minimum(quartiles[1] + reach, mixture.upper) - first)) + 1,
    )
    while (going := np.flatnonzero((1 - sums[0] > goal) & (first + len(masses) <= mixture.upper))).size:
        spent += count * len(going) / groups
        if spent > work.FIRST_ATTEMPT * evaluations or (len(masses) + count) * groups > _MOST_LISTED:
            return None
        values = first[going] + len(masses) + np.arange(count)[:, None]
        found = _masses(mixture.map(itemgetter(going)), values)
        masses = np.pad(masses, [(0, count), (0, 0)])
        masses[-count:, going], running = found[0], sums[:, None, going] + np.cumsum(found, axis=1)
        sums[:, going], errors[going] = running[:, -1], np.fmax(errors[going], points.error_of(running[1:]).max(axis=0))
        if not masses[-count:].max() > goal / count / 10 and len(masses) > 4 * reach.max():
            break
        count = max(len(masses) // 2, 1)
    if (missing := np.abs(1 - sums[0])).max() > 10 * goal:
        return None
    return Finite(first[:, None] + np.arange(len(masses)), masses.T), float((missing + errors).max())


def _masses(mixture: PosteriorMixture, values: Floats) -> Floats:
    return mixture.sums(lambda law, _, groups: np.exp(law.log_density(values[:, groups])), values)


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
        self.funnel = find_funnel(mixture, self.transform, np.vstack([mixture.points.weights, mixture.points.checks]))
        if self.funnel:
            width = np.fmax(width, mixture.sd / np.exp(self.transform.log_slope(centre)) / 2 * np.isfinite(mixture.sd))
        self.stretch = Stretch(
            centre[:, None], (np.minimum(width, 2.0) if self.transform.logarithmic else width)[:, None]
        )

    def densities(self, t: Floats) -> Floats:
        """The density of t under the rule and each of its checks, by rule, node and group."""
        u, log_slope, _ = self.stretch.forward(t[:, None], self.rows)
        x, log_unit = self.transform.constrain(u), self.transform.log_slope(u) + log_slope

        def term(law: Distribution, block: slice, groups: slice) -> Floats:
            logs = law.quick_log_density(x[:, groups], log_unit[:, groups])
            if self.funnel:
                logs += np.log1p(-self.funnel.shares[block, None, groups])
            return np.asarray(np.exp(logs, out=logs))

        total = self.mixture.sums(term, x)
        if self.funnel:
            total = np.insert(total, 1, 0.0, axis=0) + self.funnel.densities(u) * np.exp(log_slope)
        return finite_or(total, 0.0)

    def run(self, goal: float, evaluations: float) -> tuple[Distribution, float]:
        step, reach = _CHEAP_GRID if self.mixture.cost * len(self.rows) <= _CHEAP else (_STEP, _REACH)
        t: Floats = step * np.arange(-reach, reach + 1.0)
        found, most = self.densities(t), min(max(evaluations, _FEWEST_NODES), _MOST_NODES)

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
            gaps = step * float(self.mixture.points.error_of(np.cumsum(found[1:], axis=1) - found[1:] / 2).max())
            # A table need not be much better than the points that it is made from.
            if error < max(goal, gaps / 3 if step < _STEP / 3 else 0) or 2 * len(t) > most:
                return law, error + gaps
            t, found = extended(t[:-1] + step / 2)
            step /= 2
