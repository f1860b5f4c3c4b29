"""Which moments of a quantity its draws can be trusted with.

If the tails have the Pareto shape k, moments of order 1 / k and above are infinite. Up to k = 0.7 an average still
converges at a useful rate (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).
"""

import numpy as np

from priorly.algebra.calculus import divisors
from priorly.algebra.ranges import range_of
from priorly.inference.draws import Draws
from priorly.inference.points import Points
from priorly.model.cells import Values
from priorly.model.graph import unknowns_in
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.pareto import FINITE_VARIANCE_K, MAX_K, tail_shape
from priorly.questions.integrals.cases import Cases
from priorly.questions.integrals.existence import SLACK, Growth, growth, placed
from priorly.questions.mixture import PosteriorMixture
from priorly.questions.moments import Moments
from priorly.questions.query import Query
from priorly.questions.sampled import Sampled

_FARTHEST, _CANCELLED = 5, 0.2
"""At so many points, less than this share of an unknown's effect must be left. One might do so by chance."""
DOMINANT = 0.15
"""Of a variance. With k near `MAX_K`, the farthest draw holds more, so only such groups need their k fitted."""
_ALONE = 0.5
"""Of a variance. A draw that holds more has pulled the mean away from all the others."""
_OFF_CENTRE = 0.25


@quiet
def judged(found: Moments, draws: Sampled, known: Floats, suspect: Booleans | bool = True) -> Moments:
    """Without the moments that rest on the few farthest draws.

    By group, `known` is a Pareto shape that is at hand, and `suspect` says whether to fit one to the draws too. The
    scatter of draws with no variance misses what lies beyond the farthest, at x. That adds about x / (n (1 - k)).
    """
    if not (np.any(suspect) or (known >= FINITE_VARIANCE_K).any()):
        return found
    terms, shapes = draws.deviations(), np.zeros(len(known))
    farthest = np.maximum(terms.max(axis=1), -terms.min(axis=1))
    shares = np.square(terms / farthest[:, None]).sum(axis=1) ** -1
    if (suspect & (shares > _ALONE)).any():  # The mean may lie so far out that the other draws round to one distance.
        terms = np.where((shares > _ALONE)[:, None], draws.deviations(draws.median), terms)
    for at in np.flatnonzero(suspect & (shares > DOMINANT)).tolist():
        shapes[at] = max(tail_shape(terms[at]), tail_shape(-terms[at]))
    worst = np.maximum(known, shapes)
    missed = np.where(worst >= FINITE_VARIANCE_K, farthest / (1 - np.minimum(worst, MAX_K)), 0.0)
    found = found._replace(mean_error=found.mean_error + missed)
    return found.unsettled(worst > MAX_K, (shapes > MAX_K) | (known > FINITE_VARIANCE_K))


def judged_mixture(mixture: PosteriorMixture, suspect: Booleans | bool) -> Moments:
    """Only the means at the draws are averaged, and they may have a variance where the quantity has none."""
    found = mixture.moments(2)
    if not np.any(suspect):
        return found
    means = np.nan_to_num(np.vstack([law.mean for _, law in mixture.blocks()]).T)
    return judged(found, Sampled(means, mixture.points.weights), np.zeros(len(means)), suspect)


def _is_cancelled(query: Query, points: Points, name: str, typical: Values) -> bool:
    """Whether, at the points where an unknown lies farthest out, the others undo what it does to the quantity."""
    squares = np.square(points.values[name] - typical[name]).sum(axis=1)
    far = points.take(np.argsort(points.weights * squares)[-_FARTHEST:])
    moved = typical, {name: far[name]}, far
    centre, alone, together = (query.draw_at({**typical, **own}, _FARTHEST, np.random.default_rng(0)) for own in moved)
    return bool((np.abs(together - centre) < _CANCELLED * np.abs(alone - centre)).all())


@quiet
def simulated_growth(query: Query) -> Growth:
    """The growth of a quantity that is simulated, by group: in its variables at a typical point, and along each ray."""
    query = query.for_tails
    typical, shape, everything = query.heaviest, (1, query.groups), np.arange(query.groups)
    if np.isfinite(query.range).all():
        return Growth.none(query.groups)
    expr, chain = query.represent_tails(typical, {})
    if np.isfinite(range_of(expr, chain.ranges)).all() and not query.continuous:
        return Growth.none(query.groups)
    used = [(part.points, name) for part in query.parts for name in part.points.continuous if name in query.continuous]
    # The weights of a process's knots mean nothing apart from the law of those, and the rays move both together.
    used = [(own, name) for own, name in used if not any(step.is_dense and name in step.given for step in query.steps)]
    poles = {u.name for u in unknowns_in([query.expr]) if u.name in query.continuous and divisors(query.expr, u)}
    laws = {
        name: (own.marginal(name, name in poles) if isinstance(own, Draws) else own.marginal(name))[0][None]
        for own, name in used
        if not _is_cancelled(query, own, name, typical)
    }
    expr, chain = query.represent_tails(typical, laws) if laws else (expr, chain)
    up, down = growth(expr, chain.ancestry([expr]), Cases(chain, shape, everything, {}))
    for ray in (ray for part in query.parts for ray in part.points.rays if query.given):
        expr, chain = query.represent_tails({**typical, **ray.values}, {}, _OFF_CENTRE)
        for score in (-0.7, 0.6):
            cases = Cases(chain, (3, query.groups), np.arange(3 * query.groups), {})
            along = placed(cases, chain.ancestry([expr]), score).evaluate(expr).reshape(3, -1)
            slope, far = ray.growth(np.abs(along)), along[-1]
            if (slope > 0.05).any():
                ratio = slope / ray.tail_index() * (1 + 2 * SLACK)
                up, down = (np.where(far > 0, np.fmax(up, ratio), up), np.where(far < 0, np.fmax(down, ratio), down))
    return Growth(up, down)
