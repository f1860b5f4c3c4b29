"""The posterior of one number: beside its prior and likelihood, as rows accumulate, and beside a Normal at its mode."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, evaluate
from priorly.analyses.curves.shapes import MOST_BARS, NOTHING, Shape, Window, has_bars, shape_of, window_of
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.analyses.rows import held
from priorly.distributions.base import Distribution
from priorly.distributions.normal import Normal
from priorly.errors import PriorlyError
from priorly.model.graph import Factor, Unknown
from priorly.model.laws import Improper, X
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.posterior.posterior import solve
from priorly.questions.sampled import Sampled
from priorly.tables.rows import HeldRows

_STAGES, _GROWTH = 4, 5
"""Each has at least a fifth of the rows of the next, since a far wider curve would lie flat on the axis."""
_LEAST_BINNED, _LEAST_TABULATED = 0.02, 1e-7
"""Shares of the peak of a posterior."""


class Updating(NamedTuple):
    window: Window
    posterior: Shape
    region: Floats
    """By interval and end: of highest density, or else the one with equal tails."""
    prior: Shape | None = None
    improper: bool = False
    """If so, the prior is a kernel with an arbitrary height."""
    likelihood: Shape | None = None
    """The posterior over the prior, so with the other unknowns integrated out. Its area in the window is 1."""


@quiet
def updating(source: Source, scalar: Scalar, level: float, equal_tailed: bool = False) -> Updating:
    law = source.law(scalar)
    region = np.reshape(law.interval(level), (1, 2)) if equal_tailed else law.hpd(level)
    window, region = window_of(law), region[~np.isnan(region[:, 0])]
    window = window.towards(region.min(initial=np.inf), region.max(initial=-np.inf), 0.0 if window.log else 1.0)
    prior = None if source.is_prior else _prior_law(source, scalar)
    if prior is not None:
        window = _with_likelihood(_with_prior(window, prior), law, prior)
    posterior = shape_of(law, window, region.ravel())
    if prior is not None:
        shape, improper = shape_of(prior, window), False
        log_prior = None if isinstance(prior, Sampled) else prior.log_density(_middles(posterior))
        if not posterior.x.size:
            log_prior = np.log(prior.cdf(posterior.values) - prior.cdf(prior.just_below(posterior.values)))
    elif not source.is_prior and (log_prior := _log_kernel(source, scalar, _middles(posterior))) is not None:
        kernel = np.exp(log_prior - log_prior[np.isfinite(log_prior)].max()) * (posterior.x if window.log else 1)
        shape, improper = Shape(posterior.x, kernel, binned=posterior.binned), True
        shape = shape._replace(density=kernel * posterior.peak / 4 / np.median(kernel))
    else:
        return Updating(window, posterior, region)
    likelihood = None if log_prior is None else _likelihood(law, posterior, log_prior, window)
    return Updating(window, posterior, region, shape, improper, likelihood)


def _prior_law(source: Source, scalar: Scalar) -> Distribution | None:
    """None if it is improper."""
    try:
        return source.prior.law(scalar)
    except NoPicture:
        return None


def _with_prior(window: Window, prior: Distribution) -> Window:
    """Room for the bulk of the prior, unless that would leave the posterior a sliver."""
    lower, first, last, upper = prior.quantile([0.005, 0.25, 0.75, 0.995]).tolist()
    near = window.towards(first, last, 100).width < 4 * window.width
    reach = 1.25 if near else 0.15
    if prior.discrete and has_bars(window):
        reach = min(reach, (MOST_BARS / window.width - 1) / 2.5)
    window = window.towards(lower, upper, reach)
    return window if isinstance(prior, Sampled) else window.snapped(prior, window.width / 10)


def _with_likelihood(window: Window, law: Distribution, prior: Distribution) -> Window:
    """Room for a likelihood that the prior has pulled the posterior away from. Only a named law is known that far."""
    if law.discrete or law.describe() is None or isinstance(prior, Sampled):
        return window
    x = window.towards(float(law.lower), float(law.upper), 1.5).grid(200)[1:-1]
    logs = np.nan_to_num(law.log_density(x) - prior.log_density(x), nan=-np.inf, posinf=-np.inf)
    high = x[logs > logs.max() - 3]
    return window.towards(high[0], high[-1], 1.5) if high.size and x[0] < high[0] and high[-1] < x[-1] else window


def _middles(shape: Shape) -> Floats:
    return np.repeat(shape.x.reshape(-1, 2).mean(axis=1), 2) if shape.binned else shape.x


def _log_kernel(source: Source, scalar: Scalar, x: Floats) -> Floats | None:
    expr = scalar.quantity.expr
    laws = [f.law for f in source.model.factors if isinstance(expr, Unknown) and f.defines == [expr.name]]
    if not (x.size and laws and isinstance(law := laws[0], Improper)) or law.expressions or law.has_evidence:
        return None
    return np.broadcast_to(evaluate(law.kernel, {X: x}), x.shape)


def _likelihood(law: Distribution, posterior: Shape, log_prior: Floats, window: Window) -> Shape | None:
    x = _middles(posterior)
    heights = posterior.density / (x if window.log else 1) if x.size else posterior.masses
    logs = np.log(heights) - log_prior if posterior.binned or not x.size else law.log_density(x) - log_prior
    # Far out, a table or a histogram is too rough to be divided by a prior that is small there too.
    if law.describe() is None and x.size:
        least = heights[np.isfinite(heights)].max(initial=0) * (_LEAST_BINNED if posterior.binned else _LEAST_TABULATED)
        logs = np.where(heights >= least, logs, np.nan)
    logs = np.where(logs < np.inf, logs, np.nan)
    if not np.isfinite(logs).any():
        return None
    ratio = np.exp(logs - np.nanmax(logs))
    if not x.size:
        return Shape(NOTHING, NOTHING, posterior.values, ratio / np.nansum(ratio))
    area = np.trapezoid(np.nan_to_num(ratio), window.place(posterior.x))
    return Shape(posterior.x, ratio / area, binned=posterior.binned)


def accumulation(source: Source, scalar: Scalar) -> dict[int, Distribution]:
    """By the number of rows, in the table's order. A stage that is improper, or cannot be solved, is left out."""
    if source.is_prior or not source.observed or not all(map(held, source.observed)):
        raise NoPicture("it needs the observed rows, in memory")
    if (total := max(int(factor.rows.count) for factor in source.observed)) < 2:
        raise NoPicture("there is only one row")
    laws = {} if (prior := _prior_law(source, scalar)) is None else {0: prior}
    counts = np.geomspace(max(total / _GROWTH ** (_STAGES - 1), 1), total, _STAGES).round().astype(int)
    for count in np.unique(counts[counts < total]).tolist():
        factors = tuple(
            _first(factor, count) if factor in source.observed else factor for factor in source.model.factors
        )
        with suppress(PriorlyError):
            laws[count] = Source(solve(source.model._replace(factors=factors), seed=source.posterior.seed)).law(scalar)
    return {**laws, total: source.law(scalar)}


def _first(factor: Factor, count: int) -> Factor:
    rows = factor.rows
    assert isinstance(rows, HeldRows)
    times = np.diff(np.minimum(np.cumsum(rows.times()), count), prepend=0)
    kept = np.flatnonzero(times)
    values: dict[Expr, Floats] = {datum: rows.evaluate(datum)[kept] for datum in factor.data}
    return factor._replace(rows=HeldRows(values, len(kept), times[kept].astype(float)))


class Laplace(NamedTuple):
    """The Normal law with the mode and the curvature of a marginal posterior."""

    window: Window
    posterior: Shape
    normal: Shape
    mode: float
    sd: float
    gap: float
    """The largest difference between the two cdfs."""


@quiet
def laplace(source: Source, scalar: Scalar) -> Laplace:
    law = source.law(scalar)
    if isinstance(law, Sampled) or not source.is_continuous(scalar):
        raise NoPicture(f"{scalar.label} is sampled or has point masses, so it has no smooth density")
    around = window = window_of(law, may_be_log=False)
    for _ in range(5):
        x = around.grid(101)
        at = int(np.argmax(np.nan_to_num(law.log_density(x), nan=-np.inf)))
        around = Window(x[max(at - 1, 0)], x[min(at + 1, 100)])
    mode, step = float(x[at]), window.width / 2000
    # The curvature comes from second differences at two steps, by Richardson's rule. At a kink they disagree.
    logs = law.log_density(mode + step * np.array([-2, -1, 0, 1, 2]))
    narrow, wide = -np.diff(logs[1:4], 2)[0] / step**2, -np.diff(logs[::2], 2)[0] / (2 * step) ** 2
    if not abs(narrow - wide) < narrow / 10:
        raise NoPicture(f"the density of {scalar.label} has no rounded peak inside its range")
    sd = float((4 * narrow - wide) / 3) ** -0.5
    normal, window = Normal(mode, sd), window.towards(mode - 3.5 * sd, mode + 3.5 * sd, 0.5)
    gap = float(np.abs(law.cdf(window.grid(200)) - normal.cdf(window.grid(200))).max())
    return Laplace(window, shape_of(law, window), shape_of(normal, window), mode, sd, gap)
